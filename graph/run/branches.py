"""Wait for a person while other branches of the run are still at work.

LangGraph pauses a run only once every parallel branch has ended or been interrupted, and an interrupted
call cannot go on before that. So a call that waits for a person stays where it is while any other works.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

from langgraph.types import interrupt

T = TypeVar("T")

LOOK_AGAIN_SECONDS = 0.5
_current: ContextVar[str] = ContextVar("branch", default="")


class Branches:
    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._waiting: Counter[str] = Counter()
        self._all_wait = asyncio.Event()
        self.holders: dict[str, str | None] = {}
        """For each member that takes one task at a time, the hand-over that has it."""

    @property
    def is_pausing(self) -> bool:
        return self._all_wait.is_set()

    @contextmanager
    def under_way(self, call_id: str) -> Iterator[None]:
        """Wraps each hand-over and each tool call."""
        self._parents[call_id] = _current.get()
        token = _current.set(call_id)
        try:
            yield
        finally:
            _current.reset(token)
            del self._parents[call_id]

    async def wait_for(self, verdict: Callable[[], Awaitable[T | None]], what: object) -> T:
        """Ask for the verdict until there is one, and pause the run once nothing else is at work.

        A resumed run comes back here and asks again, so a resume carries no value and no authority.
        """
        while (found := await verdict()) is None:
            if not await self._wait_while_others_work():
                interrupt(what)
                raise AssertionError("a run is never resumed with a value")
        return found

    async def _wait_while_others_work(self) -> bool:
        """Wait a moment. Returns False if every branch is waiting, so that the run should pause."""
        branch = Counter([_current.get()])
        self._waiting += branch
        try:
            innermost = self._parents.keys() - self._parents.values()
            if innermost <= self._waiting.keys():
                self._all_wait.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._all_wait.wait(), LOOK_AGAIN_SECONDS)
        finally:
            self._waiting -= branch
        return not self._all_wait.is_set()
