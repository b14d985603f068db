"""Keep some of a replica's runs free of any one person, so that a flood of slow requests starves nobody."""

from collections import Counter
from collections.abc import Iterator

from bot.database.threads import Lease

_LARGEST_SHARE = 0.8


class Fairness:
    def __init__(self, concurrent_runs: int) -> None:
        self._most_per_person = max(1, int(concurrent_runs * _LARGEST_SHARE))
        self._seated: dict[Lease, str] = {}
        self._turned_back: dict[str, str] = {}
        """The threads whose next request has to wait, and whose it is."""

    def take_seat(self, lease: Lease, person: str) -> bool:
        if [*self._seated.values()].count(person) >= self._most_per_person:
            self._turned_back[lease.thread_id] = person
            return False
        self._seated[lease] = person
        return True

    def leave(self, lease: Lease) -> None:
        self._seated.pop(lease, None)

    def worth_waking(self, thread_ids: list[str]) -> Iterator[str]:
        """Of the threads that have work and no job, all but those that would be turned back again."""
        waiting = {thread: self._turned_back[thread] for thread in thread_ids if thread in self._turned_back}
        self._turned_back = dict(waiting)
        seats = Counter(self._seated.values())
        for thread_id in thread_ids:
            if (person := waiting.get(thread_id)) is None:
                yield thread_id
            elif seats[person] < self._most_per_person:
                seats[person] += 1
                yield thread_id
