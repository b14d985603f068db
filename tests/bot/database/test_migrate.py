import asyncio
from importlib import resources

import pytest

from bot.database.migrate import migrate
from bot.database.pool import connect
from graph.errors import SetupError

OURS = sorted(
    file.name.removesuffix(".sql")
    for file in resources.files("migrations").iterdir()
    if file.name.endswith(".sql")
)


async def execute(url, sql):
    async with await connect(url) as conn:
        cursor = await conn.execute(sql)
        return await cursor.fetchall() if cursor.description else None


def test_our_migrations_have_distinct_numbers():
    numbers = [int(name[:4]) for name in OURS]
    assert numbers == sorted(set(numbers))


async def test_replicas_that_start_at_once_apply_everything_exactly_once(empty_database_url):
    results = await asyncio.gather(*(migrate(empty_database_url) for _ in range(4)))

    [applied] = filter(None, results)
    assert applied[0] == "procrastinate/schema"
    assert applied[2:] == OURS
    assert (
        await execute(empty_database_url, "SELECT 1 FROM procrastinate_jobs, checkpoints, store, threads")
        == []
    )
    assert await execute(empty_database_url, "SELECT 1 FROM pg_index WHERE NOT indisvalid") == []


async def test_a_database_migrated_by_a_newer_release_is_left_alone(database_url):
    await execute(database_url, "INSERT INTO threadtower_migrations VALUES ('9999_future', 'x')")
    await execute(database_url, "INSERT INTO checkpoint_migrations VALUES (999)")

    assert await migrate(database_url) == []


async def test_a_changed_migration_is_refused(database_url):
    await execute(
        database_url, "UPDATE threadtower_migrations SET checksum = 'x' WHERE name = '0001_threads'"
    )

    with pytest.raises(SetupError, match=r"0001_threads\.sql was changed"):
        await migrate(database_url)


@pytest.mark.parametrize("table", ["files", "store"])
async def test_a_taken_name_leaves_nothing_behind_and_a_schema_of_our_own_avoids_it(
    empty_database_url, table
):
    await execute(empty_database_url, f"CREATE TABLE {table} ()")
    with pytest.raises(SetupError, match=rf"needs to create \({table}\)"):
        await migrate(empty_database_url)
    public = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    assert await execute(empty_database_url, public) == [{"tablename": table}]

    await execute(
        empty_database_url, f"CREATE ROLE {table}_bot LOGIN; CREATE SCHEMA AUTHORIZATION {table}_bot"
    )
    assert (await migrate(empty_database_url.replace("threadtower@", f"{table}_bot@")))[2:] == OURS
    assert await execute(empty_database_url, public) == [{"tablename": table}]


async def test_an_older_queue_schema_is_upgraded_but_keeps_what_old_workers_use(empty_database_url):
    folder = resources.files("procrastinate") / "sql" / "migrations"
    names = sorted(file.name.removesuffix(".sql") for file in folder.iterdir() if file.name.endswith(".sql"))
    old = [name for name in names if name < "03.02"]
    await execute(empty_database_url, "CREATE TABLE threadtower_migrations (name text, checksum text)")
    for name in old:
        await execute(empty_database_url, (folder / f"{name}.sql").read_text())
    rows = ", ".join(f"('procrastinate/{name}', '')" for name in ["schema", *old])
    await execute(empty_database_url, f"INSERT INTO threadtower_migrations VALUES {rows}")

    applied = await migrate(empty_database_url)

    queue = [name.removeprefix("procrastinate/") for name in applied if name.startswith("procrastinate/")]
    assert "03.02.00_50_post_batch_defer_jobs" in queue
    assert "_pre_" in queue[-1]
    assert old + queue == names[: len(old + queue)]
    assert all("_post_" in name for name in names[len(old + queue) :])


async def test_a_user_who_may_not_create_tables_is_told_so(empty_database_url):
    await execute(empty_database_url, "CREATE ROLE visitor LOGIN")

    with pytest.raises(SetupError, match=r"permission denied.*DATABASE_URL must name"):
        await migrate(empty_database_url.replace("threadtower@", "visitor@"))
