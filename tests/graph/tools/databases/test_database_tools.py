import asyncio
import re

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from graph.config.loading import load_config
from graph.config.schema import Config
from graph.environment import Environment
from graph.errors import InvalidArguments, OutcomeUnknown, PreviewOutdated, SetupError, ToolError
from graph.text.secrets import redact
from graph.thread.files import ThreadFiles
from graph.tools.databases import check_database, database_tools
from graph.tools.databases.postgresql import Postgresql
from graph.tools.databases.result_rows import Rows
from graph.tools.tables import table_tools
from graph.tools.tool import ToolContext
from tests.support.desk import recording_desk
from tests.support.postgres import new_database
from tests.support.waiting import eventually

SHOP = """
    DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO clerk;
    CREATE TABLE orders (id serial PRIMARY KEY, state text, total numeric);
    CREATE TABLE lines (order_id int REFERENCES orders ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED);
    INSERT INTO orders (state, total) VALUES ('open', 1.50), ('open', 2), ('100% paid', 3);
    INSERT INTO lines VALUES (1), (1), (2);
    GRANT ALL ON orders, lines, orders_id_seq TO clerk;
    CREATE TABLE salaries (amount int);
"""
APPROVERS = {"execute_sql": {"approvers": ["U1"]}}


def tools_for(approvals=APPROVERS, writable=True, **more):
    databases = {"shop": {"url_env": "SHOP_URL", "writable": writable}}
    config = Config.model_validate({"databases": databases, "approvals": approvals} | more)
    return {tool.name: tool for tool in database_tools(config)}


def desk(pins=None, channel="C1"):
    return ToolContext(ThreadFiles(None, f"T1:{channel}:1.0"), None, None, pins or {})


@pytest.fixture
def query(files):
    return lambda sql, **more: tools_for()["query_database"].run({"sql": sql} | more, recording_desk(files))


@pytest.fixture
def brief(files):
    return lambda **more: tools_for(**more)["query_database"].brief(recording_desk(files))


async def preview(sql):
    return await tools_for()["execute_sql"].preview({"sql": sql}, desk().files)


async def execute(sql, pins):
    return await tools_for()["execute_sql"].run({"sql": sql}, desk(pins))


