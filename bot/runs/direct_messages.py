"""A direct message is one conversation, though Slack makes a thread of each of its top-level messages."""

from datetime import timedelta

from bot.database.rows import fetch_all
from bot.intake.commands import starts_afresh
from bot.intake.incoming import without_mention
from bot.slack.thread_ids import ThreadKey
from graph.thread.postgres import Connection

RECENT = timedelta(hours=24)
MOST_THREADS = 50
MOST_FILES = 20

# The thread itself comes first. A routine's threads sort after it, and so are left out.
_RECENT_THREADS = """
    SELECT id, coalesce(text, '') AS text
    FROM threads LEFT JOIN inbox ON thread_id = id AND ts = split_part(id, ':', 3)
    WHERE threads.workspace = %(workspace)s AND threads.channel = %(channel)s
        AND id <= %(id)s COLLATE "C" AND (id = %(id)s OR active_at > now() - %(recent)s)
    ORDER BY id COLLATE "C" DESC LIMIT %(most)s + 1
"""
# Of two files with one name, the later is meant. The lock passes over any that is being deleted.
_CARRY_ON = """
    WITH named AS (
        SELECT DISTINCT ON (name) id FROM files WHERE thread_id = ANY(%(earlier)s) AND original_id IS NULL
        ORDER BY name, id DESC
    ), latest AS (
        SELECT * FROM files WHERE id IN (TABLE named) ORDER BY id DESC LIMIT %(most)s FOR KEY SHARE
    ), listed AS (
        INSERT INTO files (thread_id, source, name, size, sha256, original_id)
        SELECT %(id)s, source, name, size, sha256, id FROM latest ORDER BY id ON CONFLICT DO NOTHING
    ), types AS (
        INSERT INTO saved_results (thread_id, name, columns)
        SELECT %(id)s, name, columns FROM saved_results JOIN latest USING (thread_id, name)
        ON CONFLICT DO NOTHING
    )
    UPDATE threads SET earlier = %(earlier)s WHERE id = %(id)s
"""


async def earlier_threads(conn: Connection, thread: ThreadKey, our_id: str) -> list[str]:
    """The recent threads before this one, newest first, back to the last that started afresh."""
    wanted = thread._asdict() | {"id": thread.id, "recent": RECENT, "most": MOST_THREADS}
    found = []
    for row in await fetch_all(conn, _RECENT_THREADS, wanted):
        found.append(row["id"])
        if starts_afresh(without_mention(row["text"], our_id)):
            break
    return found[1:]


async def carry_on(conn: Connection, thread_id: str, earlier: list[str]) -> None:
    """Let the thread read what was said in the earlier ones, and list their latest files as its own."""
    await conn.execute(_CARRY_ON, {"id": thread_id, "earlier": earlier, "most": MOST_FILES})
