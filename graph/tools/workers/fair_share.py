"""Bound something scarce, such as workers or connections, and share it out by person."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar

current_person: ContextVar[str] = ContextVar("current_person", default="")
"""The id of the person whose work this is. Work for which the host sets none counts as one person's."""


class FairShare:
    """A number of slots, of which one person gets about four fifths at most.

    The last two go only to people who hold none, so that two busy people leave room for a third.
    A slot that comes free goes to the waiting person who holds the fewest.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._reserved = min(2, size // 2)
        self._held: Counter[str] = Counter()
        self._waiting: dict[asyncio.Future[None], str] = {}

    @asynccontextmanager
    async def slot(self, person: str | None = None) -> AsyncIterator[None]:
        """Wait for a slot, by default as `current_person`, and hold it for the block."""
        person = current_person.get() if person is None else person
        if not self.try_take(person):
            await self._wait(person)
        try:
            yield
        finally:
            self.release(person)

    def try_take(self, person: str) -> bool:
        held = self._held[person]
        left_for_others = max(self._reserved, held // 4 + 1) if held else 0
        if self._size - self._held.total() <= left_for_others:
            return False
        self._held[person] += 1
        return True

    def release(self, person: str) -> None:
        self._held -= Counter([person])
        # Whoever has just had a turn goes to the back of the queue.
        self._waiting = dict(sorted(self._waiting.items(), key=lambda entry: entry[1] == person))
        while waiting := [turn for turn in self._waiting if not turn.cancelled()]:
            turn = min(waiting, key=lambda turn: self._held[self._waiting[turn]])
            if not self.try_take(self._waiting[turn]):
                return
            del self._waiting[turn]
            turn.set_result(None)

    async def _wait(self, person: str) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting[turn] = person
        try:
            await turn
        except asyncio.CancelledError:
            if self._waiting.pop(turn, None) is None:  # The slot came just before the cancellation.
                self.release(person)
            raise
