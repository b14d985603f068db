"""Run the threads' jobs on this replica, with the chores that keep them going."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from bot.queue.activity import seldom_when_idle
from bot.queue.internals import TolerantJobManager
from bot.queue.jobs import running_jobs
from bot.runs.runner import Runner
from bot.runs.sweeper import Sweeper
from bot.runtime.background import in_background, repeat
from graph.thread.postgres import Pool

_ACTION_GRACE_SECONDS = 4


@asynccontextmanager
async def working(
    runner: Runner, pool: Pool, wait_for_intake: Callable[[], Awaitable[None]]
) -> AsyncIterator[TolerantJobManager]:
    """`pool` is the queue's own, so that busy runs cannot delay a heartbeat."""
    limits = runner.config.limits
    manager = TolerantJobManager(pool, limits.takeover_after, wait_for_intake)
    sweeper = Sweeper(pool, manager, runner)
    interval = limits.takeover_after.total_seconds() / 4
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(
            in_background(
                repeat(manager.beat, every=min(2, interval)),
                repeat(seldom_when_idle(sweeper.sweep), every=min(1, interval)),
                repeat(runner.cancel_replaced, every=0.25),
            )
        )
        stack.push_async_callback(runner.ledger.finish, within=_ACTION_GRACE_SECONDS)
        await stack.enter_async_context(
            running_jobs(pool, manager, runner.work_through, concurrency=limits.concurrent_runs)
        )
        stack.callback(runner.control.request_drain)
        yield manager
