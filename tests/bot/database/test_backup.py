"""Runs the scripts of docs/running/backup.md as they stand."""

import asyncio
import os
import re
import shutil
from pathlib import Path

from bot.database.embedded import MAJOR_VERSION, embedded_postgres
from bot.database.migrate import migrate
from bot.database.pool import open_pool
from bot.database.programs import installation
from bot.queue.jobs import wake
from graph.thread.files import ThreadFiles

PAGE = Path(__file__).parents[3] / "docs" / "running" / "backup.md"
ARCHIVE, UNPACK, DUMP, RESTORE = re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)
THREAD = "T0001:C0001:1700000000.000100"
CONTENT = "价格,\0\n".encode() * 1000


async def shell(script, folder, **variables):
    path = f"{installation(MAJOR_VERSION) / 'bin'}{os.pathsep}{os.defpath}"
    process = await asyncio.create_subprocess_shell(script, cwd=folder, env={"PATH": path, **variables})
    return await process.wait()


async def fill(url):
    await migrate(url)
    async with open_pool(url, size=2) as pool, pool.connection() as conn:
        await conn.execute("INSERT INTO threads (id) VALUES (%s)", [THREAD])
        await wake(conn, THREAD)
        await ThreadFiles(pool, THREAD).add("feedback.csv", CONTENT)


async def assert_whole_and_usable(url):
    assert await migrate(url) == []
    async with open_pool(url, size=2) as pool, pool.connection() as conn:
        files = ThreadFiles(pool, THREAD)
        assert await files.read(await files.named("feedback.csv")) == CONTENT
        assert (await files.add("next.csv", b"1")).id == 2
        await wake(conn, THREAD)
        jobs = await conn.execute("SELECT lock FROM procrastinate_jobs")
        assert await jobs.fetchall() == [{"lock": THREAD}] * 2


async def test_the_embedded_database_is_restored_in_another_folder(tmp_path):
    old, new = tmp_path / "old data", tmp_path / "new data"
    async with embedded_postgres(old, durable=False) as url:
        await fill(url)
        assert await shell(ARCHIVE, tmp_path, TOWER_DATA_DIR=old) != 0, "a running server must not be copied"

    assert await shell(ARCHIVE, tmp_path, TOWER_DATA_DIR=old) == 0
    shutil.rmtree(old)
    (new / "postgres" / "damaged").mkdir(parents=True)
    assert await shell(UNPACK, tmp_path, TOWER_DATA_DIR=new) == 0

    assert (tmp_path / "threadtower.tar.gz").stat().st_mode & 0o077 == 0
    assert len(list(new.glob("postgres.*/damaged"))) == 1
    async with embedded_postgres(new, durable=False) as url:
        await assert_whole_and_usable(url)


async def test_a_dump_is_restored_into_an_empty_database(database_url, empty_database_url, tmp_path):
    await fill(database_url)

    assert await shell(DUMP, tmp_path, DATABASE_URL=database_url) == 0
    assert await shell(RESTORE, tmp_path, DATABASE_URL=empty_database_url) == 0

    assert (tmp_path / "threadtower.dump").stat().st_mode & 0o077 == 0
    await assert_whole_and_usable(empty_database_url)
