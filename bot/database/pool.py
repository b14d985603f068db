"""Connections: where the database is, and a pool that gets over a restart quickly."""

import re
import select
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import dict_row, tuple_row

from bot.runtime.settings import Settings, reveal
from graph.errors import SetupError
from graph.text.secrets import conceal_password, redact
from graph.thread.postgres import Connection, Pool

_DEFAULT_OPTIONS = {
    "application_name": "threadtower",
    "client_encoding": "UTF8",
    "connect_timeout": 5,
    # A server that vanishes without a word is given up on after about 25 s.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
# Hosted providers put this in their pooler's URL. It is no option of libpq's, which would refuse it.
_POOLER_FLAG = re.compile(r"(?<=[?&])pgbouncer=(true|false)(?:&|$)")


@asynccontextmanager
async def database(settings: Settings) -> AsyncIterator[str]:
    """Yield the URL of a server that answers: DATABASE_URL, or else the embedded one."""
    if url := reveal(settings.database_url):
        await _check_reachable(url)
        yield url
        return
    if sys.platform == "win32":
        raise SetupError("The embedded Postgres needs Linux or macOS: set DATABASE_URL, or use WSL.")
    from bot.database.embedded import embedded_postgres

    async with embedded_postgres(settings.tower_data_dir) as url:
        yield url


@asynccontextmanager
async def open_pool(url: str, *, size: int) -> AsyncIterator[Pool]:
    """Up to `size` connections. procrastinate can share them: `app.open_async(pool)`."""

    async def check(conn: Connection) -> None:
        # An idle connection has nothing to read unless the server has hung up, so most cost no round trip.
        if _has_input(conn):
            try:
                await Pool.check_connection(conn)
            except psycopg.OperationalError:
                # The rest are likely dead too, and the pool would pause longer after finding each.
                await pool.drain()
                raise

    async def keep_trying(_: object) -> None:
        await pool.check()

    pool: Pool = Pool(
        _without_flag(url),
        kwargs={**connection_options(url), "row_factory": dict_row},
        configure=configure_connection,
        check=check,
        min_size=min(2, size),
        max_size=size,
        # Giving up early and starting over keeps attempts a second apart, however long the outage.
        reconnect_timeout=2,
        reconnect_failed=keep_trying,
        name="threadtower",
        open=False,
    )
    async with pool:
        yield pool


async def connect(url: str) -> Connection:
    """One connection, set up like those of the pool."""
    conn = await Connection.connect(_without_flag(url), row_factory=dict_row, **connection_options(url))
    try:
        await configure_connection(conn)
    except BaseException:
        await conn.close()
        raise
    return conn


def connection_options(url: str) -> dict[str, Any]:
    """Keyword arguments for psycopg's `connect`. What the URL itself sets is left alone."""
    given = conninfo_to_dict(_without_flag(url))
    options = {name: value for name, value in _DEFAULT_OPTIONS.items() if name not in given}
    return {**options, "prepare_threshold": None} if "true" in _POOLER_FLAG.findall(url) else options


def _without_flag(url: str) -> str:
    return _POOLER_FLAG.sub("", url)


async def configure_connection(conn: psycopg.AsyncConnection[Any]) -> None:
    """Turn autocommit on and, behind a pooler, prepared statements off."""
    await conn.set_autocommit(True)
    if await behind_pooler(conn):
        conn.prepare_threshold = None


async def behind_pooler(conn: psycopg.AsyncConnection[Any]) -> bool:
    """PgBouncer and its kind greet a client with a made-up process id."""
    cursor = await conn.cursor(row_factory=tuple_row).execute("SELECT pg_backend_pid()", prepare=False)
    return await cursor.fetchone() != (conn.info.backend_pid,)


def _has_input(conn: Connection) -> bool:
    if sys.platform == "win32":
        return bool(select.select([conn], [], [], 0)[0])
    poll = select.poll()  # select() fails on descriptors above 1023
    poll.register(conn, select.POLLIN)
    return bool(poll.poll(0))


def parse_database_url(url: str) -> dict[str, Any]:
    try:
        parts = conninfo_to_dict(_without_flag(url))
    except (psycopg.ProgrammingError, UnicodeError):
        parts = {}
    # libpq's complaints quote the URL, and part of a password with a bare @ or / is taken for the address.
    garbled = "://" in url and any("@" in str(parts.get(name, "")).lstrip("@") for name in ("port", "dbname"))
    host = str(parts.get("host", ""))
    if not parts or garbled or ("@" in host and not host.startswith(("/", "@"))):
        raise SetupError(
            "DATABASE_URL is not a Postgres URL: write postgresql://USER:PASSWORD@HOST:5432/DATABASE, "
            "with any @, / or % in the password percent-encoded."
        )
    conceal_password(str(parts.get("password", "")))
    return parts


async def _check_reachable(url: str) -> None:
    parts = parse_database_url(url)
    try:
        async with await connect(url) as conn:
            encoding = conn.info.parameter_status("server_encoding")
    except psycopg.Error as error:
        cause = redact(" ".join(str(error).partition("\n")[0].split())).rpartition("failed: ")[2]
        place = f" at {parts['host']}:{parts.get('port', 5432)}" if "host" in parts else ""
        raise SetupError(
            f"Cannot connect to DATABASE_URL{place} ({cause}): "
            "correct it, start that server, or unset it to use the embedded Postgres."
        ) from None
    if encoding not in ("UTF8", None):
        raise SetupError(f"DATABASE_URL names a database in {encoding}: create one with ENCODING 'UTF8'.")
