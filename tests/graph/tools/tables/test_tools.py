import asyncio
import csv
import io
import re
import statistics
from collections import defaultdict
from datetime import date

import pytest
import wolfxl
from python_calamine import CalamineWorkbook

from graph.errors import InvalidArguments, ToolError
from graph.thread.files import erase_files
from graph.tools.files.cache import cached_threads, erase_cached
from graph.tools.tables.analysis_tools import TableTools
from graph.tools.workers.isolation import Caps, run_isolated, stop_idle_workers
from tests.support.shared import DATA, needs_shared_data

SALES = b"region,amount\nNorth,0.1\nNorth,0.2\nSouth,5\n"


async def test_a_query_needs_no_files(thread):
    assert await thread.sql("SELECT 1 AS one; -- done") == "| one |\n|---|\n| 1 |"
    assert (await thread.brief()).startswith("This thread has no tables.")


async def test_a_follow_up_is_told_the_latest_queries_and_what_they_returned(thread):
    for number in [*range(10), 5]:
        await thread.sql(f"SELECT {number} * 11 AS n")
    brief = await thread.brief()
    assert re.findall(r"SELECT (\d)", brief) == list("23467895")
    assert brief.endswith("SELECT 5 * 11 AS n\n```\n| n |\n|---|\n| 55 |")
    assert "SELECT" not in await (await thread.neighbour()).brief()


async def test_the_agent_is_told_columns_types_counts_and_samples(thread):
    await thread.files.add("Q3 SalesReport.CSV", SALES)
    await thread.files.add("notes.pdf", b"%PDF-")
    brief = await thread.brief()
    assert 'Table "q3_sales_report" (from Q3 SalesReport.CSV), rows: 3' in brief
    assert '"region" VARCHAR, "amount" DOUBLE' in brief
    assert "| North | 0.1 |" in brief
    assert "notes.pdf" in brief
    assert thread.told == {}
    totals = await thread.rows("SELECT region, sum(amount) FROM q3_sales_report GROUP BY 1 ORDER BY 1")
    assert totals == [["North", "0.3"], ["South", "5"]]


async def test_the_agent_is_told_the_values_of_small_columns_and_which_are_keys(thread):
    rows = [f"{n},{n // 2},{'emea' if n == 1_500 else 'EMEA'},note {n}" for n in range(2_000)]
    await thread.files.add("sales.csv", "\n".join(["id,order_id,region,note", *rows]).encode())
    assert (await thread.brief()).splitlines()[-3:] == [
        '"id": unique',
        '"order_id": not unique: 1,000 different values',
        "\"region\": 'EMEA' (1,999), 'emea' (1)",
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"id,day\na,45672\n", ["2025-01-15 00:00:00"]),
        (b'id,cost\na,"$1,200"\nb,$3.5\nc,about 4\n', ["1200", "3.5", "NULL"]),
        (b'id,pay\na,"21,000"\nb,"9,500"\nc,"22,000-26,000"\n', ["21000", "9500", "NULL"]),
        (b"id,due\na,02/01/2026\n", ["2026-01-02"]),
    ],
)
async def test_the_sql_that_the_agent_is_advised_to_use_works(thread, content, expected):
    await thread.files.add("odd.csv", content)
    advice = re.search(r" use (.*END|.*\))", await thread.brief())[1]
    assert await thread.rows(f"SELECT {advice} FROM odd") == [[value] for value in expected]


async def test_tables_are_named_after_files_and_never_collide(thread):
    for name in ("销售 数据.csv", "sales.csv", "sales.tsv", "!!!.csv", "2026.csv"):
        await thread.files.add(name, SALES)
    await thread.files.add("shop.json", b'{"Open orders": [{"a": 1}], "staff": [{"b": 2}]}')
    names = {name for [name] in await thread.rows("SHOW TABLES")}
    assert names == {"销售_数据", "sales", "sales_2", "data", "2026", "shop_open_orders", "shop_staff"}
    assert await thread.rows("SELECT '北京', count(*) FROM 销售_数据;") == [["北京", "3"]]


async def test_assumptions_and_bad_files_reach_the_thread_and_the_agent(thread):
    await thread.files.add("days.csv", b"day\n02/01/2026\n")
    await thread.files.add("broken.xlsx", b"PK\x03\x04")
    await thread.files.add("all.rar", b"PK\x03\x04")
    result = await thread.sql("FROM days")
    for text in (result, await thread.brief(), " ".join(thread.told.values())):
        assert "assumed to be month first" in text
        assert "broken.xlsx cannot be read: it is corrupt" in text
        assert "all.rar cannot be read: .rar is not supported" in text
    with pytest.raises(ToolError, match=r'(?s)Tables: "days".*broken.xlsx cannot be read'):
        await thread.sql("FROM broken")


