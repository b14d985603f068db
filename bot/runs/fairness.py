"""Share a replica's runs out by person. A request that gets no seat waits in the inbox, not in memory."""

from bot.database.threads import Lease
from graph.tools.workers.fair_share import FairShare


class Fairness:
    def __init__(self, concurrent_runs: int) -> None:
        self._seats = FairShare(concurrent_runs)
        self._seated: dict[Lease, str] = {}
        self._turned_back: dict[str, str] = {}
        """The threads whose next request has to wait, and whose it is."""

    def take_seat(self, lease: Lease, person: str) -> bool:
        self.leave(lease)
        if not self._seats.try_take(person):
            self._turned_back[lease.thread_id] = person
            return False
        self._seated[lease] = person
        return True

    def leave(self, lease: Lease) -> None:
        if lease in self._seated:
            self._seats.release(self._seated.pop(lease))

    def worth_waking(self, thread_ids: list[str]) -> list[str]:
        """Of the threads that have work and no job, all but those that would be turned back again."""
        waiting = {thread: self._turned_back[thread] for thread in thread_ids if thread in self._turned_back}
        self._turned_back = waiting
        fitting = {thread: person for thread, person in waiting.items() if self._seats.try_take(person)}
        for person in fitting.values():
            self._seats.release(person)
        return [thread for thread in thread_ids if thread in fitting or thread not in waiting]
