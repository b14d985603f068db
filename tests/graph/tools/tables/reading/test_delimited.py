import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graph.tools.tables.engine import open_session
from graph.tools.tables.reading.large import LARGE_BYTES, convert_large
from tests.support.shared import DATA, needs_shared_data

CLEAN = "region,qty,price\nNorth,3,1.5\nSouth,4,2.25\n"
ROWS = [("North", 3, 1.5), ("South", 4, 2.25)]


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (CLEAN, ""),
        (CLEAN.replace("\n", "\r\n"), ""),
        (CLEAN.replace("\n", "\r"), ""),
        (CLEAN.replace(",", "\t"), ""),
        (CLEAN.replace(",", " | "), ""),
        (CLEAN.replace(",", ";").replace(".", ","), ""),
        ("sep=;\n" + CLEAN.replace(",", ";"), ""),
        (CLEAN.replace("\n", ",,\n"), ""),
        ("\n" + CLEAN.replace("\n", "\n,,\n\n"), ""),
        ("".join(f",{line}\n" for line in CLEAN.splitlines()), ""),
        ("Sales report,,\n" + CLEAN, "above the header: row 1 (“Sales report”)"),
        ("Sales, by region\nMade:,2026-01-01\n\n" + CLEAN, "above the header: rows 1, 2"),
        ("# exported, by hand, today, ok\n" + CLEAN, "above the header"),
        (CLEAN + "Total,7,3.75\n", "totals, so that sums do not count them twice: row 4"),
        (CLEAN + "Total,7,3.75\nAverage,3.5,1.875\n", "rows 4, 5"),
        (CLEAN + "合计,7,\n", "totals"),
        (CLEAN + ",7,3.75\n", "totals"),
        (CLEAN + "Total sales,7,3.75\n\nSource: the till\n", "notes under the table: row 6"),
        (CLEAN.replace("South", "Subtotal,3,1.5\nSouth") + "Subtotal,4,2.25\nTotal,7,3.75\n", "rows 3, 5, 6"),
        (CLEAN.replace("South", "region,qty,price\nSouth"), "a repeat of the header: row 3"),
        (CLEAN.replace("North", "---,---,---\nNorth"), "a ruled line"),
        (f"```csv\n{CLEAN}```\n", "a ruled line"),
        (CLEAN.replace("North", ",pcs,EUR\nNorth"), "units: row 2"),
    ],
)
def test_a_messy_file_gives_the_clean_table_and_says_what_was_set_aside(read, content, told):
    table = read(content)
    assert table.columns == {"region": "VARCHAR", "qty": "BIGINT", "price": "DOUBLE"}
    assert table.rows == ROWS
    assert told in table.told if told else not table.told


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1250"])
@pytest.mark.parametrize("first", ["BMI", "MZ", "ID3", "GIFT"])
def test_text_is_read_whatever_it_begins_with_and_a_guessed_encoding_is_named(read, encoding, first):
    table = read(f"{first},qty\nŁódź,1\nGdańsk,2\nBiałystok,3\n".encode(encoding))
    assert (list(table.columns), table.column(0)) == ([first, "qty"], ["Łódź", "Gdańsk", "Białystok"])
    assert ("assumed to be windows-1250" in table.told) == (encoding == "cp1250")


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("region,2024,2025\nNorth,1,2\n", ["region", "2024", "2025"]),
        ("Report\nregion,2024,2025\nNorth,1999,2001\n", ["region", "2024", "2025"]),
        ("region,2026-01-01,2026-02-01\nNorth,1,2\n", ["region", "2026-01-01", "2026-02-01"]),
        ("a,A,,a_2\nx,1,2,3\n", ["a", "A_3", "column_3", "a_2"]),
        (",value\nx,1\n", ["column_1", "value"]),
        ("a,,c\nx,y,z\n", ["a", "column_2", "c"]),
        (
            ",2024,,2025,\nregion,H1,H2,H1,H2\nx,1,2,3,4\n",
            ["region", "2024 H1", "2024 H2", "2025 H1", "2025 H2"],
        ),
        ('"a""; DROP",b\'@\n1,2\n', ['a"; DROP', "b'@"]),
        ("North,1,2.5\n", ["column_1", "column_2", "column_3"]),
        ("Staff list\nname,city\nSample,Oslo\n", ["name", "city"]),
    ],
)
def test_headers(read, content, columns):
    table = read(content)
    assert (list(table.columns), len(table.rows)) == (columns, 1)


