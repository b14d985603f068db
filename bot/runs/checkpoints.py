"""LangGraph's Postgres checkpointer, held to the thread's epoch."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from psycopg import AsyncCursor
from psycopg.rows import DictRow

from bot.threads import Lease, replaced_on_old_epoch
from graph.postgres import Connection
from graph.turn import side_thread

_STRICT = JsonPlusSerializer(allowed_msgpack_modules=None)


class FencedSaver(AsyncPostgresSaver):
    """One for each run, since a saver does its queries one at a time."""

    def __init__(self, lease: Lease) -> None:
        super().__init__(lease.pool, serde=_STRICT)
        self._lease = lease

    @asynccontextmanager
    async def _cursor(self, *, pipeline: bool = False) -> AsyncIterator[AsyncCursor[DictRow]]:
        # The library writes in a pipeline, which is one transaction, so no write outlives a failed check.
        with replaced_on_old_epoch():
            async with super()._cursor(pipeline=pipeline) as cursor:
                if pipeline:
                    await self._lease.check(cursor.connection)
                yield cursor


async def erase_checkpoints(conn: Connection, thread_ids: list[str]) -> None:
    """Those of side turns too. Unlike the saver's own method, this joins the caller's transaction."""
    ids = [*thread_ids, *(side_thread(thread_id) for thread_id in thread_ids)]
    for table in ("checkpoints", "checkpoint_blobs", "checkpoint_writes"):
        await conn.execute(f"DELETE FROM {table} WHERE thread_id = ANY(%s)", [ids])
