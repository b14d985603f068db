"""The time as routines and watches see it. Tests put a clock of their own in its place."""

import asyncio
from datetime import UTC, datetime


class Clock:
    def __init__(self) -> None:
        self.alarm = asyncio.Event()
        """Set it to have the scheduler look at the routines."""
        self._timer: asyncio.TimerHandle | None = None

    def now(self) -> datetime:
        return datetime.now(UTC)

    def set_alarm(self, moment: datetime) -> None:
        if self._timer:
            self._timer.cancel()
        seconds = (moment - self.now()).total_seconds()
        self._timer = asyncio.get_running_loop().call_later(seconds, self.alarm.set)