@pytest.mark.parametrize(
    ("content", "rows", "told"),
    [
        ("a,b\n#1,2\n#2,3\n", [("#1", 2), ("#2", 3)], ""),
        ("a,b\nx,1\ny,2,more\n", [("x", 1, None), ("y", 2, "more")], "in the wrong column: row 3"),
        ("a,b\nx,1,more\ny,2\n", [("x", 1, "more"), ("y", 2, None)], "in the wrong column: row 2"),
        ("a,b\nx,y\nu,v,more\np,q\n", [("x", "y", None), ("u", "v", "more"), ("p", "q", None)], "row 3"),
        ("a,b\nx\ny,2\n", [("x", None), ("y", 2)], "left empty: row 2"),
        ('a,b\n"x,1\ny,2\n', [('"x', 1), ("y", 2)], "check the values: row 2"),
        ('a,b\n"say \\"hi\\", ok",1\n', [('say "hi", ok', 1)], "Quotation marks"),
        ("amount\n1,50\n2,75\n", [(1.5,), (2.75,)], ""),
        ("1,50;2,75\n3,10;4\n", [(1.5, 2.75), (3.1, 4)], "no header"),
        ("note\nhello\nwell, then\nbye\n", [("hello",), ("well, then",), ("bye",)], ""),
        (
            "firm,sales\nShell,5\nBP,4\nTotal,7\n",
            [("Shell", 5), ("BP", 4), ("Total", 7)],
            "would count twice: row 4",
        ),
        ("item,sales\nSoap,5\nGel,4\nTotal Care,7\n", [("Soap", 5), ("Gel", 4), ("Total Care", 7)], ""),
        ("year,sales\n2024,5\n2025,7\n,12\n", [(2024, 5), (2025, 7)], "totals"),
        ("Year,Starts\n2001,10\n2002,7\n2003,3\nCareer,20\n", [(2001, 10), (2002, 7), (2003, 3)], "row 5"),
        ("a,b\nx,10\ny,7\nz,3\nAll,20\n", [("x", 10), ("y", 7), ("z", 3), ("All", 20)], "twice: row 5"),
        ("a,b\nAll,20\nx,10\ny,7\nz,3\n", [("All", 20), ("x", 10), ("y", 7), ("z", 3)], "twice: row 2"),
        ("n,a,b\n1,x,5\n2,y,3\nT3,z,8\n", [("1", "x", 5), ("2", "y", 3), ("T3", "z", 8)], "Kept"),
        ("a,b,,c,d\nx,1,,2,p\ny,3,,,\n", [("x", 1, 2, "p"), ("y", 3, None, None)], ""),
        ("a,b\nx,10\ny,20\nz,30\n", [("x", 10), ("y", 20), ("z", 30)], ""),
        ("a,b\nx,1\ny,2\nGrand total,4\n", [("x", 1), ("y", 2)], "do not add up to the total: row 4"),
        ("a,b\n", [], ""),
    ],
)
def test_no_record_is_lost(read, content, rows, told):
    table = read(content)
    assert table.rows == rows
    assert told in table.told if told else not table.told


