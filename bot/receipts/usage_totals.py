"""Add up tokens and money."""

from datetime import UTC, datetime, time, timedelta

from bot.database.rows import fetch_all
from bot.notices.receipt import Usage
from graph.thread.postgres import Connection

_KEYS = {
    "person": "person",
    "channel": "channel",
    "agent": "agent",
    "model": "model",
    "day": "to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD')",
    "agent and model": "agent || ' on ' || model",
}
_SUMS = ", ".join(f"sum({name}) AS {name}" for name in Usage.model_fields)


async def usage_by(
    conn: Connection, key: str, *, since: datetime | None = None, run_id: int | None = None
) -> dict[str, Usage]:
    """Days are in order. Anything else has the most costly first."""
    order = "key" if key == "day" else "cost DESC NULLS LAST, sum(input_tokens + output_tokens) DESC, key"
    rows = await fetch_all(
        conn,
        f"SELECT {_KEYS[key]} AS key, {_SUMS} FROM usage"
        " WHERE at >= coalesce(%(since)s::timestamptz, '-infinity')"
        f" {'AND run_id = %(run_id)s' if run_id else ''} GROUP BY key ORDER BY {order}",
        {"since": since, "run_id": run_id},
    )
    return {row["key"]: Usage.model_validate(row) for row in rows}


async def names_of_askers(conn: Connection) -> dict[str, str]:
    """As Slack last gave them. A name is erased with the person's last thread."""
    rows = await fetch_all(
        conn,
        "SELECT DISTINCT ON (requester) requester, rights #>> '{asker,name}' AS name FROM runs"
        " WHERE rights IS NOT NULL ORDER BY requester, id DESC",
    )
    return {row["requester"]: row["name"] for row in rows}


def start_of_last_seven_days() -> datetime:
    return datetime.combine(datetime.now(UTC) - timedelta(days=6), time.min, UTC)
