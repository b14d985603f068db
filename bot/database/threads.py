"""Who may write to a thread.

Every transaction about a thread locks the thread's row first. That puts clicks, messages and runs
in one order, on any number of replicas, and leaves no room for a deadlock.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

import psycopg

from bot.database.rows import fetch_one
from graph.errors import Halt
from graph.thread.postgres import Connection, Pool

_OLD_EPOCH = "TT001"


class Replaced(Halt):
    """The run or its thread was stopped, erased or taken over."""


@asynccontextmanager
async def locked(pool: Pool, thread_id: str) -> AsyncIterator[Connection]:
    """A transaction for those who write from outside the thread's job."""
    async with pool.connection() as conn, conn.transaction():
        await conn.execute("SELECT FROM threads WHERE id = %s FOR NO KEY UPDATE", [thread_id])
        yield conn


async def touch_thread(conn: Connection, thread_id: str, *, read_until: str | None = None) -> None:
    """Make the thread, or note that it is active. Either way, its row is then locked."""
    await conn.execute(
        "INSERT INTO threads (id, read_until) VALUES (%s, %s)"
        " ON CONFLICT (id) DO UPDATE SET active_at = now()",
        [thread_id, read_until],
    )


async def raise_epoch(conn: Connection, thread_id: str) -> int | None:
    """Shut out the thread's earlier jobs. None if it has been erased."""
    row = await fetch_one(
        conn, "UPDATE threads SET epoch = epoch + 1 WHERE id = %s RETURNING epoch", [thread_id]
    )
    return row["epoch"] if row else None


@dataclass(frozen=True)
class Lease:
    """A job's right to take up its thread's runs, until the thread's epoch is next raised."""

    pool: Pool
    thread_id: str
    epoch: int

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        async with self.pool.connection() as conn, conn.transaction():
            await self.check(conn)
            yield conn

    async def check(self, conn: Connection) -> None:
        with replaced_on_old_epoch():
            await conn.execute("SELECT assert_epoch(%s, %s)", [self.thread_id, self.epoch])


@dataclass(frozen=True)
class RunLease(Lease):
    """The right to write for one run, until it ends or its own epoch is raised."""

    run_id: int

    async def check(self, conn: Connection) -> None:
        with replaced_on_old_epoch():
            await conn.execute(
                "SELECT assert_run_epoch(%s, %s, %s)", [self.thread_id, self.run_id, self.epoch]
            )


@contextmanager
def replaced_on_old_epoch() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        if error.sqlstate == _OLD_EPOCH:
            raise Replaced from None
        raise
