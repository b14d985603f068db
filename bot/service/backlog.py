"""The metrics that are read from the tables when `/metrics` is asked for."""

from prometheus_client import Gauge

from bot.database.rows import fetch_all
from graph.thread.postgres import Pool

_BACKLOG = {
    "depth": Gauge("tower_queue_depth", "Requests that no run has taken yet."),
    "age": Gauge("tower_queue_age_seconds", "How long the oldest of them has waited."),
    "running": Gauge("tower_runs_running", "Runs under way, on all replicas."),
    "pending": Gauge("tower_approvals_pending", "Cards that wait for a decision."),
    "unsent": Gauge("tower_outbox_depth", "Posts, updates and uploads that Slack does not have yet."),
}


async def measure_backlog(pool: Pool) -> None:
    async with pool.connection() as conn:
        [row] = await fetch_all(
            conn,
            """
            SELECT count(*) AS depth,
                   coalesce(extract(epoch FROM now() - min(received_at)), 0) AS age,
                   (SELECT count(*) FROM runs WHERE state = 'running') AS running,
                   (SELECT count(*) FROM approvals WHERE state = 'pending') AS pending,
                   (SELECT count(*) FROM outbox WHERE due_at IS NOT NULL) AS unsent
            FROM inbox WHERE state = 'waiting'
            """,
        )
    for name, gauge in _BACKLOG.items():
        gauge.set(row[name])
