"""Share a replica's run slots between people. A request that gets none waits in the inbox, not in memory."""

from bot.database.threads import Lease
from graph.tools.workers.fair_share import FairShare


class Fairness:
    def __init__(self, concurrent_runs: int) -> None:
        self._slots = FairShare(concurrent_runs)
        self._holders: dict[Lease, str] = {}
        self._waiting_for_slot: dict[str, str] = {}
        """The threads whose next request has to wait, and whose it is."""

    def take_slot(self, lease: Lease, person: str) -> bool:
        self.release_slot(lease)
        if not self._slots.try_take(person):
            self._waiting_for_slot[lease.thread_id] = person
            return False
        self._holders[lease] = person
        return True

    def release_slot(self, lease: Lease) -> None:
        if lease in self._holders:
            self._slots.release(self._holders.pop(lease))

    def worth_waking(self, thread_ids: list[str]) -> list[str]:
        """Of the threads that have work and no job, all but those that would again get no slot."""
        waiting = {
            thread: self._waiting_for_slot[thread]
            for thread in thread_ids
            if thread in self._waiting_for_slot
        }
        self._waiting_for_slot = waiting
        fitting = {thread: person for thread, person in waiting.items() if self._slots.try_take(person)}
        for person in fitting.values():
            self._slots.release(person)
        return [thread for thread in thread_ids if thread in fitting or thread not in waiting]