async def test_a_file_is_parsed_once_and_again_if_the_cache_is_lost(thread, cache_dir):
    await thread.files.add("sales.csv", SALES)
    await asyncio.gather(thread.brief(), thread.sql("FROM sales"))
    [parsed] = cache_dir.glob("threads/*/*/*.parquet")
    written = parsed.stat().st_mtime_ns
    await thread.sql("FROM sales")
    assert parsed.stat().st_mtime_ns == written
    assert cached_threads(cache_dir) == [thread.files.thread_id]
    erase_cached(cache_dir, thread.files.thread_id)
    assert cached_threads(cache_dir) == []
    assert await thread.rows("SELECT count(*) FROM sales") == [["3"]]


async def test_a_deleted_file_is_gone_at_the_next_query(thread, cache_dir, pool):
    await thread.files.add("sales.csv", SALES, source="F1")
    await thread.sql("FROM sales")
    async with pool.connection() as conn:
        await erase_files(conn, "T0001", ["F1"])
    with pytest.raises(ToolError, match="no tables"):
        await thread.sql("FROM sales")
    assert "North" not in await thread.brief()
    assert [path for path in cache_dir.rglob("*") if path.is_file()] == []


async def test_threads_that_share_a_worker_see_only_their_own_tables(thread, cache_dir):
    other = await thread.neighbour()
    await thread.files.add("sales.csv", SALES)
    await thread.sql("FROM sales")
    assert await other.rows("SHOW ALL TABLES") == []
    [parsed] = cache_dir.glob("threads/*/*/*.parquet")
    with pytest.raises(ToolError, match="cannot reach files"):
        await other.sql(f"FROM '{parsed}'")
    await other.files.add("sales.csv", SALES.replace(b"5", b"7"))
    assert await other.rows("SELECT max(amount) FROM sales") == [["7"]]
    erase_cached(cache_dir, other.files.thread_id)


async def test_only_queries_run_and_they_reach_no_files(thread, tmp_path):
    await thread.files.add("sales.csv", SALES)
    (private := tmp_path / "private.csv").write_text("word\nswordfish\n")
    for sql, refusal in {
        "DROP VIEW sales": "Only queries",
        "SELECT 1; SELECT 2": "exactly one",
        "-- nothing": "exactly one",
        "SET enable_external_access = true": "Only queries",
        f"ATTACH '{tmp_path}/new.db'": "Only queries",
        f"COPY sales TO '{tmp_path}/out.csv'": "Only queries",
        f"WITH done AS (COPY sales TO '{tmp_path}/out.csv') SELECT 1": "top level|cannot reach files",
        f"FROM '{private}'": "cannot reach files",
        f"SELECT 'é北' FROM \"READ_TEXT\" /* */ ('{private}')": r"read_text\(\) is not allowed",
        "FROM query('SELECT 1')": "not allowed",
        "SELECT current_setting('allowed_directories')": "not allowed",
        "SELECT amont FROM sales": "amount",
    }.items():
        with pytest.raises(ToolError, match=refusal):
            await thread.sql(sql)
    assert list(tmp_path.iterdir()) == [private]
    assert await thread.rows("PIVOT sales ON region USING count(amount)") == [["2", "1"]]


async def test_results_are_bounded_and_stay_a_table(thread):
    assert "Only the first 200 rows are shown" in await thread.sql("FROM range(10_000_000_000)")
    wide = await thread.sql("SELECT repeat('x', 1_000_000) FROM range(100)")
    assert len(wide) < 13_000
    assert "more were left out" in wide
    odd = await thread.rows("SELECT 'a|b' || chr(10) || 'c', NULL, INTERVAL 1 MONTH, 123456789012.34::DOUBLE")
    assert odd == [["a\\|b<br>c", "NULL", "1 month", "123456789012.34"]]


async def test_a_runaway_query_is_stopped_and_leaves_no_data_behind(thread, cache_dir):
    await thread.files.add("sales.csv", SALES)
    await thread.brief()
    [run_sql, *_] = TableTools(cache_dir, Caps(seconds=0.5)).all()
    with pytest.raises(ToolError, match=r"limit of 0\.5 seconds"):
        await run_sql.run(
            {"sql": "SELECT sum(hash(range) * amount) FROM sales, range(1e13::BIGINT)"}, thread.desk
        )
    assert list(cache_dir.glob("scratch/*/*")) == []


async def test_workers_load_neither_the_postgres_driver_nor_langchain(thread):
    stop_idle_workers()
    await thread.files.add("sales.csv", SALES)
    await thread.sql("FROM sales")
    loaded = await run_isolated(eval, "set(__import__('sys').modules)", {}, what="The call")
    assert loaded & {"duckdb", "psycopg", "langchain_core"} == {"duckdb"}


