"""Load, describe and remove routines."""

from typing import LiteralString

from bot.approvals.standing import void_outdated
from bot.database.rows import fetch_all
from bot.database.threads import locked
from bot.notices.routine import Routine
from bot.routines.schedule import Schedule
from bot.runs.controls import stop_everything
from graph.thread.postgres import Connection, Pool

# Follow-ups in a run's thread have no origin, and do not hold the next run up.
_WITH_PHASE = """
    SELECT * FROM routines, LATERAL (SELECT CASE
        WHEN running_in IS NULL THEN 'idle'
        WHEN (SELECT state FROM inbox WHERE thread_id = running_in AND origin IS NOT NULL) = 'waiting'
          OR (SELECT state FROM runs WHERE thread_id = running_in AND origin IS NOT NULL) = 'running'
          OR EXISTS (SELECT FROM outbox WHERE thread_id = running_in AND key = split_part(running_in, ':', 3)
                                          AND due_at IS NOT NULL) THEN 'working'
        WHEN (SELECT state FROM runs WHERE thread_id = running_in AND origin IS NOT NULL) = 'paused'
            THEN 'waiting'
        ELSE 'ended' END AS phase) AS latest_run
"""


def schedule_of(routine: Routine) -> Schedule:
    return Schedule(routine.cron, routine.time_zone)


def describe(routine: Routine) -> str:
    """For the supervisor and for an operator."""
    schedule, request = schedule_of(routine), " ".join(routine.request.split())
    state = f"Next: {schedule.local(routine.next_at)}." if routine.next_at else "Running."
    if routine.pause_reason:
        state = f"Paused: {routine.pause_reason}"
    return (
        f"Routine {routine.id} of <@{routine.owner}> in <#{routine.channel}>: {request}\n"
        f'  {schedule.in_words()}, written "{routine.cron}".\n'
        f"  {state} Last run: {routine.last_outcome or 'none yet'}."
    )


async def where(conn: Connection, condition: LiteralString, *values: object) -> list[Routine]:
    """Oldest first."""
    rows = await fetch_all(conn, f"{_WITH_PHASE} WHERE {condition} ORDER BY id", values)
    return [Routine.model_validate(row) for row in rows]


async def lock(conn: Connection, ids: list[int]) -> list[Routine]:
    """The routines as they are once this transaction holds them."""
    await conn.execute("SELECT FROM routines WHERE id = ANY(%s) ORDER BY id FOR NO KEY UPDATE", [ids])
    return await where(conn, "id = ANY(%s)", ids)


async def remove(pool: Pool, condition: LiteralString, *values: object) -> int:
    """Also stops a run that is under way. Returns how many routines that was."""
    async with pool.connection() as conn:
        removed = await fetch_all(
            conn, f"DELETE FROM routines WHERE {condition} RETURNING running_in", values
        )
    for thread_id in filter(None, (row["running_in"] for row in removed)):
        async with locked(pool, thread_id) as conn:
            await stop_everything(conn, thread_id)
    await void_outdated(pool)
    return len(removed)


async def forget_routines(pool: Pool, channel: str, root: str | None) -> int:
    """Remove a channel's routines or, with `root`, those whose words came from that thread."""
    return await remove(pool, "channel = %s AND asked_in = coalesce(%s, asked_in)", channel, root)
