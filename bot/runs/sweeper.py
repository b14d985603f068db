"""Keep the queue true to the tables: every thread that has work has a job, on a worker that is alive."""

from bot.database.rows import fetch_all
from bot.queue.internals import THREADS_WITH_A_JOB, TolerantJobManager
from bot.queue.jobs import wake
from bot.runs.runner import Runner
from graph.thread.postgres import Connection, Pool

# Below anyone's first request, since most threads woken here are those that had to wait for a slot.
_RECOVERY_PRIORITY = -1
# A run that was interrupted this often at one point may be what crashes the process.
_SUSPECT_ATTEMPTS = 3
_WORK = f"""
    SELECT thread_id, thread_id IN ({THREADS_WITH_A_JOB}) AS has_job, coalesce(max(attempts), 0) AS attempts
    FROM threads_with_work LEFT JOIN (SELECT * FROM runs WHERE state = 'running') AS running USING (thread_id)
    GROUP BY thread_id ORDER BY attempts, split_part(thread_id, ':', 3)
"""
# A pooler may give all its backends one name and user, so a lock on our own table is the proof.
_END_FROZEN_TRANSACTIONS = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
      AND application_name = current_setting('application_name')
      AND backend_xid IS NOT NULL AND wait_event IN ('ClientRead', 'ClientWrite')
      AND state_change < now() - %s
      AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'threads'::regclass AND mode <> 'AccessShareLock')
"""


class Sweeper:
    def __init__(self, pool: Pool, manager: TolerantJobManager, runner: Runner) -> None:
        self._pool = pool
        self._manager = manager
        self._runner = runner

    async def sweep(self) -> None:
        await self._manager.drop_abandoned_jobs()
        async with self._pool.connection() as conn, conn.transaction():
            # A replica that froze inside a transaction would hold its thread's lock for ever.
            await conn.execute(_END_FROZEN_TRANSACTIONS, [self._runner.config.limits.takeover_after])
            await self._wake_jobless_threads(conn)

    async def _wake_jobless_threads(self, conn: Connection) -> None:
        threads = await fetch_all(conn, _WORK)
        suspects = [row for row in threads if row["attempts"] >= _SUSPECT_ATTEMPTS]
        jobless = [row for row in threads if row["attempts"] < _SUSPECT_ATTEMPTS and not row["has_job"]]
        # Such runs go one at a time, so the one at fault uses up only its own attempts.
        if not any(row["has_job"] for row in suspects):
            jobless += suspects[:1]
        for thread_id in self._runner.fairness.worth_waking([row["thread_id"] for row in jobless]):
            await wake(conn, thread_id, priority=_RECOVERY_PRIORITY)
