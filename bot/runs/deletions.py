"""Take deleted messages out of what the team knows. Earlier answers and notes remain.

The history is left to the thread's job, so that no summary is being written at the time.
"""

from bot.database.rows import fetch_all
from bot.delivery.outbox import show
from bot.intake.attachments import erase_attachments
from bot.runs.checkpoints import delete_checkpoints, delete_state_of_own_graphs
from bot.runs.run import load_run, open_runs, steps_of
from bot.runs.state import erase_requests
from bot.runs.work_log import erase_log
from graph.thread import history
from graph.thread.postgres import Connection


async def erase_deleted(conn: Connection, thread_id: str) -> None:
    deleted = await fetch_all(
        conn,
        "SELECT ts, files FROM inbox WHERE thread_id = %s AND state = 'deleted' AND NOT is_recorded",
        [thread_id],
    )
    if not deleted:
        return
    refs = [row["ts"] for row in deleted]
    for ref in refs:
        await history.erase(conn, thread_id, ref)
    await erase_attachments(conn, thread_id, deleted)  # again, for any that was still being downloaded
    await conn.execute(
        "UPDATE inbox SET files = '[]', is_recorded = true WHERE thread_id = %s AND ts = ANY(%s)",
        [thread_id, refs],
    )
    for run_id in (erased := await erase_requests(conn, thread_id, refs)):
        await erase_log(conn, thread_id, run_id)
        await _erase_steps(conn, run_id)
    # The Retry button copies a request, so such copies are marked as deleted and then erased too.
    await conn.execute(
        "UPDATE inbox SET state = 'deleted', text = '', is_recorded = false"
        " WHERE retry_of IN (SELECT id FROM runs WHERE thread_id = %s AND refs || added_refs && %s)",
        [thread_id, refs],
    )
    await erase_deleted(conn, thread_id)
    # The first release kept a run's last checkpoint, which holds a copy of the recent history.
    if not await open_runs(conn, thread_id):
        await delete_checkpoints(conn, thread_id)
        if erased:  # There is no telling where in its state an operator's graph has put the words.
            await delete_state_of_own_graphs(conn, thread_id)


async def _erase_steps(conn: Connection, run_id: int) -> None:
    """Tasks and calls may quote the request. The progress card is drawn again without them."""
    await conn.execute("UPDATE steps SET detail = '', result = '' WHERE run_id = %s", [run_id])
    if (steps := await steps_of(conn, run_id)) and (run := await load_run(conn, run_id)):
        await show(conn, run.thread_id, *run.card(steps))
