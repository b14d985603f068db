"""LangGraph's Postgres checkpointer, held to the thread's epoch and writing each step in one statement.

The library's own writes take about a hundred statements a turn, which would be a quarter of the bot's CPU.
The rows are the library's, in its tables, and it does all the reading.
"""

import asyncio
import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    get_serializable_checkpoint_metadata,
)
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from bot.database.threads import Lease, replaced_on_old_epoch

_STRICT = JsonPlusSerializer(allowed_msgpack_modules=None)
# A task's result is nearly always followed at once by a checkpoint that includes it.
_WAIT_FOR_CHECKPOINT_SECONDS = 0.05

_STORE = """
    WITH blobs AS (
        INSERT INTO checkpoint_blobs
        SELECT * FROM json_populate_recordset(NULL::checkpoint_blobs, %(blobs)s) ON CONFLICT DO NOTHING
    ), saved AS (
        INSERT INTO checkpoints SELECT * FROM json_populate_recordset(NULL::checkpoints, %(checkpoints)s)
        ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id)
        DO UPDATE SET checkpoint = excluded.checkpoint, metadata = excluded.metadata
    ), writes AS (
        INSERT INTO checkpoint_writes
        SELECT * FROM json_populate_recordset(NULL::checkpoint_writes, %(writes)s)
        ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
        DO UPDATE SET channel = excluded.channel, type = excluded.type, blob = excluded.blob
        WHERE excluded.idx < 0  -- as in the library: only an interrupt or an error replaces an earlier one
    )
    SELECT assert_epoch(%(thread)s, %(epoch)s)
"""

_Row = dict[str, Any]


class FencedSaver(AsyncPostgresSaver):
    """One for each run, since a saver does its queries one at a time."""

    def __init__(self, lease: Lease) -> None:
        super().__init__(lease.pool, serde=_STRICT)
        self._lease = lease
        self._unstored: dict[str, dict[object, _Row]] = {"blobs": {}, "checkpoints": {}, "writes": {}}
        self._has_successor: defaultdict[str | None, asyncio.Event] = defaultdict(asyncio.Event)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        place, parent = _place(config), config["configurable"].get("checkpoint_id")
        values, unstored = checkpoint["channel_values"], self._unstored
        inline = {
            name: value for name, value in values.items() if isinstance(value, str | int | float | None)
        }
        for name in (new_versions.keys() & values.keys()) - inline.keys():
            blob = {"channel": name, "version": new_versions[name], **self._encode(values[name])}
            unstored["blobs"][checkpoint["id"], name] = place | blob
        unstored["checkpoints"][checkpoint["id"]] = place | {
            "checkpoint_id": checkpoint["id"],
            "parent_checkpoint_id": parent,
            "checkpoint": {**checkpoint, "channel_values": inline},
            "metadata": get_serializable_checkpoint_metadata(config, metadata),
        }
        unstored["writes"] = {
            key: row for key, row in unstored["writes"].items() if row["checkpoint_id"] != parent
        }
        self._has_successor[parent].set()
        # Until an agent has a message there is nothing to lose, so these go along with the next checkpoint.
        if metadata.get("source") != "input" and values.get("messages"):
            await self._store()
        return {"configurable": place | {"checkpoint_id": checkpoint["id"]}}

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        checkpoint_id = config["configurable"]["checkpoint_id"]
        task = _place(config) | {"checkpoint_id": checkpoint_id, "task_id": task_id, "task_path": task_path}
        for number, (channel, value) in enumerate(writes):
            write = {"idx": WRITES_IDX_MAP.get(channel, number), "channel": channel, **self._encode(value)}
            self._unstored["writes"][checkpoint_id, task_id, write["idx"]] = task | write
        try:
            async with asyncio.timeout(_WAIT_FOR_CHECKPOINT_SECONDS):
                await self._has_successor[checkpoint_id].wait()
        except TimeoutError:
            await self._store()

    async def _store(self) -> None:
        async with self.lock:
            taken = {table: dict(rows) for table, rows in self._unstored.items()}
            if not any(taken.values()):
                return
            tables = {table: json.dumps([*rows.values()]) for table, rows in taken.items()}
            with replaced_on_old_epoch():
                async with self._lease.pool.connection() as conn:
                    await conn.execute(
                        _STORE, tables | {"thread": self._lease.thread_id, "epoch": self._lease.epoch}
                    )
            for table, stored in taken.items():
                rows = self._unstored[table]
                self._unstored[table] = {key: row for key, row in rows.items() if row is not stored.get(key)}

    def _encode(self, value: object) -> _Row:
        kind, data = self.serde.dumps_typed(value)
        return {"type": kind, "blob": "\\x" + data.hex()}


def _place(config: RunnableConfig) -> _Row:
    return {name: config["configurable"][name] for name in ("thread_id", "checkpoint_ns")}
