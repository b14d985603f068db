"""Poll Postgres often only while the queue is in use, so that an idle bot leaves it almost alone."""

import time
from collections.abc import Awaitable, Callable
from functools import wraps

# Longer than the time between heartbeats, each of which notes whether any replica has a job.
_ACTIVE_SECONDS = 3
# Short enough that a card still shows its expiry within five seconds.
_IDLE_POLL_SECONDS = 3.5
_active_until = 0.0


def note_activity() -> None:
    global _active_until
    _active_until = time.monotonic() + _ACTIVE_SECONDS


def is_active() -> bool:
    return time.monotonic() < _active_until


def seldom_when_idle(chore: Callable[[], Awaitable[None]]) -> Callable[[], Awaitable[None]]:
    due = 0.0

    @wraps(chore)
    async def if_due() -> None:
        nonlocal due
        if is_active() or time.monotonic() >= due:
            await chore()
            due = time.monotonic() + _IDLE_POLL_SECONDS

    return if_due
