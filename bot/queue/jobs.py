"""Ask for a thread to be worked on, and do the work. A job carries none itself: the tables are the truth."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from procrastinate import App, PsycopgConnector
from procrastinate.exceptions import ConnectorException

from bot.queue.activity import note_activity
from bot.queue.internals import TolerantJobManager
from bot.runtime.background import cancel
from graph.thread.postgres import Connection, Pool

log = logging.getLogger(__name__)

_TASK_NAME = "work_through_thread"
# Leaves time, within the 25 s that a shutdown may take, for actions to finish and the outbox to be sent.
_DRAIN_SECONDS = 15
_NEVER = 10**9

# Never opened: a job is always deferred on the caller's connection, in the caller's transaction.
_deferring = App(connector=PsycopgConnector())


async def wake(conn: Connection, thread_id: str, *, priority: int = 0) -> None:
    job = _deferring.configure_task(_TASK_NAME, lock=thread_id, priority=priority, connection=conn)
    await job.defer_async(thread_id=thread_id)
    note_activity()


@asynccontextmanager
async def running_jobs(
    pool: Pool, manager: TolerantJobManager, work: Callable[[str], Awaitable[None]], *, concurrency: int
) -> AsyncIterator[None]:
    """Call `work` with each job's thread. Leaving the block lets the jobs under way finish."""
    app = App(connector=manager.connector)
    app.job_manager = manager
    app.task(name=_TASK_NAME)(work)

    async def run_worker() -> None:
        while True:
            try:
                await app.run_worker_async(
                    concurrency=concurrency,
                    fetch_job_polling_interval=0.5,
                    delete_jobs="always",
                    install_signal_handlers=False,
                    shutdown_graceful_timeout=_DRAIN_SECONDS,
                    # The manager sends the heartbeat, since the worker's own ends when a drain begins.
                    update_heartbeat_interval=_NEVER,
                    abort_job_polling_interval=_NEVER,
                    stalled_worker_timeout=3600,
                )
            except ConnectorException as error:
                log.warning("the worker could not start: %s", error)
            await asyncio.sleep(1)

    async with app.open_async(pool):
        worker = asyncio.create_task(run_worker())
        try:
            yield
        finally:
            worker.cancel()
            await cancel([worker], after=_DRAIN_SECONDS + 1)
