"""LangGraph's Postgres checkpointer, which refuses to write under an old epoch."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import psycopg
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata, CheckpointTuple
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from bot.database.rows import fetch_all
from bot.database.threads import RunLease, replaced_on_old_epoch
from graph.thread.postgres import Connection

_STRICT = JsonPlusSerializer(allowed_msgpack_modules=None)
# A task's result is nearly always followed at once by a checkpoint that includes it.
_WAIT_FOR_CHECKPOINT_SECONDS = 0.05


class FencedSaver(AsyncPostgresSaver):
    """Each write shares a transaction with a check of the epoch, so a replaced run stores nothing."""

    def __init__(self, lease: RunLease, serde: JsonPlusSerializer = _STRICT) -> None:
        super().__init__(lease.pool, serde=serde)
        self._lease = lease

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        async with self._fenced() as saver:
            return await saver.aput(config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        async with self._fenced() as saver:
            await saver.aput_writes(config, writes, task_id, task_path)

    @asynccontextmanager
    async def _fenced(self) -> AsyncIterator[AsyncPostgresSaver]:
        """A pipeline is one transaction, and takes less CPU than beginning and committing one."""
        async with self._lease.pool.connection() as conn:
            try:
                with replaced_on_old_epoch():
                    async with conn.pipeline() as pipeline:
                        await self._lease.check(conn)
                        yield AsyncPostgresSaver(conn, pipeline, self.serde)
            except psycopg.errors.PipelineAborted:
                await self._lease.check(conn)  # The pipeline does not say why it was aborted.
                raise


class LeanSaver(FencedSaver):
    """Leaves out what no resume of our own graph needs. A graph with delta channels would lose data."""

    def __init__(self, lease: RunLease, *, is_resumed: bool) -> None:
        super().__init__(lease)
        self._is_resumed = is_resumed
        self._namespaces_used: set[str] = set()
        self._unsaved_channels: defaultdict[str, set[str]] = defaultdict(set)
        self._has_successor: defaultdict[str | None, asyncio.Event] = defaultdict(asyncio.Event)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """Each hand-over has a namespace of its own, which holds nothing in a run that has just begun."""
        namespace = config["configurable"].get("checkpoint_ns")
        if namespace and not self._is_resumed and namespace not in self._namespaces_used:
            return None
        return await super().aget_tuple(config)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        place = config["configurable"]
        self._namespaces_used.add(place["checkpoint_ns"])
        self._has_successor[place.get("checkpoint_id")].set()
        self._unsaved_channels[place["checkpoint_ns"]].update(new_versions)
        # Until an agent has a message there is nothing to lose, so these go along with the next checkpoint.
        if metadata.get("source") == "input" or not checkpoint["channel_values"].get("messages"):
            return {"configurable": place | {"checkpoint_id": checkpoint["id"]}}
        changed = self._unsaved_channels.pop(place["checkpoint_ns"])
        versions = {channel: checkpoint["channel_versions"][channel] for channel in changed}
        return await super().aput(config, checkpoint, metadata, versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        try:
            async with asyncio.timeout(_WAIT_FOR_CHECKPOINT_SECONDS):
                await self._has_successor[config["configurable"]["checkpoint_id"]].wait()
        except TimeoutError:
            await super().aput_writes(config, writes, task_id, task_path)


async def saver_for_own_graph(lease: RunLease, checkpoint_thread: str) -> FencedSaver:
    """An operator's graph stores its own types, so it gets LangGraph's usual serialiser."""
    async with lease.transaction() as conn:
        await conn.execute(
            "UPDATE threads SET graph_threads = graph_threads || %(new)s::text"
            " WHERE id = %(thread)s AND %(new)s <> ALL(graph_threads)",
            {"thread": lease.thread_id, "new": checkpoint_thread},
        )
    return FencedSaver(lease, JsonPlusSerializer())


async def delete_state_of_own_graphs(conn: Connection, thread_id: str) -> None:
    for row in await fetch_all(conn, "SELECT graph_threads FROM threads WHERE id = %s", [thread_id]):
        await delete_checkpoints(conn, *row["graph_threads"])


async def delete_checkpoints(conn: Connection, *checkpoint_threads: str) -> None:
    """As part of the caller's transaction."""
    for thread in checkpoint_threads:
        await AsyncPostgresSaver(conn).adelete_thread(thread)
