"""A real Postgres for each pytest process, and a fresh migrated database for each test."""

import asyncio
import itertools
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from bot.database.embedded import embedded_postgres
from bot.database.migrate import migrate
from bot.database.pool import open_pool
from graph.thread.files import ThreadFiles

_numbers = itertools.count(1)


def url_of(postgres_url, name):
    """The URL of another database on the same server."""
    return postgres_url.replace("@/postgres?", f"@/{name}?")


@contextmanager
def new_database(postgres_url, template="template0"):
    name = f"test_{next(_numbers)}"
    with psycopg.connect(postgres_url, autocommit=True) as conn:
        conn.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    try:
        yield url_of(postgres_url, name)
    finally:
        with psycopg.connect(postgres_url, autocommit=True) as conn:
            conn.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def postgres_url():
    """The superuser's URL. A test that stops or kills Postgres must start a server of its own."""
    with (
        tempfile.TemporaryDirectory(prefix="threadtower-test-") as folder,
        asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner,
    ):
        server = embedded_postgres(Path(folder), durable=False)
        url = runner.run(server.__aenter__())
        try:
            with psycopg.connect(url, autocommit=True) as conn:
                conn.execute("CREATE DATABASE migrated")
            runner.run(migrate(url_of(url, "migrated")))
            yield url
        finally:
            runner.run(server.__aexit__(None, None, None))


@pytest.fixture
def database_url(postgres_url):
    with new_database(postgres_url, template="migrated") as url:
        yield url


@pytest.fixture
def empty_database_url(postgres_url):
    with new_database(postgres_url) as url:
        yield url


@pytest.fixture
async def pool(database_url):
    async with open_pool(database_url, size=8) as pool:
        yield pool


@pytest.fixture
async def thread_id(pool):
    thread_id = "T0001:C0001:1700000000.000100"
    async with pool.connection() as conn:
        await conn.execute("INSERT INTO threads (id) VALUES (%s)", [thread_id])
    return thread_id


@pytest.fixture
def files(pool, thread_id):
    return ThreadFiles(pool, thread_id)
