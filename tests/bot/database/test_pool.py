import socket
from contextlib import AsyncExitStack

import pytest

from bot.database.pool import connect, connection_options, database, open_pool, parse_database_url
from bot.runtime.settings import Settings
from graph.errors import SetupError
from tests.support.postgres import url_of
from tests.support.waiting import eventually


async def one_row(conn, sql):
    return await (await conn.execute(sql)).fetchone()


async def test_connections_autocommit_give_dictionaries_and_prepare_statements(pool):
    async with pool.connection() as conn:
        for _ in range(7):
            assert await one_row(conn, "SHOW application_name") == {"application_name": "threadtower"}
            await conn.execute("SELECT 1")
        assert conn.autocommit
        assert (await one_row(conn, "SELECT count(*) FROM pg_prepared_statements"))["count"] > 0


async def test_checking_a_connection_out_sends_nothing(database_url):
    async with open_pool(database_url, size=1) as pool, await connect(database_url) as observer:
        async with pool.connection() as conn:
            await conn.execute("SELECT 'last words'")
        async with pool.connection() as conn:
            activity = f"SELECT query FROM pg_stat_activity WHERE pid = {conn.info.backend_pid}"
            assert await one_row(observer, activity) == {"query": "SELECT 'last words'"}


async def test_no_dead_connection_is_handed_out_after_the_server_drops_them_all(pool, database_url):
    async with AsyncExitStack() as stack:
        pids = [(await stack.enter_async_context(pool.connection())).info.backend_pid for _ in range(8)]
    async with await connect(database_url) as admin:
        await admin.execute("SELECT pg_terminate_backend(pid) FROM unnest(%s::int[]) pid", [pids])
        await admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM unnest(%s::int[]) pid", [pids])

    for _ in pids:
        async with pool.connection(timeout=10) as conn:
            assert await one_row(conn, "SELECT 1 AS one") == {"one": 1}


async def test_the_pool_keeps_trying_through_a_long_outage(postgres_url):
    async with open_pool(url_of(postgres_url, "late"), size=1) as pool, await connect(postgres_url) as admin:
        await eventually(lambda: pool.get_stats().get("connections_errors", 0) > 3)
        await admin.execute("CREATE DATABASE late")
        await eventually(lambda: pool.get_stats()["pool_available"])


@pytest.mark.parametrize("options", ["?pgbouncer=true&{}", "?{}&pgbouncer=true"])
async def test_a_url_that_names_its_pooler_works_and_prepares_nothing(database_url, options):
    address, _, others = database_url.partition("?")
    settings = Settings(database_url=address + options.format(others))
    async with database(settings) as url, open_pool(url, size=1) as pool, pool.connection() as conn:
        assert conn.prepare_threshold is None


def test_options_in_the_url_win():
    options = connection_options("postgresql://db/x?connect_timeout=60")
    assert "connect_timeout" not in options
    assert options["application_name"] == "threadtower"


async def refusal(url):
    with pytest.raises(SetupError) as caught:
        await database(Settings(database_url=url)).__aenter__()
    message = str(caught.value)
    assert "DATABASE_URL" in message
    assert "\n" not in message
    assert "hunter" not in message
    return message


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:hunter2@127.0.0.1/x",
        "postgresql+psycopg://me:hunter2@127.0.0.1/x",
        "postgresql://me:hunter%zz@127.0.0.1/x",
        "postgresql://me:pass@hunter2@127.0.0.1/x",
        "postgresql://me:hunter/2@127.0.0.1/x",
        "hunter2",
    ],
)
def test_a_malformed_url_is_refused_without_quoting_it(url):
    with pytest.raises(SetupError, match="DATABASE_URL is not a Postgres URL") as caught:
        parse_database_url(url)
    assert "hunter" not in str(caught.value)


async def test_an_unreachable_server_is_named_without_the_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"at {address} (Connection refused)" in await refusal(f"postgresql://me:hunter2@{address}/x")


async def test_a_missing_database_is_named(postgres_url):
    assert 'database "absent" does not exist' in await refusal(url_of(postgres_url, "absent"))


async def test_a_database_that_cannot_hold_every_language_is_refused(postgres_url):
    async with await connect(postgres_url) as admin:
        await admin.execute("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'")
    assert "UTF8" in await refusal(url_of(postgres_url, "latin"))
