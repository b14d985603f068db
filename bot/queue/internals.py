"""All that relies on more of procrastinate than it documents: its tables, and how its worker behaves.

Check this module, and the trigger `wake_next_job` in migration 0003, before allowing a newer version.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from procrastinate import PsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Notification, Status
from procrastinate.manager import JobManager, NotificationCallback
from procrastinate.schema import SchemaManager

from bot.queue.activity import is_active, note_activity
from graph.thread.postgres import Pool

log = logging.getLogger(__name__)

THREADS_WITH_A_JOB = "SELECT lock FROM procrastinate_jobs WHERE status IN ('todo', 'doing')"
LIVE_REPLICAS = "SELECT id FROM procrastinate_workers WHERE last_heartbeat > now() - %(lease)s"
# An upsert, since the row of a worker that stood still for long may have been pruned.
_HEARTBEAT = f"""
    INSERT INTO procrastinate_workers (id) OVERRIDING SYSTEM VALUE VALUES (%s)
    ON CONFLICT (id) DO UPDATE SET last_heartbeat = now() RETURNING EXISTS ({THREADS_WITH_A_JOB}) AS has_jobs
"""


def queue_schema() -> str:
    return SchemaManager.get_schema()


def queue_migrations(*, is_upgrade: bool) -> list[Path]:
    files = sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))
    # A "post" migration removes what the previous version's workers use, and they may still be running.
    # New workers do without it, so it waits until the next upgrade.
    while is_upgrade and "_post_" in files[-1].name:
        files.pop()
    return files


class TolerantJobManager(JobManager):
    """The library's worker ends at the first error. This lets it go on, and mends what was left undone."""

    def __init__(
        self, pool: Pool, takeover_after: timedelta, wait_for_intake: Callable[[], Awaitable[None]]
    ) -> None:
        super().__init__(PsycopgConnector())
        self._pool = pool
        self._takeover_seconds = takeover_after.total_seconds()
        self._wait_for_intake = wait_for_intake
        self._worker_id: int | None = None
        self._announcements = 0
        self._last_beat = self._last_outage = float("-inf")
        self._running: set[int | None] = set()
        self._strays: set[int | None] = set()

    async def register_worker(self) -> int:
        self._worker_id = await super().register_worker()
        self._last_beat = time.monotonic()
        note_activity()
        return self._worker_id

    async def unregister_worker(self, worker_id: int) -> None:
        self._worker_id = None
        with suppress(ConnectorException, TimeoutError):
            async with asyncio.timeout(1):
                await super().unregister_worker(worker_id)

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        await self._wait_for_intake()
        with suppress(ConnectorException):
            while is_active():
                heard = self._announcements
                if job := await super().fetch_job(queues, worker_id):
                    self._running.add(job.id)
                # The worker would forget a job that was announced during a fetch that found nothing.
                if job or heard == self._announcements:
                    return job
        return None

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        with suppress(ConnectorException):
            await super().finish_job(job, status, delete_job)
        self._running.discard(job.id)
        note_activity()

    async def listen_for_jobs(self, *, on_notification: NotificationCallback, **options: Any) -> None:
        async def count(*, channel: str, notification: Notification) -> None:
            self._announcements += 1
            note_activity()
            await on_notification(channel=channel, notification=notification)

        while True:
            with suppress(ConnectorException):
                await super().listen_for_jobs(on_notification=count, **options)
            await asyncio.sleep(1)

    async def beat(self) -> None:
        if self._worker_id is None:
            return
        async with self._pool.connection() as conn:
            [row] = await (await conn.execute(_HEARTBEAT, [self._worker_id])).fetchall()
        self._note_any_outage()
        self._last_beat = time.monotonic()
        if row["has_jobs"]:
            note_activity()

    async def is_worker_alive(self) -> bool:
        return time.monotonic() - self._last_beat < self._takeover_seconds

    async def drop_abandoned_jobs(self) -> None:
        """Deleted, not retried, so that a frozen worker that wakes cannot finish its successor's job."""
        if self._worker_id is None or not is_active():
            return
        with suppress(ConnectorException):
            # A fetch or a finish whose reply was lost leaves a job in our name that we are not running.
            ours = await self.list_jobs_async(status=Status.DOING.value, worker_id=self._worker_id)
            abandoned = [job for job in ours if job.id in self._strays]
            self._strays = {job.id for job in ours} - self._running
            stalled = await self.get_stalled_jobs(seconds_since_heartbeat=self._takeover_seconds)
            self._note_any_outage()
            # After an outage every heartbeat is old, so the others get time to send a new one.
            if time.monotonic() - self._last_outage > self._takeover_seconds:
                abandoned += stalled
            for job in abandoned:
                if job.id not in self._running:
                    log.info("taking over the abandoned job of %s", job.lock)
                    await self.finish_job(job, Status.ABORTED, delete_job=True)

    def _note_any_outage(self) -> None:
        if time.monotonic() - self._last_beat > 0.75 * self._takeover_seconds:
            self._last_outage = time.monotonic()