@pytest.fixture(scope="module")
def owner_url(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as conn:
        conn.execute("CREATE ROLE clerk LOGIN; CREATE ROLE chief LOGIN SUPERUSER")
        conn.execute("CREATE ROLE deputy LOGIN IN ROLE chief")
        with new_database(postgres_url) as url:
            yield url
        conn.execute("DROP ROLE clerk, chief, deputy")


@pytest.fixture(autouse=True)
def owner(owner_url, monkeypatch):
    monkeypatch.setenv("SHOP_URL", make_conninfo(owner_url, user="clerk"))
    with psycopg.connect(owner_url, autocommit=True) as conn:
        conn.execute(SHOP)
        yield conn


def contents(owner):
    return [owner.execute(f"TABLE {name}").fetchall() for name in ("orders", "lines", "orders_id_seq")]


def add_trigger(owner, kind, body):
    owner.execute(f"CREATE FUNCTION act() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; END $$")
    owner.execute(f"CREATE {kind} FOR EACH ROW EXECUTE FUNCTION act()")


def test_execute_sql_needs_a_writable_database_and_named_approvers():
    assert database_tools(Config()) == []
    assert [(tool.private, tool.risky) for tool in tools_for().values()] == [(True, False), (True, True)]
    for tools in (tools_for(writable=False), tools_for({}), tools_for({"execute_sql": {"quorum": 2}})):
        assert list(tools) == ["query_database"]


async def test_execute_sql_is_off_in_channels_without_approvers():
    tool, arguments = (
        tools_for({}, channels={"C2": {"approvals": APPROVERS}})["execute_sql"],
        {"sql": "DELETE FROM lines"},
    )
    assert (await tool.preview(arguments, desk(channel="C2").files)).pins == {"rows": 3}
    with pytest.raises(ToolError, match="off in this channel"):
        await tool.run(arguments, desk({"rows": 3}))


async def test_with_several_databases_one_is_named_and_only_writable_ones_are_written(files):
    databases = {"shop": {"url_env": "SHOP_URL", "writable": True}, "copy": {"url_env": "SHOP_URL"}}
    tools = tools_for(databases=databases)
    assert "| 1 |" in await tools["query_database"].run(
        {"sql": "SELECT 1", "database": "copy"}, recording_desk(files)
    )
    for choice in ({}, {"database": "copy"}):
        with pytest.raises(InvalidArguments, match="database: Name one of: shop"):
            await tools["execute_sql"].run({"sql": "DELETE FROM lines"} | choice, desk({"rows": 3}))


@pytest.mark.parametrize(
    ("url", "problem"), [("", "is not set"), ("oracle://a:hunter2222@b", "is not a database's URL")]
)
def test_a_bad_url_is_a_setup_error(monkeypatch, url, problem):
    monkeypatch.setenv("SHOP_URL", url)
    with pytest.raises(SetupError, match=f"^SHOP_URL {problem}"):
        tools_for()


async def test_an_unreachable_database_is_explained_without_its_address_or_password(
    monkeypatch, tmp_path, brief
):
    monkeypatch.setenv("SHOP_URL", f"postgresql://clerk:sample-password@/shop?host={tmp_path}")
    brief = await brief()
    assert "The database shop cannot be reached" in brief
    assert str(tmp_path) not in brief
    assert redact("sample-password") == "[hidden]"


@pytest.mark.parametrize("role", ["chief", "deputy"])
async def test_a_superuser_is_refused(monkeypatch, owner_url, role, query):
    monkeypatch.setenv("SHOP_URL", make_conninfo(owner_url, user=role))
    for attempt in (query("SELECT 1"), execute("DELETE FROM lines", {"rows": 3})):
        with pytest.raises(ToolError, match="superuser"):
            await attempt


async def test_the_agent_is_told_what_the_tables_that_its_role_may_read_mean(owner, brief):
    owner.execute("""
        CREATE TYPE stage AS ENUM ('won', 'void'); COMMENT ON TYPE stage IS 'Void is no sale.';
        ALTER TABLE orders ADD stage stage DEFAULT 'won', ADD api_token text DEFAULT 'sample';
        COMMENT ON COLUMN orders.total IS 'In cents.'; COMMENT ON TABLE orders IS 'One for each basket.';
        INSERT INTO orders (state) SELECT 'open' FROM generate_series(1, 2000);
        INSERT INTO orders (state) VALUES ('OPEN');
    """)
    assert (await brief()).splitlines() == [
        "Database shop (PostgreSQL).",
        "orders(id integer, state text, total numeric, stage stage enum('won', 'void'), api_token text,"
        " PRIMARY KEY (id)) -- One for each basket.",
        "  total: In cents.",
        "  stage: Void is no sale. Values: 'won' (2,004)",
        "  state: Values: 'open' (2,002), '100% paid' (1), 'OPEN' (1)",
        "lines(order_id integer, FOREIGN KEY (order_id) REFERENCES orders(id) ON DELETE CASCADE"
        " DEFERRABLE INITIALLY DEFERRED)",
    ]


async def test_300_tables_fit_the_budget_and_one_left_out_is_described_with_its_result(owner, files):
    columns = ", ".join(f"amount_{number} integer" for number in range(12))
    owner.execute(
        "".join(
            f"CREATE TABLE t{n} ({columns}); COMMENT ON COLUMN t{n}.amount_0 IS 'cents';" for n in range(300)
        )
        + "GRANT SELECT ON ALL TABLES IN SCHEMA public TO clerk"
    )
    tool, desk = tools_for()["query_database"], recording_desk(files)
    brief = await tool.brief(desk)
    assert len(brief) < 23_000
    assert all(re.search(rf"\bt{n}\b", brief) for n in range(300))
    assert "t99(" not in brief
    assert "amount_0: cents" in await tool.run({"sql": "SELECT sum(amount_0) FROM t99"}, desk)
    assert "cents" not in await tool.run({"sql": "SELECT sum(amount_0) FROM t0"}, desk)


async def test_definitions_reach_the_agent_and_their_queries_are_recognised_and_checked(tmp_path, files):
    sql = "SELECT sum(total) FROM orders"
    (tmp_path / "shop.md").write_text(f"Revenue is gross.\n\n```sql\n{sql};\n```\n")
    (tmp_path / "tower.toml").write_text('[databases.shop]\nurl_env = "SHOP_URL"\ndefinitions = "shop.md"')
    config, desk = load_config(tmp_path / "tower.toml"), recording_desk(files)
    [tool] = database_tools(config)
    assert "Revenue is gross." in await tool.brief(desk)
    assert "verified" in await tool.run({"sql": sql}, desk)
    assert "verified" not in await tool.run({"sql": f"{sql} WHERE id = 1"}, desk)
    assert f"{sql} WHERE id = 1\n```\n| sum |\n|---|\n| 1.50 |" in await tool.brief(desk)
    await check_database("shop", config.databases["shop"])
    (tmp_path / "shop.md").write_text("```sql\nSELECT gone FROM orders\n```")
    with pytest.raises(SetupError, match=r"Correct query 1 in .*shop.md.*gone"):
        await check_database("shop", config.databases["shop"])
    (tmp_path / "shop.md").unlink()
    with pytest.raises(SetupError, match=r"Cannot read .*shop.md"):
        database_tools(config)


async def test_a_saved_result_is_a_whole_and_exact_table_of_the_thread(files, query, tmp_path):
    [run_sql, *_], desk = table_tools(Environment(tmp_path)), recording_desk(files)
    await files.add("targets.csv", b"n,target\n3000,7\n")
    sql = """SELECT n, 'Total' AS label, '007' AS code, '' AS empty, NULL::text AS absent,
        1.10::numeric(20, 2) AS fee, E'a,"b"\\r\\n' AS odd, DATE '2026-01-02' AS day,
        now() AS at, n > 1 AS is_more, n FROM generate_series(1, 3000) n"""
    assert "Saved all 3,000 rows" in await query(sql, save_as="Big result")
    result = await run_sql.run(
        {"sql": 'SELECT * EXCLUDE ("at") FROM big_result JOIN targets USING (n)'}, desk
    )
    assert result.endswith('| 3000 | Total | 007 |  | NULL | 1.10 | a,"b" | 2026-01-02 | true | 3000 | 7 |')
    brief = await run_sql.brief(desk)
    assert '"fee" DECIMAL(20,2), "odd" VARCHAR, "day" DATE, "at" TIMESTAMP,' in brief
    assert "generate_series" not in brief
    assert (desk.told, desk.uploaded) == ({}, [])

    await query("SELECT * FROM (VALUES (NULL), (5), (NULL)) t (n)", save_as="big_result")
    assert "| 3 | 5 |" in await run_sql.run({"sql": "SELECT count(*), sum(n) FROM big_result"}, desk)
    with pytest.raises(InvalidArguments, match=r"already has targets\.csv"):
        await query("SELECT 1", save_as="targets")
    with pytest.raises(ToolError, match="Nothing was saved"):
        await query("SELECT repeat('x', 200000)", save_as="big_result")
    assert await files.read(await files.named("big_result.csv")) == b'"n"\n\n"5"\n\n'


async def test_a_saved_result_may_hold_nan_and_arrays_of_numbers(query, files, tmp_path):
    sql = """SELECT fee::numeric(8, 2) AS fee, 1.10::numeric(8, 2) AS tax, fee AS label,
        ARRAY[1.5]::numeric(8, 2)[] AS parts FROM (VALUES ('2.50'), ('NaN'), (NULL)) t (fee)"""
    await query(sql, save_as="fees")
    [run_sql, *_], desk = table_tools(Environment(tmp_path)), recording_desk(files)
    assert '"fee" DOUBLE, "tax" DECIMAL(8,2), "label" VARCHAR, "parts" VARCHAR' in await run_sql.brief(desk)
    assert (await run_sql.run({"sql": "FROM fees"}, desk)).splitlines()[2:] == [
        "| 2.5 | 1.10 | 2.50 | {1.50} |",
        "| nan | 1.10 | NaN | {1.50} |",
        "| NULL | 1.10 | NULL | {1.50} |",
    ]


async def test_a_saved_month_stays_that_month_in_any_time_zone(query, files, tmp_path, monkeypatch):
    monkeypatch.setenv("PGTZ", "<+09>-9")
    await query("SELECT date_trunc('month', timestamptz '2026-06-15') AS start", save_as="months")
    [run_sql, *_] = table_tools(Environment(tmp_path))
    assert "| 6 |" in await run_sql.run({"sql": "SELECT month(start) FROM months"}, recording_desk(files))


async def test_a_query_gives_a_bounded_table_in_its_own_order(query):
    result = await query("SELECT id, id, total FROM orders WHERE state LIKE '%o%' ORDER BY 1 DESC; -- newest")
    assert result == "| id | id | total |\n|---|---|---|\n| 2 | 2 | 2 |\n| 1 | 1 | 1.50 |"
    assert "more were left out" in await query("SELECT generate_series(1, 1000000000), random()")
    assert len(await query("SELECT repeat('x', 5000000), 'infinity'::date")) < 1_200


@pytest.mark.parametrize(
    ("sql", "problem"),
    [
        ("DELETE FROM lines", "Only a SELECT"),
        ("WITH gone AS (DELETE FROM lines RETURNING 1) SELECT * FROM gone", "Only a SELECT"),
        ("SELECT * INTO copied FROM orders", "Only a SELECT"),
        ("SELECT * FROM orders FOR UPDATE", "Only a SELECT"),
        ("COMMIT; DELETE FROM lines", "exactly one"),
        ("SELECT (1", "could not be parsed"),
        ("SELECT 'a", "could not be parsed"),
        ("SELECT nextval('orders_id_seq')", "read-only"),
        ("SELECT wipe()", "read-only"),
        ("SELECT pg_catalog.PG_TERMINATE_BACKEND (pg_backend_pid())", "pg_terminate_backend is not allowed"),
        ("SELECT set_config('statement_timeout', '0', false)", "set_config is not allowed"),
        ("SELECT query_to_xml('SELECT 1', true, true, '')", "query_to_xml is not allowed"),
        ("SELECT pg_advisory_lock(1)", "not allowed"),
        ("SELECT * FROM salaries", "permission denied"),
        ("SELECT totl FROM orders", "Perhaps you meant"),
    ],
)
async def test_a_query_can_only_read(owner, query, sql, problem):
    owner.execute("CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM lines'")
    before = contents(owner)
    with pytest.raises(InvalidArguments, match=problem):
        await query(sql)
    assert contents(owner) == before


async def test_a_slow_query_is_stopped(owner_url):
    with pytest.raises(ToolError, match=r"limit of 0\.3 seconds"):
        await Postgresql("shop", make_conninfo(owner_url, user="clerk")).select(
            "SELECT pg_sleep(60)", Rows(), 0.3
        )


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("UPDATE orders SET total = 0 WHERE state = 'open';", 2),
        (
            "update public.orders as o set state = (total is distinct from 1)::text"
            " where o.state like '100%' -- why",
            1,
        ),
        ("UPDATE orders SET state = total IS DISTINCT FROM 1", 3),
        (
            "UPDATE orders o SET total = (SELECT 1 FROM lines WHERE false)"
            " FROM lines l WHERE l.order_id = o.id",
            2,
        ),
        (
            "WITH old AS (SELECT 1 AS id)"
            " DELETE FROM orders USING old JOIN orders b USING (id) WHERE orders.id = b.id",
            1,
        ),
        ("DELETE FROM ONLY orders WHERE state = '北京; where'", 0),
        ("INSERT INTO orders VALUES (DEFAULT, 'a', 1), (DEFAULT, 'b', 2)", 2),
        ("INSERT INTO orders DEFAULT VALUES", 1),
        ("INSERT INTO lines (order_id) SELECT id FROM orders WHERE id > 1", 2),
        ("INSERT INTO lines (SELECT 1) UNION ALL (SELECT 2)", 2),
        ("INSERT INTO orders (id) SELECT 3 UNION SELECT 9 ON CONFLICT (id) DO UPDATE SET total = 9", 2),
    ],
)
async def test_a_write_is_counted_without_writing_and_then_touches_as_many(owner, sql, rows):
    before = contents(owner)
    shown = await preview(sql)
    assert f" {rows} row" in shown.facts[0]
    assert contents(owner) == before
    assert f" {rows} row" in await execute(sql, shown.pins)
    assert (contents(owner) != before) == bool(rows)


