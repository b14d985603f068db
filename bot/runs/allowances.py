"""Daily token allowances. A day runs from midnight to midnight, UTC."""

from datetime import UTC, datetime, time, timedelta, tzinfo

from bot.database.rows import fetch_all
from graph.config.schema import Limits
from graph.thread.postgres import Connection, Pool
from graph.turn import Asker


async def tokens_today(conn: Connection, user: str, channel: str | None = None) -> tuple[int, int]:
    """What this person and this channel have used."""
    [row] = await fetch_all(
        conn,
        """
        SELECT coalesce(sum(tokens) FILTER (WHERE requester = %s), 0) AS person,
               coalesce(sum(tokens) FILTER (WHERE split_part(thread_id, ':', 2) = %s), 0) AS channel
        FROM runs WHERE started_at >= %s
        """,
        [user, channel, _last_midnight()],
    )
    return int(row["person"]), int(row["channel"])


async def why_out_of_tokens(pool: Pool, limits: Limits, asker: Asker, channel: str) -> str | None:
    allowances = (limits.daily_tokens_per_person, limits.daily_tokens_per_channel)
    if not any(allowances):
        return None
    async with pool.connection() as conn:
        usage = await tokens_today(conn, asker.id, channel)
    for who, used, allowance in zip(("you have", "this channel has"), usage, allowances, strict=True):
        if allowance and used >= allowance:
            resets = _reset_time(asker.zone)
            return f"Sorry, {who} used today's allowance of {allowance:,} tokens. It resets at {resets}."
    return None


def _last_midnight() -> datetime:
    return datetime.combine(datetime.now(UTC), time.min, UTC)


def _reset_time(zone: tzinfo) -> str:
    return f"{(_last_midnight() + timedelta(days=1)).astimezone(zone):%H:%M on %A} ({zone})"
