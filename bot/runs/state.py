"""Every change to a run's row. Each is made under its thread's lock, in the caller's transaction.

running ⇄ paused, and from either to done, failed, stopped, deferred or refused
"""

from bot.approvals import store as approvals
from bot.database.rows import fetch_all
from bot.database.threads import raise_epoch
from bot.delivery.answers import end_drafts
from bot.delivery.outbox import show
from bot.notices import RunState
from bot.queue.jobs import wake
from bot.runs.checkpoints import delete_checkpoints
from bot.runs.run import CARD_DETAIL_CHARS, Run, steps_of
from bot.runs.sessions import show_session
from bot.runs.usage import SAVE_USAGE, usage_values
from bot.runs.work_log import log_work
from graph.thread.postgres import Connection

SAVE_PROGRESS = """
    UPDATE runs SET tokens = %(tokens)s, attempts = %(attempts)s, configs = %(configs)s WHERE id = %(run_id)s
"""
"""For the statement that records a step."""

_SET_STATE = f"""
    WITH used AS ({SAVE_USAGE})
    UPDATE runs SET state = %(state)s, stopped_by = %(stopped_by)s, tokens = %(tokens)s, route = %(route)s,
        configs = %(configs)s, ended_at = CASE WHEN NOT %(is_open)s THEN now() END
    WHERE id = %(id)s RETURNING ended_at
"""

_WHY_CARDS_CLOSE = {
    "stopped": "The run was stopped.",
    "failed": "The run failed.",
    "done": "The run ended without it. If the team's set-up has changed, please ask again.",
}


async def begin(conn: Connection, thread_id: str, requester: str, refs: list[str], *, is_side: bool) -> Run:
    [row] = await fetch_all(
        conn,
        "INSERT INTO runs (thread_id, requester, refs, is_side, epoch, origin)"
        " VALUES (%s, %s, %s, %s, 1, (SELECT origin FROM inbox WHERE thread_id = %s AND ts = %s))"
        " RETURNING *,"
        " EXISTS (SELECT FROM fetched_files WHERE thread_id = runs.thread_id) AS may_have_fetched_files",
        [thread_id, requester, refs, is_side, thread_id, refs[0]],
    )
    return Run.model_validate(row)


async def resume(conn: Connection, run: Run) -> None:
    """Take the run up after a pause or an interruption. The new epoch shuts out whoever had it before."""
    run.attempts = run.attempts + 1 if run.state == "running" else 1
    run.epoch, run.is_resumed = run.epoch + 1, True
    await conn.execute(
        "UPDATE runs SET epoch = %s, attempts = %s, has_news = false WHERE id = %s",
        [run.epoch, run.attempts, run.id],
    )
    await set_state(conn, run, "running")


async def stop(conn: Connection, run: Run, by: str | None) -> None:
    """End the run here and now. Its worker, wherever that is, can write nothing more."""
    if not run.epoch:  # A replica of the first release may have it, and heeds only the thread's epoch.
        await raise_epoch(conn, run.thread_id)
    await set_state(conn, run, "stopped", stopped_by=by)
    await wake(conn, run.thread_id)


async def set_state(conn: Connection, run: Run, state: RunState, *, stopped_by: str | None = None) -> None:
    """The run's cards follow in the same transaction, so none can say "working" after the end."""
    run.state, run.stopped_by = state, stopped_by
    [row] = await fetch_all(conn, _SET_STATE, dict(run) | usage_values(run) | {"is_open": run.is_open})
    run.ended_at = row["ended_at"]
    if steps := await steps_of(conn, run.id, detail_chars=CARD_DETAIL_CHARS):  # a direct reply has no card
        key, progress = run.card(steps)
        if state == "paused":
            cards = await approvals.where(conn, "run_id = %s AND state = 'pending'", run.id)
            progress.awaits_an_answer = any(card.proposal.kind == "question" for card in cards)
        await show(conn, run.thread_id, key, progress)
        await log_work(conn, run.thread_id, run.id, state, steps)
    if run.has_drafts or state != "done":
        await end_drafts(conn, run.thread_id, run.id, was_stopped=stopped_by is not None)
    await show_session(conn, run)
    if not run.is_open:
        await delete_checkpoints(conn, run.checkpoint_thread)
    if reason := _WHY_CARDS_CLOSE.get(state):
        await approvals.close_all(conn, run.id, by=stopped_by, reason=reason)


async def save_request(conn: Connection, run: Run) -> None:
    await conn.execute(
        "UPDATE runs SET request = %s, rights = %s WHERE id = %s",
        [run.request, run.rights and run.rights.model_dump_json(), run.id],
    )
    await show_session(conn, run)


async def extend_request(conn: Connection, run: Run, refs: list[str]) -> None:
    """Add messages to the request, which is then read afresh."""
    await conn.execute(
        "UPDATE runs SET refs = refs || %s, request = NULL, attempts = 0, tokens = %s WHERE id = %s",
        [refs, run.tokens, run.id],
    )


async def begin_request_with(conn: Connection, run: Run, ref: str) -> None:
    """Make a message that was stored only as context the start of the request."""
    run.refs = [ref, *run.refs]
    await conn.execute("UPDATE runs SET refs = %s WHERE id = %s", [run.refs, run.id])
    await conn.execute(
        "UPDATE inbox SET state = 'taken' WHERE thread_id = %s AND ts = %s", [run.thread_id, ref]
    )


async def add_messages(conn: Connection, run: Run, refs: list[str]) -> None:
    """Unlike `extend_request`, this lets the work go on from where it is."""
    run.added_refs = [*run.added_refs, *refs]
    await conn.execute("UPDATE runs SET added_refs = %s WHERE id = %s", [run.added_refs, run.id])


async def erase_requests(conn: Connection, thread_id: str, refs: list[str]) -> list[int]:
    """Forget the words of the ended runs that these messages were part of, and return the runs' ids."""
    rows = await fetch_all(
        conn,
        "UPDATE runs SET request = NULL WHERE thread_id = %s AND refs || added_refs && %s"
        " AND ended_at IS NOT NULL RETURNING id",
        [thread_id, refs],
    )
    return [row["id"] for row in rows]


async def raise_token_limit(conn: Connection, run: Run, limit: int) -> None:
    run.token_limit = limit
    await conn.execute("UPDATE runs SET token_limit = %s WHERE id = %s", [limit, run.id])
