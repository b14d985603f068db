"""Remove checkpoints. Unlike the saver's own methods, these join the caller's transaction."""

from graph.thread.postgres import Connection
from graph.turn import side_thread

_KEEP_ONLY_THE_LAST = """
    WITH last AS (
        SELECT checkpoint_id, checkpoint -> 'channel_versions' AS versions FROM checkpoints
        WHERE thread_id = %(thread)s AND checkpoint_ns = '' ORDER BY checkpoint_id DESC LIMIT 1
    ), earlier AS (
        DELETE FROM checkpoints USING last
        WHERE thread_id = %(thread)s AND checkpoints.checkpoint_id <> last.checkpoint_id
    ), writes AS (
        DELETE FROM checkpoint_writes WHERE thread_id = %(thread)s
    )
    DELETE FROM checkpoint_blobs USING last
    WHERE thread_id = %(thread)s AND (checkpoint_ns <> '' OR version IS DISTINCT FROM versions ->> channel)
"""


async def prune_checkpoints(conn: Connection, thread_id: str, *, side: bool) -> None:
    """After a run that will not be resumed. A side turn's go, and the paused run's stay."""
    if side:
        await _erase(conn, [side_thread(thread_id)])
    else:
        await conn.execute(_KEEP_ONLY_THE_LAST, {"thread": thread_id})


async def erase_checkpoints(conn: Connection, thread_id: str) -> None:
    await _erase(conn, [thread_id, side_thread(thread_id)])


async def _erase(conn: Connection, thread_ids: list[str]) -> None:
    for table in ("checkpoints", "checkpoint_blobs", "checkpoint_writes"):
        await conn.execute(f"DELETE FROM {table} WHERE thread_id = ANY(%s)", [thread_ids])
