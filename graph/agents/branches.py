"""The calls of a turn that are under way side by side.

LangGraph pauses a turn only once every parallel branch has ended or been interrupted, and an interrupted
call cannot go on before that. So a call that awaits approval stays where it is while any other is at work.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_LOOK_AGAIN_SECONDS = 0.5


class Branches:
    def __init__(self) -> None:
        self._parents: dict[str, str | None] = {}
        self._waiting: set[str] = set()
        self._all_wait = asyncio.Event()

    @contextmanager
    def under_way(self, call_id: str, parent_id: str | None) -> Iterator[None]:
        self._parents[call_id] = parent_id
        try:
            yield
        finally:
            del self._parents[call_id]

    async def linger(self, call_id: str) -> bool:
        """Wait a moment for a decision. False once nothing else is at work, and the turn should pause."""
        self._waiting.add(call_id)
        try:
            tips = self._parents.keys() - self._parents.values()
            if tips <= self._waiting:
                self._all_wait.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._all_wait.wait(), _LOOK_AGAIN_SECONDS)
        finally:
            self._waiting.remove(call_id)
        return not self._all_wait.is_set()