FORMULAS = ["=1+1", "+1", "-1+A1", "@SUM(A1)", " =1", "{=1}", "<r></r>"]
EXPORTED = f"""SELECT unnest({FORMULAS}) AS "=text", -2.5 AS n, DATE '2026-01-02' AS day, '007' AS id,
    9007199254740993 AS big"""


async def test_text_in_a_csv_export_never_becomes_a_formula(thread):
    result = await thread.call("export_table", sql=EXPORTED)
    assert result.startswith("Uploaded export.csv to the thread. Rows: 7.")
    content = await thread.files.read(thread.uploads[0])
    header, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig")))
    assert header[0] == "'=text"
    assert [row[0] for row in rows] == ["'" + text for text in FORMULAS[:5]] + FORMULAS[5:]
    assert rows[0][1:] == ["-2.5", "2026-01-02", "007", "9007199254740993"]


async def test_an_xlsx_export_keeps_text_and_types_and_is_the_same_when_repeated(thread):
    for _ in range(2):
        await thread.call("export_table", sql=EXPORTED, filename="out.xlsx")
    assert thread.uploads[0] == thread.uploads[1]
    book = CalamineWorkbook.from_filelike(io.BytesIO(await thread.files.read(thread.uploads[0])))
    rows = book.get_sheet_by_index(0).to_python()
    assert [row[0] for row in rows] == ["=text", *FORMULAS]
    assert rows[1][1:] == [-2.5, date(2026, 1, 2), "007", "9007199254740993"]


async def test_a_workbook_has_number_formats_and_a_sheet_for_each_query(thread):
    sql = """SELECT TIMESTAMP '2026-01-01' + to_months(range::INT) AS month, 58157.39 AS sales,
        1200 AS orders, 0.1722028498481876 AS margin, 10234 AS customer_id, 5.5 AS fee FROM range(2)"""
    sheets = [{"name": "By month", "sql": sql}, {"name": "Q1/Q2", "sql": "SELECT 1 AS n"}]
    result = await thread.call("export_table", sheets=sheets, filename="out.xlsx", formats={"fee": "$0.00"})
    assert result.endswith("Rows: 2 in By month, 1 in Q1-Q2.")
    book = wolfxl.load_workbook(await thread.files.read(thread.uploads[0]))
    shown = ["mmm yyyy", "#,##0.00", "#,##0", "0.0%", "0", "$0.00"]
    assert [cell.number_format for cell in book["By month"][2]] == shown
    assert book["By month"]["D2"].value == pytest.approx(0.1722028498481876)


async def test_an_export_that_cannot_be_made_uploads_nothing(thread):
    with pytest.raises(InvalidArguments, match="filename"):
        await thread.call("export_table", sql="SELECT 1", filename="out.pdf")
    with pytest.raises(ToolError, match="1,048,575 rows"):
        await thread.call("export_table", sql="FROM range(1_048_576)", filename="out.xlsx")
    assert thread.uploads == []


async def test_a_chart_is_uploaded(thread):
    await thread.files.add("sales.csv", SALES)
    sql = "SELECT region, sum(amount) AS total FROM sales GROUP BY 1 ORDER BY 1"
    result = await thread.call("make_chart", sql=sql, title="Sales by region")
    assert result.startswith("Uploaded sales_by_region.png to the thread. It shows Total by Region, in 2")
    assert result.endswith("| North | 0.3 |\n| South | 5 |")
    assert (await thread.files.read(thread.uploads[0])).startswith(b"\x89PNG")


@needs_shared_data
@pytest.mark.parametrize(
    ("name", "group", "key", "measure"),
    [
        ("seattle-weather", "year(date)", lambda row: row["date"][:4], "precipitation"),
        ("us-employment", "year(month)", lambda row: row["month"][:4], "nonfarm_change"),
        ("gapminder-health-income", "region", lambda row: row["region"], "health"),
    ],
)
async def test_answers_on_public_tables_match_plain_python(thread, name, group, key, measure):
    content = (DATA / "vega-tables" / f"{name}.csv").read_bytes()
    groups = defaultdict(list)
    for row in csv.DictReader(io.StringIO(content.decode())):
        groups[key(row)].append(float(row[measure]))
    await thread.files.add(f"{name}.csv", content)
    rows = await thread.rows(
        f"SELECT {group}, count(*), sum({measure}), median({measure})"
        f" FROM {name.replace('-', '_')} GROUP BY 1"
    )
    assert {label: list(map(float, figures)) for label, *figures in rows} == {
        label: pytest.approx([len(values), sum(values), statistics.median(values)], rel=1e-10)
        for label, values in groups.items()
    }
    assert thread.told == {}
