"""Keep the queue true to the tables: every thread that has work has a job, on a worker that is alive."""

import logging
import time

import psycopg
from procrastinate.worker import Worker

from bot.database.rows import fetch_all
from bot.queue.jobs import wake
from bot.runs.runner import Runner
from graph.thread.postgres import Connection, Pool

log = logging.getLogger(__name__)

# Behind anyone's first waiting request, since most of what is woken here is a flood's overflow.
_RECOVERY_PRIORITY = -1


class Sweeper:
    def __init__(self, pool: Pool, worker: Worker, runner: Runner) -> None:
        self._pool = pool
        self._worker = worker
        self._runner = runner
        self._patience = runner.config.limits.takeover_after
        self._last_beat = self._last_missed_beat = float("-inf")
        self._strays: set[int] = set()
        self.own_jobs: set[int | None] = set()

    async def is_worker_alive(self) -> bool:
        return time.monotonic() - self._last_beat < self._patience.total_seconds()

    async def beat(self) -> None:
        if self._worker.worker_id is None:
            return
        try:
            async with self._pool.connection() as conn:
                # An upsert, since the row of a worker that stood still for long may have been pruned.
                await conn.execute(
                    "INSERT INTO procrastinate_workers (id) OVERRIDING SYSTEM VALUE VALUES (%s)"
                    " ON CONFLICT (id) DO UPDATE SET last_heartbeat = now()",
                    [self._worker.worker_id],
                )
        except psycopg.OperationalError:
            self._last_missed_beat = time.monotonic()
            raise
        self._last_beat = time.monotonic()

    async def sweep(self) -> None:
        async with self._pool.connection() as conn:
            await self._end_frozen_transactions(conn)
            await self._drop_abandoned_jobs(conn)
            jobless = await fetch_all(
                conn,
                """
                SELECT thread_id FROM threads_with_work WHERE NOT EXISTS (
                    SELECT FROM procrastinate_jobs WHERE lock = thread_id AND status IN ('todo', 'doing'))
                ORDER BY split_part(thread_id, ':', 3)
                """,
            )
            for thread_id in self._runner.fairness.worth_waking([row["thread_id"] for row in jobless]):
                await wake(conn, thread_id, priority=_RECOVERY_PRIORITY)

    async def cancel_replaced(self) -> None:
        """End work that can no longer write anything. This is how Stop reaches a run on any replica."""
        leases = list(self._runner.at_work)
        if not leases:
            return
        async with self._pool.connection() as conn:
            ids = [lease.thread_id for lease in leases]
            rows = await fetch_all(conn, "SELECT id, epoch FROM threads WHERE id = ANY(%s)", [ids])
        epochs = {row["id"]: row["epoch"] for row in rows}
        for lease in leases:
            if epochs.get(lease.thread_id) != lease.epoch and (task := self._runner.at_work.pop(lease, None)):
                task.cancel()

    async def _end_frozen_transactions(self, conn: Connection) -> None:
        """A replica that froze inside a transaction would hold its thread's lock for ever."""
        await conn.execute(
            """
            SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = current_database() AND usename = current_user
              AND application_name = current_setting('application_name')
              AND backend_xid IS NOT NULL AND wait_event IN ('ClientRead', 'ClientWrite')
              AND state_change < now() - %s
            """,
            [self._patience],
        )

    async def _drop_abandoned_jobs(self, conn: Connection) -> None:
        """Deleted, not retried, so that a frozen worker that wakes cannot finish its successor's job."""
        jobs = await fetch_all(
            conn,
            """
            SELECT job.id, worker_id,
                   -- After Postgres itself was down, every heartbeat is old.
                   greatest(last_heartbeat, pg_postmaster_start_time()) < now() - %s AS is_silent
            FROM procrastinate_jobs AS job LEFT JOIN procrastinate_workers AS worker ON worker.id = worker_id
            WHERE status = 'doing' AND job.id <> ALL(%s::bigint[])
            """,
            [self._patience, list(self.own_jobs)],
        )
        # A fetch or a finish whose reply was lost leaves a job in our name that we are not running.
        strays = {job["id"] for job in jobs if job["worker_id"] in (self._worker.worker_id, None)}
        abandoned, self._strays = (strays & self._strays) - self.own_jobs, strays
        if time.monotonic() - self._last_missed_beat > self._patience.total_seconds():
            abandoned |= {job["id"] for job in jobs if job["is_silent"]} - strays
        if abandoned:
            log.info("taking over %d abandoned jobs", len(abandoned))
            await conn.execute("DELETE FROM procrastinate_jobs WHERE id = ANY(%s)", [list(abandoned)])
