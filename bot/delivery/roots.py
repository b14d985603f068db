"""Translate between a thread as Slack knows it and as we store it. They differ only for a routine's run."""

from bot.database.rows import fetch_one
from bot.slack.thread_ids import ThreadKey
from graph.thread.postgres import Connection

# Someone may have replied before we learnt the root's ts. The thread that their reply began then comes first.
_STORED = """
    SELECT coalesce(
        (SELECT id FROM threads WHERE id = %(id)s),
        (SELECT thread_id FROM outbox WHERE key LIKE 'routine-%%' AND ts = %(root)s
            AND split_part(thread_id, ':', 2) = %(channel)s LIMIT 1)) AS id
"""


async def stored_thread(conn: Connection, in_slack: ThreadKey) -> ThreadKey | None:
    row = await fetch_one(conn, _STORED, in_slack._asdict() | {"id": in_slack.id})
    return ThreadKey.parse(row["id"]) if row and row["id"] else None


async def slack_thread(conn: Connection, stored: ThreadKey) -> ThreadKey:
    """A root that has not been posted keeps its name."""
    if not stored.has_named_root:
        return stored
    query = "SELECT ts FROM outbox WHERE thread_id = %s AND key = %s AND ts IS NOT NULL"
    row = await fetch_one(conn, query, [stored.id, stored.root])
    return stored._replace(root=row["ts"]) if row else stored
