"""Put a run's record together from the tables that hold its parts."""

from bot.approvals import store as approvals
from bot.database.rows import fetch_all
from bot.notices.receipt import Receipt, StepWithResult
from bot.receipts.usage_totals import usage_by
from bot.runs.run import Run
from graph.thread.postgres import Connection

_ENDING = """
    SELECT coalesce(
        (SELECT text FROM history WHERE thread_id = %(thread)s AND ref = 'answer:' || %(run)s),
        (SELECT notice ->> 'text' FROM outbox
         WHERE thread_id = %(thread)s AND key IN ('failure:' || %(run)s, 'refusal:' || %(run)s) LIMIT 1)
    ) AS text
"""


async def receipt_of(conn: Connection, run: Run) -> Receipt:
    [ending] = await fetch_all(conn, _ENDING, {"thread": run.thread_id, "run": str(run.id)})
    steps = await fetch_all(conn, "SELECT * FROM steps WHERE run_id = %s ORDER BY started_at, id", [run.id])
    return Receipt(
        run_id=run.id,
        asker=run.requester,
        state=run.state,
        started_at=run.started_at,
        ended_at=run.ended_at,
        stopped_by=run.stopped_by,
        configs=run.configs,
        request=run.request,
        steps=[StepWithResult.model_validate(step) for step in steps],
        approvals=await approvals.where(conn, "run_id = %s", run.id),
        usage=await usage_by(conn, "agent and model", run_id=run.id),
        ending=ending["text"],
        names={run.requester: run.rights.asker.name} if run.rights else {},
    )