@pytest.mark.parametrize(
    ("before", "middle", "after", "extra", "told"),
    [
        ("", "", "", [], ""),
        ("Report\n\n", "", "", [], "above the header"),
        ("", "x,1,2.5\n", "", [("x", 1, 2.5)], ""),
        ("", '"x\ny",N/A,"1,200.5"\n', "", [("x\ny", None, 1200.5)], ""),
        ("", ",,\nregion,qty,price\n", "", [], "a repeat of the header"),
        ("", "", "Grand total,1,1\n", [], "totals"),
        ("", "", "Total,15726,10484\n\nSource: the till\n", [], "count them twice: row 5244"),
        ("", "x,1\n", "", [("x", 1, None)], "Fewer than 3 fields"),
        ("", '"x,1,2\n', "", [('"x', 1, 2)], "Quotation marks"),
        ("", "x,1,2,more\n", "", [("x", 1, 2)], "More than 3 fields"),
    ],
)
def test_a_large_file_is_read_as_a_small_one_is(read, before, middle, after, extra, told):
    record = ("North" * 40, 3, 2)
    count = LARGE_BYTES // 400
    half = "{},{},{}\n".format(*record) * count
    table = read(f"{before}region,qty,price\n{half}{middle}{half}{after}")
    assert [row[:3] for row in table.rows] == [record] * count + extra + [record] * count
    assert told in table.told if told else not table.told


