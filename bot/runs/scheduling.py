"""Decide what a thread's job does next."""

from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal

from psycopg.rows import DictRow

from bot.database.rows import fetch_all, fetch_one
from bot.intake.joining import move_unless_an_answer, say_where_it_went
from bot.runs import state
from bot.runs.run import Run, open_runs
from graph.thread.postgres import Connection

# Routines and watches share one person's slots, so that they always leave some for people.
_UNATTENDED = "routines and watches"


async def has_work(conn: Connection, thread_id: str) -> bool:
    query = "SELECT thread_id FROM threads_with_work WHERE thread_id = %s"
    return await fetch_one(conn, query, [thread_id]) is not None


async def next_run(
    conn: Connection, thread_id: str, series_gap: timedelta, take_slot: Callable[[str], bool]
) -> Run | None:
    """A run that can go on comes before its side turn, and both before the oldest request."""
    runs = await open_runs(conn, thread_id)
    for run in runs:
        if run.state == "running" or run.has_news:
            await state.resume(conn, run)
            return run
    is_side = bool(runs)
    requests = await _requests(conn, thread_id, include_deferred=not is_side)
    if requests and requests[0]["may_move"] and await move_unless_an_answer(conn, thread_id, requests[0]):
        requests = await _requests(conn, thread_id, include_deferred=not is_side)
    if not requests:
        return None
    first, *later = requests
    if not take_slot(_UNATTENDED if first["origin"] else first["author"]):
        return None
    refs = [first["ts"], *_series(first["author"], first["ts"], [] if first["origin"] else later, series_gap)]
    await _take(conn, thread_id, refs)
    await say_where_it_went(conn, thread_id, [first])
    return await state.begin(conn, thread_id, first["author"], refs, is_side=is_side)


async def still_due(conn: Connection, run_ids: list[int]) -> dict[int, int]:
    """The epochs of those runs that should go on: not ended, and not a side turn in a decided run's way."""
    rows = await fetch_all(
        conn,
        """
        SELECT id, epoch FROM runs WHERE id = ANY(%s) AND ended_at IS NULL AND NOT (is_side AND EXISTS (
            SELECT FROM runs AS main WHERE thread_id = runs.thread_id AND state = 'paused' AND has_news))
        """,
        [run_ids],
    )
    return {row["id"]: row["epoch"] for row in rows}


async def continuation_of(conn: Connection, run: Run, series_gap: timedelta) -> list[str]:
    """The waiting messages that carry on from this run's request."""
    if run.origin:
        return []
    return _series(run.requester, run.refs[-1], await _requests(conn, run.thread_id), series_gap)


async def take_continuation(conn: Connection, run: Run, series_gap: timedelta) -> None:
    refs = await continuation_of(conn, run, series_gap)
    await _take(conn, run.thread_id, refs)
    await state.extend_request(conn, run, refs)


async def original_request(conn: Connection, run: Run) -> str:
    """The ts of the message that first asked for this, however often it has been retried."""
    query = "SELECT refs FROM inbox JOIN runs ON runs.id = retry_of WHERE inbox.thread_id = %s AND ts = %s"
    ts = run.refs[0]
    while retried := await fetch_one(conn, query, [run.thread_id, ts]):
        ts = retried["refs"][0]
    return ts


async def _requests(conn: Connection, thread_id: str, *, include_deferred: bool = False) -> list[DictRow]:
    return await fetch_all(
        conn,
        "SELECT ts, author, origin, is_joined, is_joined AND state = 'waiting' AS may_move"
        " FROM inbox WHERE thread_id = %s AND state IN ('waiting', 'deferred')"
        " AND (state = 'waiting' OR %s) ORDER BY ts",
        [thread_id, include_deferred],
    )


def _series(author: str, last_ts: str, requests: list[DictRow], gap: timedelta) -> list[str]:
    """The leading requests that the same person sent in quick succession."""
    refs: list[str] = []
    for request in requests:
        pause = Decimal(request["ts"]) - Decimal(refs[-1] if refs else last_ts)
        if request["author"] != author or request["origin"] or not 0 < pause <= gap.total_seconds():
            break
        refs.append(request["ts"])
    return refs


async def _take(conn: Connection, thread_id: str, refs: list[str]) -> None:
    await conn.execute(
        "UPDATE inbox SET state = 'taken' WHERE thread_id = %s AND ts = ANY(%s)", [thread_id, refs]
    )
