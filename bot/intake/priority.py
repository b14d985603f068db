"""In a burst, let acknowledgements go first. Slack waits only three seconds for one."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_LONGEST_WAIT_SECONDS = 0.5


class Priority:
    def __init__(self) -> None:
        self._being_stored = 0
        self._is_clear = asyncio.Event()
        self._is_clear.set()
        self._ignored_until = 0.0

    @contextmanager
    def storing(self) -> Iterator[None]:
        self._being_stored += 1
        self._is_clear.clear()
        try:
            yield
        finally:
            self._being_stored -= 1
            if not self._being_stored:
                self._is_clear.set()

    async def wait_for_intake(self) -> None:
        if time.monotonic() < self._ignored_until:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                await self._is_clear.wait()
            return
        # A steady flood of events, or one that is stuck, must not hold everything else up.
        self._ignored_until = time.monotonic() + 4 * _LONGEST_WAIT_SECONDS
