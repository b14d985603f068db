"""Start, repeat and cancel background tasks."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

import psycopg

log = logging.getLogger(__name__)


async def repeat(
    chore: Callable[[], Awaitable[object]], *, every: float, or_when: asyncio.Event | None = None
) -> None:
    """Do a chore again and again, whatever goes wrong with it."""
    trigger = or_when or asyncio.Event()
    was_cut_off = False
    while True:
        trigger.clear()
        try:
            await chore()
            was_cut_off = False
        except psycopg.OperationalError as error:
            if not was_cut_off:
                log.warning("%s cannot reach Postgres: %s", chore.__name__, error)
            was_cut_off = True
        except Exception:
            log.exception("%s failed", chore.__name__)
        with suppress(TimeoutError):
            async with asyncio.timeout(min(every, 1) if was_cut_off else every):
                await trigger.wait()


@asynccontextmanager
async def in_background(*chores: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(chore) for chore in chores]
    try:
        yield
    finally:
        await cancel(tasks)


def start_task(work: Coroutine[Any, Any, None], tasks: set[asyncio.Task[None]]) -> asyncio.Task[None]:
    """The task stays in `tasks` until it ends, since the event loop holds only a weak reference to it."""
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task


async def cancel(tasks: Iterable[asyncio.Task[Any]], *, after: float = 0) -> None:
    """End tasks, first giving them `after` seconds to end by themselves."""
    pending = set(tasks)
    if pending and after:
        _, pending = await asyncio.wait(pending, timeout=after)
    while pending:
        for task in pending:
            task.cancel()
        # A library that is cleaning up after an error can swallow a cancellation.
        _, pending = await asyncio.wait(pending, timeout=1)
