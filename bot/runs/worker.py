"""The procrastinate worker, made to outlast a database outage."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

from procrastinate import App, JobContext, PsycopgConnector
from procrastinate.connector import BaseConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Notification, Status
from procrastinate.manager import JobManager, NotificationCallback
from procrastinate.worker import Worker

from bot.queue.jobs import TASK_NAME
from bot.runs.runner import Runner
from bot.runs.sweeper import Sweeper
from bot.runtime.background import cancel, in_background, repeat
from graph.thread.postgres import Pool

log = logging.getLogger(__name__)

# Leaves time, within the 25 s that a shutdown may take, for actions to finish and the outbox to be sent.
_DRAIN_SECONDS = 15
_ACTION_GRACE_SECONDS = 4
_NEVER = 10**9


class TolerantJobManager(JobManager):
    """The library's worker ends at the first error. Here the sweeper mends what an error leaves undone."""

    def __init__(self, connector: BaseConnector, wait_for_intake: Callable[[], Awaitable[None]]) -> None:
        super().__init__(connector)
        self._wait_for_intake = wait_for_intake
        self._announcements = 0

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        await self._wait_for_intake()
        with suppress(ConnectorException):
            while True:
                heard = self._announcements
                job = await super().fetch_job(queues, worker_id)
                # The worker would forget a job that was announced during a fetch that found nothing.
                if job or heard == self._announcements:
                    return job
        return None

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        with suppress(ConnectorException):
            await super().finish_job(job, status, delete_job)

    async def unregister_worker(self, worker_id: int) -> None:
        with suppress(ConnectorException, TimeoutError):
            async with asyncio.timeout(1):
                await super().unregister_worker(worker_id)

    async def listen_for_jobs(self, *, on_notification: NotificationCallback, **options: Any) -> None:
        async def count(*, channel: str, notification: Notification) -> None:
            self._announcements += 1
            await on_notification(channel=channel, notification=notification)

        while True:
            with suppress(ConnectorException):
                await super().listen_for_jobs(on_notification=count, **options)
            await asyncio.sleep(1)


@asynccontextmanager
async def working(
    runner: Runner, pool: Pool, wait_for_intake: Callable[[], Awaitable[None]]
) -> AsyncIterator[Sweeper]:
    """`pool` is the queue's own, so that busy runs cannot delay a heartbeat."""
    app = App(connector=PsycopgConnector())
    app.job_manager = TolerantJobManager(app.connector, wait_for_intake)
    worker = Worker(
        app,
        concurrency=runner.config.limits.concurrent_runs,
        fetch_job_polling_interval=0.5,
        delete_jobs="always",
        install_signal_handlers=False,
        shutdown_graceful_timeout=_DRAIN_SECONDS,
        # The sweeper sends the heartbeat, since the worker's own ends when a drain begins.
        update_heartbeat_interval=_NEVER,
        abort_job_polling_interval=_NEVER,
        stalled_worker_timeout=3600,
    )
    sweeper = Sweeper(pool, worker, runner)

    @app.task(name=TASK_NAME, pass_context=True)
    async def work_through_thread(context: JobContext, thread_id: str) -> None:
        sweeper.own_jobs.add(context.job.id)
        try:
            await runner.work_through(thread_id)
        finally:
            sweeper.own_jobs.discard(context.job.id)

    async def fetch_jobs() -> None:
        while not runner.control.drain_requested:
            try:
                await worker.run()  # type: ignore[no-untyped-call]
            except ConnectorException as error:
                log.warning("the worker could not start: %s", error)
                await asyncio.sleep(1)

    pulse = min(1, runner.config.limits.takeover_after.total_seconds() / 4)
    async with (
        app.open_async(pool),
        in_background(
            repeat(sweeper.beat, every=pulse),
            repeat(sweeper.sweep, every=pulse),
            repeat(sweeper.cancel_replaced, every=0.25),
        ),
    ):
        fetching = asyncio.create_task(fetch_jobs())
        try:
            yield sweeper
        finally:
            runner.control.request_drain()
            worker.stop()  # type: ignore[no-untyped-call]
            await asyncio.wait([fetching], timeout=_DRAIN_SECONDS + 1)
            await cancel([fetching])
            await runner.ledger.finish(within=_ACTION_GRACE_SECONDS)
