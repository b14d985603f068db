"""Begin a routine's run, and record how it ended. The caller's transaction holds the routine."""

from datetime import datetime, timedelta

from psycopg.rows import DictRow

from bot.database.rows import fetch_all
from bot.delivery.outbox import hold_root, send_once
from bot.notices.routine import NOTHING_TO_REPORT, Origin, Routine, RoutinePaused, RoutineRun, RoutineUnposted
from bot.routines.requests import queue_request
from bot.routines.routine_store import schedule_of
from bot.slack.thread_ids import ThreadKey
from graph.thread.postgres import Connection

MOST_FAILURES = 3
_LATE_AFTER = timedelta(minutes=2)
_SETTING = (
    "This request is a routine, which runs by itself. Nobody is there to answer questions. It is already "
    "scheduled, so do the work once, now. An earlier message by Tower is its previous result. "
    "If the request wants a report only in some case, and that case has not come about, "
    f'the whole answer is "{NOTHING_TO_REPORT}", in English.'
)
_COPY_PREVIOUS_RESULT = """
    INSERT INTO history (thread_id, ref, text, said_at)
    SELECT %s, 'previous result', text, said_at FROM runs
    JOIN history ON history.thread_id = runs.thread_id AND ref = 'answer:' || runs.id
    WHERE runs.thread_id = %s AND origin IS NOT NULL
"""
_ENDINGS = """
    SELECT thread, runs.state, history.id IS NOT NULL AS has_answer, outbox.error AS refusal
    FROM unnest(%s::text[]) AS thread
    LEFT JOIN runs ON runs.thread_id = thread AND origin IS NOT NULL
    LEFT JOIN history ON history.thread_id = thread AND ref = 'answer:' || runs.id
    LEFT JOIN outbox ON outbox.thread_id = thread AND key = split_part(thread, ':', 3) AND ts IS NULL
"""


async def begin(conn: Connection, routine: Routine, now: datetime) -> str:
    """One run stands for every due time that has passed. Returns its thread.

    Nothing is read, so many can go in one pipeline.
    """
    schedule, setting = schedule_of(routine), _SETTING
    due = routine.next_at if routine.is_due(now) else None
    next_at = schedule.next_after(now) if due else routine.next_at
    late_for = due if due and now - due > _LATE_AFTER else None
    if late_for:
        setting += f" It is late: it was due on {schedule.local(late_for)}."
    origin = Origin(
        setting=setting,
        routine_id=routine.id,
        revision=routine.revision,
        next_at=None if routine.pause_reason else next_at,
        usual_gap=schedule.usual_gap(now),
    )
    thread_id = (await _new_thread(conn, routine)).id
    await hold_root(
        conn, thread_id, RoutineRun(routine=routine, schedule=schedule.in_words(), late_for=late_for)
    )
    await conn.execute(_COPY_PREVIOUS_RESULT, [thread_id, routine.answered_in])
    await queue_request(conn, thread_id, routine.owner, routine.request, origin)
    await conn.execute(
        "UPDATE routines SET next_at = %s, is_wanted_now = false, running_in = %s WHERE id = %s",
        [next_at, thread_id, routine.id],
    )
    return thread_id


async def record_endings(conn: Connection, routines: list[Routine]) -> None:
    rows = await fetch_all(conn, _ENDINGS, [[routine.running_in for routine in routines]])
    endings = {row["thread"]: row for row in rows}
    async with conn.pipeline():
        for routine in routines:
            await _record_ending(conn, routine, endings[routine.running_in])


async def _record_ending(conn: Connection, routine: Routine, ending: DictRow) -> None:
    if ending["refusal"] or ending["state"] in ("failed", "refused"):
        routine.last_outcome, routine.failures = "failed", routine.failures + 1
    elif ending["state"] != "done":
        routine.last_outcome = "stopped"
    elif ending["has_answer"]:
        routine.last_outcome, routine.failures, routine.answered_in = "posted", 0, routine.running_in
    else:
        routine.last_outcome, routine.failures = "quiet", 0
    await conn.execute(
        "UPDATE routines SET running_in = NULL, last_outcome = %(last_outcome)s, failures = %(failures)s,"
        " answered_in = %(answered_in)s WHERE id = %(id)s",
        dict(routine),
    )
    if ending["refusal"]:
        await pause_and_tell(
            conn, routine, f"Slack wouldn't take its post ({ending['refusal']}).", can_post=False
        )
    elif routine.next_at is None:
        await conn.execute("DELETE FROM routines WHERE id = %s", [routine.id])
    elif routine.failures >= MOST_FAILURES and not routine.pause_reason:
        await pause_and_tell(conn, routine, f"It failed {MOST_FAILURES} times in a row.", can_post=True)


async def pause_and_tell(conn: Connection, routine: Routine, reason: str, *, can_post: bool) -> None:
    routine.pause_reason = reason
    await conn.execute(
        "UPDATE routines SET pause_reason = %s, is_wanted_now = false WHERE id = %s", [reason, routine.id]
    )
    thread = await _new_thread(conn, routine)
    notice = (
        RoutinePaused(routine=routine) if can_post else RoutineUnposted(to=routine.owner, routine=routine)
    )
    await send_once(conn, thread.id, thread.root, notice)


async def _new_thread(conn: Connection, routine: Routine) -> ThreadKey:
    thread = ThreadKey.unposted(routine.workspace, routine.channel)
    # We hear of it from its start, so it has no earlier part to read.
    await conn.execute("INSERT INTO threads (id, read_until) VALUES (%s, '0')", [thread.id])
    return thread
