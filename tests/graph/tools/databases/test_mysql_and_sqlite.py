import getpass
import os
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest

from graph.config.schema import Config
from graph.environment import Environment
from graph.errors import InvalidArguments, SetupError, ToolError
from graph.tools.databases import database_tools
from graph.tools.databases.connecting import database_at
from graph.tools.databases.result_rows import Rows
from graph.tools.databases.sqlite import Sqlite
from graph.tools.tables import table_tools
from tests.support.desk import recording_desk

MARIADB = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
SHOP = """
    CREATE TABLE customers (id integer PRIMARY KEY, `group` varchar(9));
    CREATE TABLE orders (customer integer, cents integer {comment}, day date,
                         FOREIGN KEY (customer) REFERENCES customers (id));
    INSERT INTO customers VALUES (1, 'EMEA'), (2, 'EMEA'), (3, '北京');
    INSERT INTO orders VALUES (1, 150, '2026-01-02'), (3, 250, NULL)
"""
MANY = """WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 900)
    SELECT {} FROM n a, n b, n c, n d"""


@pytest.fixture(scope="module")
def mysql_url(tmp_path_factory):
    if not MARIADB and not os.environ.get("CI"):
        pytest.skip("MariaDB is not installed")
    folder = tmp_path_factory.mktemp("mariadb")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [
        "--no-defaults",
        f"--datadir={folder}/data",
        f"--user={getpass.getuser()}",
        "--innodb-log-file-size=4M",
    ]
    subprocess.run(["mariadb-install-db", *options, "--skip-test-db"], check=True, capture_output=True)
    (folder / "init.sql").write_text(
        "SET NAMES utf8mb4; CREATE DATABASE shop CHARACTER SET utf8mb4; USE shop;\n".replace("; ", ";\n")
        + SHOP.format(comment="COMMENT 'In cents.'")
        + ";\nCREATE FUNCTION wipe() RETURNS int BEGIN DELETE FROM orders; RETURN 1; END;"
        + "\nGRANT ALL ON shop.* TO clerk@'%' IDENTIFIED BY 'sample pass';"
        + "\nGRANT SELECT, FILE ON *.* TO chief@'%' IDENTIFIED BY 'sample pass';\n"
    )
    options += [
        "--bind-address=127.0.0.1",
        f"--port={port}",
        "--socket=socket",
        f"--init-file={folder}/init.sql",
    ]
    with subprocess.Popen([MARIADB, *options], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("ready for connections" in line for line in server.stderr)
            yield f"mysql://clerk:sample%20pass@127.0.0.1:{port}/shop"
        finally:
            server.kill()


@pytest.fixture
def sqlite_url(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as conn:
        conn.executescript(SHOP.format(comment="-- In cents.\n"))
    return f"sqlite:///{tmp_path}/shop.db"


@pytest.fixture(params=["mysql_url", "sqlite_url"])
def url(request, monkeypatch):
    monkeypatch.setenv("SHOP_URL", url := request.getfixturevalue(request.param))
    return url


def query_tool(**settings):
    [tool] = database_tools(
        Config.model_validate({"databases": {"shop": {"url_env": "SHOP_URL"} | settings}})
    )
    return tool


async def test_it_is_described_queried_and_saved_as_postgres_is(url, files, tmp_path):
    tool, desk = query_tool(), recording_desk(files)
    brief = await tool.brief(desk)
    for fact in (
        "In cents.",
        "PRIMARY KEY (id)",
        "REFERENCES customers(id)",
        "'EMEA' (2), '北京' (1)",
        "'150' (1)",
    ):
        assert fact in brief
    sql = "SELECT `group`, cents / 100.0 AS amount, day FROM orders JOIN customers ON id = customer;"
    assert "| EMEA | 1.5" in await tool.run({"sql": sql, "save_as": "sales"}, desk)
    [run_sql, *_] = table_tools(Environment(tmp_path))
    assert "| 4 | 2026-01-02 |" in await run_sql.run({"sql": "SELECT sum(amount), max(day) FROM sales"}, desk)
    assert "more were left out" in await tool.run({"sql": MANY.format("a.i")}, desk)


async def test_it_can_only_be_read_and_not_for_long(url, tmp_path):
    with pytest.raises(SetupError, match="can only be read"):
        query_tool(writable=True)
    # These go past the parser, to show that the database itself refuses.
    database = database_at("shop", "SHOP_URL")
    for sql in (
        "DELETE FROM orders",
        "SELECT 1; DELETE FROM orders",
        "SELECT wipe()",
        "CREATE TEMPORARY TABLE copy AS SELECT 1",
        "PRAGMA query_only = false",
        f"ATTACH '{tmp_path}/new.db' AS new",
        f"VACUUM INTO '{tmp_path}/new.db'",
        f"SELECT 1 INTO OUTFILE '{tmp_path}/new.db'",
    ):
        with pytest.raises(InvalidArguments):
            await database.select(sql, Rows())
    await database.select("SELECT count(*) FROM orders", rows := Rows())
    assert rows.first == [[2]]
    assert not (tmp_path / "new.db").exists()
    with pytest.raises(ToolError, match=r"limit of 0\.2 seconds"):
        await database.select(MANY.format("sum(a.i + b.i + c.i + d.i)"), Rows(), 0.2)


async def test_sqlite_reads_json_and_full_text_and_takes_no_misspelt_name_for_text(sqlite_url, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as conn:
        conn.executescript("CREATE VIRTUAL TABLE notes USING fts5(x); INSERT INTO notes VALUES ('so late')")
    database = Sqlite("shop", sqlite_url)
    await database.select("""SELECT "x", value FROM notes('late'), json_each('["a"]')""", rows := Rows())
    assert rows.first == [["so late", "a"]]
    with pytest.raises(InvalidArguments, match="no such column: cent"):
        await database.select('SELECT sum("cent") FROM orders', Rows())


async def test_mysql_gives_a_time_as_it_writes_it(mysql_url, monkeypatch):
    monkeypatch.setenv("SHOP_URL", mysql_url)
    await database_at("shop", "SHOP_URL").select("SELECT timediff('09:00', '10:00')", rows := Rows())
    assert rows.first == [["-01:00:00"]]


async def test_a_database_that_cannot_be_used_says_why(mysql_url, tmp_path, monkeypatch):
    for url, sql, cause in [
        (mysql_url.replace("clerk", "chief"), "SELECT 1", "superuser"),
        (mysql_url.replace("pass@", "wrong@"), "SELECT 1", "password or name was refused"),
        (mysql_url, "SELECT /*+ MAX_EXECUTION_TIME(0) */ 1", "hints"),
        (f"sqlite:///{tmp_path}/missing.db", "SELECT 1", "cannot be read: unable to open"),
    ]:
        monkeypatch.setenv("SHOP_URL", url)
        with pytest.raises(ToolError, match=cause):
            await database_at("shop", "SHOP_URL").select(sql, Rows())
