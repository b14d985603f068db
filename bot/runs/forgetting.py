"""Erase threads, on request or by age. The audit trail keeps the decisions and the arguments' hash."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from langgraph.store.postgres.aio import AsyncPostgresStore

from bot.approvals import store as approvals
from bot.database.rows import fetch_all
from bot.database.threads import locked
from bot.delivery.roots import slack_thread
from bot.runs.checkpoints import delete_checkpoints, delete_state_of_own_graphs
from bot.runs.controls import stop_everything
from bot.runs.run import open_runs
from bot.slack.thread_ids import ThreadKey
from graph.thread.files import ThreadFiles
from graph.thread.memories import erase_memories
from graph.thread.postgres import Connection, Pool
from graph.tools.files.cache import cached_threads, erase_cached, erase_deleted
from graph.turn import side_thread

_CLOSING_SECONDS = 5


async def forget(pool: Pool, channel: str, root: str | None = None) -> int:
    """Erase one thread or, without `root`, a whole channel. Returns how many threads that was."""
    async with pool.connection() as conn:
        rows = await fetch_all(conn, "SELECT id FROM threads WHERE channel = %s", [channel])
        threads = [ThreadKey.parse(row["id"]) for row in rows]
        thread_ids = [
            thread.id for thread in threads if root is None or root == (await slack_thread(conn, thread)).root
        ]
    if root is None:
        await erase_memories(AsyncPostgresStore(pool), channel)
    await _close_cards(pool, thread_ids)
    for thread_id in thread_ids:
        async with locked(pool, thread_id) as conn:
            await _erase(conn, thread_id)
    return len(thread_ids)


async def forget_idle_threads(pool: Pool, idle_for: timedelta) -> None:
    """A thread with an open run is not idle, however long its card has waited."""
    idle = "SELECT id FROM threads WHERE active_at < now() - %s"
    async with pool.connection() as conn:
        rows = await fetch_all(conn, idle, [idle_for])
    for row in rows:
        async with locked(pool, row["id"]) as conn:
            is_still_idle = await fetch_all(conn, f"{idle} AND id = %s", [idle_for, row["id"]])
            if is_still_idle and not await open_runs(conn, row["id"]):
                await _erase(conn, row["id"])


async def clear_stale_cache(pool: Pool, cache_dir: Path) -> None:
    """Each replica parses files into a cache of its own, so each clears its own."""
    for thread_id in await asyncio.to_thread(cached_threads, cache_dir):
        if remaining := await ThreadFiles(pool, thread_id).all():
            await asyncio.to_thread(erase_deleted, cache_dir, thread_id, remaining)
        else:
            await asyncio.to_thread(erase_cached, cache_dir, thread_id)


async def _close_cards(pool: Pool, thread_ids: list[str]) -> None:
    """The outbox is erased too, so a running bot first gets a moment to show that the runs have ended."""
    stopped = []
    for thread_id in thread_ids:
        async with locked(pool, thread_id) as conn:
            if await stop_everything(conn, thread_id):
                stopped.append(thread_id)
    unshown = "SELECT id FROM outbox WHERE thread_id = ANY(%s) AND due_at IS NOT NULL LIMIT 1"
    with suppress(TimeoutError):
        async with asyncio.timeout(_CLOSING_SECONDS), pool.connection() as conn:
            while await fetch_all(conn, unshown, [stopped]):  # noqa: ASYNC110 - another process sends them
                await asyncio.sleep(0.1)


async def _erase(conn: Connection, thread_id: str) -> None:
    for run in await open_runs(conn, thread_id):
        await approvals.close_all(conn, run.id, by=None, reason="The thread was erased.")
    await delete_checkpoints(conn, thread_id, side_thread(thread_id))
    await delete_state_of_own_graphs(conn, thread_id)
    await conn.execute("DELETE FROM threads WHERE id = %s", [thread_id])