async def test_the_card_says_what_the_count_leaves_out(owner):
    owner.execute("""
        ALTER TABLE lines ADD id serial UNIQUE;
        CREATE TABLE picks (line int UNIQUE REFERENCES lines (id) ON DELETE CASCADE);
        CREATE TABLE notes (pick int REFERENCES picks (line) ON DELETE SET NULL);
        INSERT INTO orders DEFAULT VALUES;
    """)
    add_trigger(owner, "TRIGGER noisy BEFORE DELETE ON orders", "RAISE 'a preview must not fire this'")
    assert (await preview("DELETE FROM orders")).facts == (
        "Would delete 4 rows in orders, in the database shop.",
        "It has no WHERE clause, so that is every row.",
        "Foreign keys may also delete rows in lines, picks. Those are not counted.",
        "Foreign keys may also change rows in notes. Those are not counted.",
        "There are triggers on orders. What they change is not counted.",
        "Some of the rows now:",
        "• id: 1, state: open, total: 1.50",
        "• id: 2, state: open, total: 2",
        "• id: 3, state: 100% paid, total: 3",
    )


@pytest.mark.parametrize(
    ("sql", "problem"),
    [
        ("DROP TABLE lines", "Only INSERT"),
        ("TRUNCATE lines", "Only INSERT"),
        ("DELETE FROM lines; DELETE FROM orders", "exactly one"),
        ("WITH gone AS (DELETE FROM lines) DELETE FROM orders WHERE false", "another that writes"),
        ("DELETE FROM lines RETURNING *", "RETURNING"),
        ("INSERT INTO orders (id) VALUES (1) ON CONFLICT DO NOTHING", "cannot be counted"),
        ("UPDATE orders SET totl = 1", "totl"),
        ("DELETE FROM salaries", "permission denied"),
    ],
)
async def test_a_bad_write_is_refused_before_anybody_is_asked(sql, problem):
    with pytest.raises(InvalidArguments, match=f"^sql: .*{problem}"):
        await preview(sql)


