"""Bring a database up to date: procrastinate's tables, LangGraph's, then ours.

`threadtower_migrations` lists what has been applied. Names that this release does not know are
left alone, so it can start beside a newer one during a rolling upgrade.
"""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib import metadata, resources
from importlib.resources.abc import Traversable

import psycopg

from bot.database.pool import connect
from bot.queue.internals import queue_migrations, queue_schema
from graph.errors import SetupError
from graph.thread.postgres import Connection

_LOCK = int.from_bytes(b"threadtw")
_QUEUE_SCHEMA = "procrastinate/schema"
_LANGGRAPH = "langgraph-checkpoint-postgres"
_LANGGRAPH_TABLES = {"checkpoints": "checkpoint_migrations", "store": "store_migrations"}
_CREATED = re.compile(r"^CREATE (?:TABLE|VIEW) (\w+)", re.MULTILINE)
_LEDGER = """
    CREATE TABLE IF NOT EXISTS threadtower_migrations (
        name text PRIMARY KEY,
        checksum text NOT NULL,
        applied_at timestamptz NOT NULL DEFAULT now()
    )
"""


@dataclass(frozen=True)
class Migration:
    name: str
    sql: str | None
    """None for LangGraph's, which it applies itself."""
    includes: tuple[str, ...] = ()
    """The migrations that this one makes needless."""

    @property
    def checksum(self) -> str:
        return hashlib.sha256((self.sql or "").encode()).hexdigest()


async def migrate(url: str) -> list[str]:
    """Apply what is missing and return its names. Any number of processes may do so at once."""
    async with await connect(url) as conn:
        if not await pending(conn):
            return []
        async with _only_migrator(url):
            migrations = await pending(conn)
            await refuse_taken_names(conn, migrations)
            for migration in migrations:
                await _apply(conn, migration)
            return [migration.name for migration in migrations]


async def pending(conn: Connection) -> list[Migration]:
    try:
        cursor = await conn.execute("SELECT name, checksum FROM threadtower_migrations")
        applied = {row["name"]: row["checksum"] for row in await cursor.fetchall()}
    except psycopg.errors.UndefinedTable:
        applied = {}
    except psycopg.errors.InsufficientPrivilege:
        raise SetupError(
            "The user in DATABASE_URL may not read Threadtower's tables: connect as their owner."
        ) from None
    ours = _read(resources.files("migrations").iterdir())
    for migration in ours:
        if applied.get(migration.name, migration.checksum) != migration.checksum:
            raise SetupError(
                f"migrations/{migration.name}.sql was changed after this database applied it: "
                "restore the file, and put the change in a new one."
            )
    langgraph = Migration(f"{_LANGGRAPH}/{metadata.version(_LANGGRAPH)}", None)
    wanted = [*_queue_migrations(applied), langgraph, *ours]
    return [migration for migration in wanted if migration.name not in applied]


async def refuse_taken_names(conn: Connection, migrations: list[Migration]) -> None:
    """Asked before anything is created, since LangGraph's migrations cannot be rolled back."""
    if not any(migration.name == _QUEUE_SCHEMA for migration in migrations):
        return
    cursor = await conn.execute(
        "SELECT relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace"
        " WHERE nspname = current_schema()"
    )
    present = {row["relname"] for row in await cursor.fetchall()}
    needed = {name for migration in migrations for name in _CREATED.findall(migration.sql or "")}
    needed |= {table for table, ledger in _LANGGRAPH_TABLES.items() if ledger not in present}
    if taken := ", ".join(sorted(needed & present)):
        raise SetupError(
            f"The database already has tables that Threadtower needs to create ({taken}), so nothing was "
            "changed: give DATABASE_URL a database or a schema of its own, as docs/running/setup.md shows."
        )


def _queue_migrations(applied: Iterable[str]) -> list[Migration]:
    is_upgrade = _QUEUE_SCHEMA in applied
    migrations = _read(queue_migrations(is_upgrade=is_upgrade), prefix="procrastinate/")
    if is_upgrade:
        return migrations
    return [Migration(_QUEUE_SCHEMA, queue_schema(), tuple(each.name for each in migrations))]


def _read(files: Iterable[Traversable], prefix: str = "") -> list[Migration]:
    return [
        Migration(prefix + file.name.removesuffix(".sql"), file.read_text(encoding="utf-8"))
        for file in sorted(files, key=lambda file: file.name)
        if file.name.endswith(".sql")
    ]


@asynccontextmanager
async def _only_migrator(url: str) -> AsyncIterator[None]:
    """Hold the lock in a transaction of its own, which unlike a session survives PgBouncer."""
    async with await connect(url) as conn:
        # LangGraph's CREATE INDEX CONCURRENTLY waits for every open snapshot, so none may be kept here:
        # hence this isolation level, no bound parameters, and polling where one would block.
        conn.prepare_threshold = None
        await conn.set_isolation_level(psycopg.IsolationLevel.READ_COMMITTED)
        while True:
            async with conn.transaction():
                await conn.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
                cursor = await conn.execute(f"SELECT WHERE pg_try_advisory_xact_lock({_LOCK})")
                if cursor.rowcount:
                    yield
                    return
            await asyncio.sleep(0.1)


async def _apply(conn: Connection, migration: Migration) -> None:
    try:
        if migration.sql is None:
            await _set_up_langgraph(conn)
        async with conn.transaction():
            await conn.execute(_LEDGER)
            if migration.sql:
                await conn.execute(migration.sql, prepare=False)
            await conn.execute(
                "INSERT INTO threadtower_migrations (name, checksum) SELECT unnest(%s::text[]), %s",
                [[migration.name, *migration.includes], migration.checksum],
            )
    except (psycopg.ProgrammingError, psycopg.errors.ReadOnlySqlTransaction) as error:
        raise SetupError(
            f"Migration {migration.name} failed ({error.diag.message_primary}): "
            "DATABASE_URL must name a writable database that its user owns and nothing else uses."
        ) from error


async def _set_up_langgraph(conn: Connection) -> None:
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from langgraph.store.postgres.aio import AsyncPostgresStore

    await AsyncPostgresSaver(conn).setup()
    await AsyncPostgresStore(conn).setup()