@pytest.fixture(params=[0, LARGE_BYTES // 400], ids=["small", "large"])
def read_among(request, read):
    """Read lines after `filler` rows, and before more unless they end the file. Gives only their rows."""

    def read_among(header, filler, lines, *, is_last=False):
        count = request.param
        filler = filler.format("x" * 500) * count
        table = read(header + filler + lines + ("" if is_last else filler))
        return table.rows[count : None if is_last else -count or None], table.told

    return read_among


@pytest.mark.parametrize(
    ("lines", "kept", "told"),
    [
        ("E,A,100\nE,B,200\nE,Subtotal,300\nW,A,10\nW,Subtotal,10\n", [100, 200, 10], "Set aside as totals"),
        ("2025,E,100\n2025,W,200\n2025,Total,300\n", [100, 200], "Set aside as totals"),
        ("E,A,100\nE,B,200\nE,East total,300\n", [100, 200], "Set aside as totals"),
        ("E,A,100\nE,B,200\nE,小计,300\n", [100, 200], "Set aside as totals"),
        ("E,A,1033\nE,B,5066\nTotal (EUR),,6100\n", [1033, 5066], "Set aside as totals"),
        ("E,Total,300\nE,A,100\nE,B,200\n", [300, 100, 200], "looks like a total"),
        ("E,A,100\nE,B,200\nE,Total Care,70\n", [100, 200, 70], ""),
    ],
)
def test_totals_are_found_in_any_column_and_despite_rounding(read_among, lines, kept, told):
    rows, said = read_among("group,item,sales\n", "1,{},0\n", lines)
    assert [row[2] for row in rows] == kept
    assert told in said if told else "total" not in said


@pytest.mark.parametrize(
    ("last", "count", "told"),
    [("Total sales,300,6.5,15%", 2, "Set aside as totals"), ("Total sales,320,6.5,15%", 3, "looks like a")],
)
def test_a_total_may_hold_averages_too(read_among, last, count, told):
    lines = f"A,100,5.5,10%\nB,200,7.5,20%\n{last}\n"
    rows, said = read_among("item,sales,price,margin\n", "{},0,0,0\n", lines, is_last=True)
    assert len(rows) == count
    assert told in said


@pytest.mark.parametrize(
    ("lines", "notes", "told"),
    [
        ('a\t"Great\t5\nb\tok\t3\nc\t15"\t2\n', ['"Great', "ok", '15"'], "do not pair up"),
        ('a\tred\t1\nb\t"\t2\nc\t"\t3\n', ["red", '"', '"'], "do not pair up"),
        ('a\t"p\tq\nb\tr"\t\n', ["p\tq\nb\tr"], "could each be a row"),
        ('a\t"two\nlines"\t1\n', ["two\nlines"], ""),
    ],
)
def test_two_stray_quotation_marks_do_not_swallow_rows_silently(read_among, lines, notes, told):
    rows, said = read_among("item\tnote\tqty\n", "x\t{}\t0\n", lines)
    assert [row[1] for row in rows] == notes
    assert told in said if told else not said


def test_a_subtotal_at_the_end_of_a_very_large_file_leads_to_those_in_the_middle(read):
    group = f"E,{'x' * 1_000},1\n" * 3_000 + "E,Subtotal,3000\n"
    assert sum(read("group,item,sales\n" + group * 2).column(2)) == 6_000


def test_a_large_file_with_a_total_is_not_read_row_by_row(cache_dir):
    text = "id,item,qty\n" + f"1,{'x' * 500},2\n" * 3_000 + "Total,,6000\n"
    with open_session(cache_dir) as session:
        _, grid = convert_large(text, session)
        _, other = convert_large(text.replace("Total,", "2,All"), session)
    assert "would count twice: row 3002" in other.remarks.warnings[0]
    assert grid.remarks.warnings == [
        "Set aside as totals, so that sums do not count them twice: row 3002 (“Total | 6000”)."
    ]


@pytest.mark.parametrize("total", ["", "Grand Total,42\n"])
def test_group_rows_are_named(read, total):
    table = read(f"Row Labels,Sum\nEast,30\nDesks,10\nLamps,20\nWest,12\nDesks,5\nLamps,7\n{total}")
    assert "would count twice: rows 2, 5" in table.told
    assert ("do not add up to the total" in table.told) == bool(total)


def test_a_row_that_is_set_aside_reaches_the_agent_whole(read):
    note = "Note: " + "and so on, " * 30 + "except March"
    assert note in read(f'{CLEAN}"{note}"\n').hints


@pytest.mark.parametrize(
    "content",
    [
        "region,target\nN,100\nS,40\n\n\nRates\ncurrency,rate\nEUR,1.08\nGBP,0.85\nCHF,0.9\n",
        "region,target,,currency,rate\nN,100,,EUR,1.08\nS,40,,GBP,0.85\n,,,CHF,0.9\n",
    ],
)
def test_two_tables_on_one_sheet_are_kept_apart(read_all, content):
    targets, rates = read_all(content, "plan.csv")
    assert (targets.part, targets.rows) == ("", [("N", 100), ("S", 40)])
    assert (rates.part, rates.columns) == ("2", {"currency": "VARCHAR", "rate": "DOUBLE"})
    assert "header of another table" in rates.told


def test_an_address_on_two_lines_is_one_value(read):
    table = read('id,address\n1,"Main St\nOslo, Norway"\n')
    assert (table.rows, table.told) == ([(1, "Main St\nOslo, Norway")], "")


@pytest.mark.parametrize(("first", "is_told"), [("Rent,2000,\n", True), ("item,2024,2025\n", False)])
def test_the_thread_is_told_when_one_year_decides_the_header(read_among, first, is_told):
    _, said = read_among(first, "{},1,1\n", "Food,350,1\nCar,120,1\n")
    assert ("was assumed to be the header" in said) == is_told


def test_a_cell_longer_than_duckdbs_own_limit_is_read(read):
    assert read(f"a,b\n{'x' * 3_000_000},1\n").rows == [("x" * 3_000_000, 1)]


words = st.text('ab,;|\t"\n\r é北😀#\\', max_size=6).map(lambda text: f"x{text}x")


@settings(max_examples=60)
@given(
    rows=st.lists(st.tuples(words, st.integers(-999, 999), words), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_whatever_a_csv_writer_writes_is_read_back(read, rows, delimiter, quoting, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("a", "b", "c"), *rows])
    assert read(text.getvalue().encode(encoding)).rows == rows


@settings(max_examples=80)
@given(st.binary(max_size=40) | st.text('a1,;"\n\r .-%$(/\0', max_size=40))
def test_any_content_gives_a_table_or_a_reason(read_all, content):
    result = read_all(content, "any.csv")
    assert result.startswith("any.csv cannot be read") if isinstance(result, str) else len(result) >= 1


@needs_shared_data
def test_csv_spectrum(read):
    # The expected values of location_coordinates are wrong upstream.
    cases = [path for path in (DATA / "csv-spectrum/csvs").iterdir() if path.stem != "location_coordinates"]
    assert len(cases) == 11
    for path in cases:
        table = read(path.read_bytes())
        texts = [["" if value is None else str(value) for value in row] for row in table.rows]
        expected = json.loads((DATA / "csv-spectrum/json" / f"{path.stem}.json").read_bytes())
        assert [dict(zip(table.columns, row, strict=True)) for row in texts] == expected, path.name