async def test_a_changed_count_rolls_back_and_asks_again(owner):
    sql = "DELETE FROM orders WHERE state = 'open'"
    shown = await preview(sql)
    owner.execute("INSERT INTO orders (state) VALUES ('open')")
    before = contents(owner)
    for pins in (shown.pins, {}):
        with pytest.raises(PreviewOutdated):
            await execute(sql, pins)
    assert contents(owner) == before


async def test_a_count_that_can_never_match_is_not_asked_about_forever(owner):
    add_trigger(owner, "TRIGGER veto BEFORE DELETE ON lines", "RETURN NULL")
    with pytest.raises(ToolError, match="uncountable") as failure:
        await execute("DELETE FROM lines", {"rows": 3})
    assert not isinstance(failure.value, PreviewOutdated)


async def test_a_refused_commit_is_a_plain_failure():
    with pytest.raises(InvalidArguments, match="foreign key"):
        await execute("INSERT INTO lines VALUES (99)", {"rows": 1})


@pytest.mark.parametrize(("timing", "is_unknown"), [("DEFERRED", True), ("IMMEDIATE", False)])
async def test_a_lost_connection_leaves_the_outcome_unknown_only_at_commit(owner, timing, is_unknown):
    kind = f"CONSTRAINT TRIGGER slow AFTER DELETE ON lines DEFERRABLE INITIALLY {timing}"
    add_trigger(owner, kind, "PERFORM pg_sleep(60); RETURN NULL")
    running = asyncio.create_task(execute("DELETE FROM lines", {"rows": 3}))
    asleep = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
    owner.execute(
        "SELECT pg_terminate_backend(%s)", await eventually(lambda: owner.execute(asleep).fetchone())
    )
    with pytest.raises(ToolError) as failure:
        await running
    assert isinstance(failure.value, OutcomeUnknown) == is_unknown
