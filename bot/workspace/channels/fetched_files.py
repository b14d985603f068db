"""Files that `read_thread` brought from another channel stay only while that channel may still be read.

Unlike an answer, such a file was never shown here, so a guest who joins later must not get at it.
"""

from bot.database.rows import fetch_all
from bot.database.threads import Lease
from bot.runs.run import Run
from bot.workspace.rights import ReadingRights
from graph.thread.files import ThreadFiles

# A file that someone has since shared in the thread itself stays.
_DROP = """
    WITH dropped AS (
        DELETE FROM fetched_files WHERE thread_id = %(thread)s AND channel <> ALL(%(readable)s)
        RETURNING source
    )
    DELETE FROM files WHERE thread_id = %(thread)s AND source IN (TABLE dropped) AND NOT EXISTS (
        SELECT FROM inbox WHERE thread_id = %(thread)s AND state <> 'deleted'
            AND inbox.files @> jsonb_build_array(jsonb_build_object('id', source))
    )
"""


async def note_origin(files: ThreadFiles, slack_id: str, channel: str) -> None:
    """To be called before the download, so that no crash leaves a copy whose origin is unknown."""
    async with files.pool.connection() as conn:
        await conn.execute(
            "INSERT INTO fetched_files (thread_id, source, channel) VALUES (%s, %s, %s)"
            " ON CONFLICT (thread_id, source) DO UPDATE SET channel = excluded.channel",
            [files.thread_id, slack_id, channel],
        )


async def drop_unreadable_files(rights: ReadingRights, lease: Lease, run: Run) -> None:
    async with lease.pool.connection() as conn:
        if not await fetch_all(conn, "SELECT 1 FROM fetched_files WHERE thread_id = %s", [run.thread_id]):
            return
    readable = await rights.readable(run.requester, run.thread.channel)
    async with lease.transaction() as conn:
        await conn.execute(_DROP, {"thread": run.thread_id, "readable": list(readable.by_id)})
