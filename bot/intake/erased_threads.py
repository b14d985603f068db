"""Recognise the messages of an erased thread, should Slack send them again. A trigger keeps the list."""

from datetime import timedelta

from bot.database.rows import fetch_one
from bot.intake.incoming import IncomingMessage
from graph.thread.postgres import Connection

# Longer than Slack retries an event, and than the search for missed mentions looks back.
_KEPT_FOR = timedelta(days=4)


async def was_erased(conn: Connection, message: IncomingMessage) -> bool:
    query = "SELECT 1 FROM erased_threads WHERE id_hash = sha256(%s) AND last_ts >= %s"
    values = [message.thread.id.encode(), max(message.ts, message.edited_ts)]
    return await fetch_one(conn, query, values) is not None


async def prune_erased(conn: Connection) -> None:
    await conn.execute("DELETE FROM erased_threads WHERE erased_at < now() - %s", [_KEPT_FOR])
