import gzip
import io
import zipfile
from datetime import date
from pathlib import Path

import duckdb
import pytest
import xlsxwriter

from graph.tools.files.archives import MAX_UNPACKED_BYTES
from tests.support.documents import zipped


def workbook(sheets, decorate=lambda book: None):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        decorate(book)
    return content.getvalue()


def test_every_sheet_is_read_with_its_types(read_all):
    sales = [["Sales"], [], ["id", "day", 2025], ["007", date(2026, 1, 2), 1.234], ["8", date(2026, 1, 3), 2]]
    content = workbook({"Sales": [*sales, ["Total", None, 3.234]], "Blank": [], "人员": [["n"], [1]]})
    first, second = read_all(content, "book.xlsx")
    assert (first.part, first.columns) == ("Sales", {"id": "VARCHAR", "day": "DATE", "2025": "DOUBLE"})
    assert first.rows == [("007", date(2026, 1, 2), 1.234), ("8", date(2026, 1, 3), 2)]
    assert "row 6" in first.told
    assert "assumed" not in first.told
    assert (second.part, second.columns) == ("人员", {"n": "BIGINT"})


def test_a_real_number_is_not_reread_for_the_sake_of_text_beside_it(read):
    assert read(workbook({"Sheet": [["a", "b"], [1.234, "2,5"]]}), "book.xlsx").rows == [(1.234, 2.5)]


def test_the_old_excel_format_is_read(read_all):
    first, second = read_all((Path(__file__).parent / "two_sheets.xls").read_bytes(), "old.xls")
    assert first.rows == [("007", date(2026, 1, 2), 1.5)]
    assert second.rows == [("北京",)]


def test_merged_labels_reach_each_row_and_lost_cells_are_counted(read):
    def decorate(book):
        [sheet] = book.worksheets()
        sheet.merge_range("A2:A3", "North")
        sheet.write_formula("B4", "=1/0", None, "#DIV/0!")
        sheet.write_formula("B5", "=1+1", None, "")

    rows = [["region", "qty"], [None, 1], [None, 2], ["South"], ["East"]]
    table = read(workbook({"Sheet": rows}, decorate), "book.xlsx")
    assert table.rows == [("North", 1), ("North", 2), ("South", None), ("East", None)]
    assert "#DIV/0! were read as empty: 1" in table.told
    assert "no saved result were read as empty: 1" in table.told


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '[{"id": "07", "at": {"x": 1.234}}, {"at": {"x": 2}, "id": "08"}]'),
        ("a.json", '{"data": {"items": [{"id": "07", "at_x": 1.234}, {"id": "08", "at_x": 2}]}}'),
        ("a.json", '{"id": ["07", "08"], "at_x": [1.234, 2]}'),
        ("a.json", '[["id", "at_x"], ["07", 1.234], ["08", 2]]'),
        ("a.jsonl", '\ufeff{"id": "07", "at_x": 1.234}\r\n\r\n{"id": "08", "at_x": "2"}\r\n'),
        ("a.jsonl", '{"id": "07", "at_x": 1.234}\r{"id": "08", "at_x": 2}'),
        ("a.json", '{"id": {"0": "07", "1": "08"}, "at_x": {"0": 1.234, "1": 2}}'),
        ("a.csv.gz", gzip.compress(b"id,at_x\n07,1.234\n08,2\n")),
        ("a.txt", "id\tat_x\n07\t1.2340\n08\t2\n"),
        ("a.xls", "id\tat_x\n07\t1.2340\n08\t2\n"),
        ("a.csv", workbook({"Sheet": [["id", "at_x"], ["07", 1.234], ["08", 2]]})),
    ],
    ids=range(11),
)
def test_other_shapes_of_the_same_table(read, name, content):
    table = read(content, name)
    assert (list(table.columns), table.rows, table.told) == (["id", "at_x"], [("07", 1.234), ("08", 2)], "")


def test_json_keeps_late_keys_lists_and_repeated_keys(read):
    table = read('{"a": 1, "a": 2}\n{"a": 3, "tags": ["北"]}\n', "log.jsonl")
    assert table.rows == [(1, 2, None), (3, None, '["北"]')]


def test_a_sheet_is_read_as_it_is_shown(read):
    def decorate(book):
        [sheet] = book.worksheets()
        first = ["0.00 [$EUR]", '"$"#,##0_);("$"#,##0)', "00000", "#,##0,", "[h]:mm", '0 "days"']
        second = ["0 [$JPY]", *first[1:5], '0 "weeks"']
        for row, (values, styles) in enumerate(
            [([100, 5, 12, 9, 1.5, 1], first), ([9000, -6, 7, 8, 0.25, 2], second)], 1
        ):
            for column, (value, style) in enumerate(zip(values, styles, strict=True)):
                sheet.write(row, column, value, book.add_format({"num_format": style}))
        sheet.write("G3", "two\r\nlines", book.add_format({"font_strikeout": True}))
        sheet.write_comment("B1", "Before tax")
        sheet.set_row(1, options={"hidden": True})
        sheet.set_column("C:C", options={"hidden": True})

    table = read(
        workbook({"Sheet": [["cost", "fee", "item", "sales", "took", "lead", "note"]]}, decorate), "a.xlsx"
    )
    assert table.rows == [
        ("100 EUR", 5, "00012", 9, "36:00:00", 1, None),
        ("9000 JPY", -6, "00007", 8, "06:00:00", 2, "two\r\nlines"),
    ]
    for told in (
        "mixes currencies",
        "filtered out in Excel, but included here: row 2",
        "Struck",
        "“item”",
        "weeks",
    ):
        assert told in table.told
    for hint in ("“fee” is in $", "Before tax", "“sales” are stored values"):
        assert hint in table.hints


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize("style", [14, 31, "d mmm yyyy"])
def test_dates_are_read_in_any_format_and_epoch(read, style, date_1904):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "date_1904": date_1904}) as book:
        book.add_worksheet().write_column(
            "A1", ["n", date(2026, 1, 2)], book.add_format({"num_format": style})
        )
    assert read(content.getvalue(), "a.xlsx").rows == [(date(2026, 1, 2),)]


def test_a_stray_cell_in_the_last_corner_and_a_restamped_archive_change_nothing(read):
    rows = [["region", "amount"], ["North", 10], ["South", 20]]
    content = workbook({"Sheet": rows}, lambda book: book.worksheets()[0].write("XFD1048576", "x"))
    # Some mail gateways rewrite the time in a member's own header, but not in the index.
    table = read(content[:10] + b"\x01" + content[11:], "a.xlsx")
    assert table.rows == [("North", 10), ("South", 20)]
    assert "outside the table: row 1048576" in table.told


def test_the_tables_in_a_zip_are_read_and_source_code_is_left_alone(read_all):
    members = {
        "q1/a.csv": "n\n1\n",
        "__MACOSX/._a.csv": "\0",
        "b.xlsx": workbook({"S": [["n"], [2]]}),
        "c.csv": "",
    }
    first, second = read_all(zipped(members), "all.zip")
    assert [(table.part, table.rows) for table in (first, second)] == [("a", [(1,)]), ("b S", [(2,)])]
    assert "c.csv: It was left out" in first.told
    assert read_all(zipped({"main.js": "", "package.json": "{}"}), "app.zip") == []


@pytest.mark.parametrize(
    ("content", "rows", "told"),
    [
        (
            '{"u1": {"name": "A", "orders": [{"n": 1}]}, "u2": {"name": "B", "orders": []}}',
            [("u1", "A", '[{"n": 1}]'), ("u2", "B", "[]")],
            "",
        ),
        ('{"data": {"shop": "A", "items": [{"n": 1}]}}', [(1,)], "and not “data.shop”"),
        ('{"a": {"3": 1, "7": 2}, "b": {"3": 5, "7": 6}}', [(3, 1, 5), (7, 2, 6)], ""),
        ('{"a": {"x": "p", "y": "q"}, "b": {"x": 5, "y": 6}}', [("x", "p", 5), ("y", "q", 6)], ""),
        ('{"a": {"2024": 1, "2025": 2}, "b": {"2024": 5, "2025": 6}}', [("a", 1, 2), ("b", 5, 6)], ""),
    ],
)
def test_an_object_of_objects_is_read_the_right_way_up_and_loses_nothing_silently(read, content, rows, told):
    table = read(content, "a.json")
    assert table.rows == rows
    assert told in table.told if told else not table.told


def test_parquet_keeps_its_own_types(read, tmp_path):
    duckdb.sql("SELECT '12' AS id, [1, 2] AS sizes").write_parquet(str(tmp_path / "a.parquet"))
    assert read((tmp_path / "a.parquet").read_bytes(), "a.parquet").rows == [("12", [1, 2])]


def test_prose_is_no_table_and_no_problem(read_all):
    assert read_all("Dear all, hello.\nAs agreed, we meet at noon.\nBest, me\n", "letter.txt") == []


def overstated_archive():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "x")
        archive.filelist[0].file_size = MAX_UNPACKED_BYTES + 2**20
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", b",,\n,,\n", "empty"),
        ("a.csv", b"<!DOCTYPE html><title>Slack</title>", "sign-in page"),
        ("a.csv", bytes(range(256)) * 9, "not text"),
        ("a.csv", b"%PDF-1.7", "a PDF"),
        ("a.xlsx", workbook({"Sheet": [[1]]})[:900], "corrupt"),
        ("a.xlsx", b"hello", "not a workbook"),
        ("a.xlsx", workbook({"Sheet": []}), "no data"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password"),
        ("a.xlsx", overstated_archive(), "unpacks to 1,025 MB, over the limit of 1,024 MB"),
        ("a.json", b'[{"a": 1},\n {"a": ', "line 2"),
        ("a.jsonl", b'{"a": 1}\n{"a": 2,}', "line 2"),
        ("a.csv.gz", gzip.compress(b"a,b")[:-4], "cut short"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.parquet", b"PAR1 and then nothing", "corrupt"),
        ("a.csv", b"a," * 2_001, "limit of 2,000"),
    ],
    ids=range(16),
)
def test_bad_input_names_the_file_and_the_cause(read_all, name, content, cause):
    problem = read_all(content, name)
    assert problem.startswith(name)
    assert cause in problem


def test_raised_digits_text_boxes_and_mixed_percentages_are_named(read):
    def decorate(book):
        [sheet] = book.worksheets()
        sheet.write_rich_string("B2", "10", book.add_format({"font_script": 1}), "2")
        sheet.write("C3", 0.5, book.add_format({"num_format": "0%"}))
        sheet.insert_textbox("E2", "All in thousands")

    rows = [["item", "area", "share"], ["a", None, 20], ["b", 7]]
    told = read(workbook({"Sheet": rows}, decorate), "book.xlsx").told
    assert "so that 10² is 102: 1." in told
    assert "Text boxes were not read: 1." in told
    assert "shows as “General” or “0%”" in told


def test_every_table_in_an_archive_of_data_is_read_and_folders_tell_namesakes_apart(read_all, read):
    members = {
        "2025/s.csv": "n,m\n1,0",
        "2026/s.csv": "n,m\n2,0",
        "t.txt": "n\tm\n3\t0",
        "README": "Our data.",
    }
    tables = read_all(zipped(members | {"u.csv.gz": gzip.compress(b"n,m\n4,0")}), "all.zip")
    assert [table.part for table in tables[:3]] == ["2025 s", "2026 s", "t"]
    assert [table.rows for table in tables] == [[(number, 0)] for number in (1, 2, 3, 4)]
    assert read(gzip.compress(b"n,m\n5,0"), "export.gz").rows == [(5, 0)]


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("team,wins / Ash,10 / Birch,7 / Overall,17", "Set aside as totals"),
        ("rep,sales / Ann,10 / Bo,20 / Cy,45 / Average,25", "would count twice: row 5"),
        (
            "item,amount / Sales,900 / Rent,300 / Wages,450 / Other,-50 / Net profit,100",
            "would count twice: row 6",
        ),
        ("region,rep,sales / North,Ann,10 / ,Bo,21 / South,Cy,5 / ,Di,7", "“region” may mean “as above”"),
        ("card,n / 4.11123E+15,1 / 4.11124E+15,2", "last digits are lost"),
    ],
)
def test_what_would_make_a_sum_or_a_join_wrong_is_told(read, rows, said):
    assert said in read(rows.replace(" / ", "\n")).told


def test_dates_may_have_weekdays_and_ordinals(read):
    table = read('n,day\n1,"Monday, March 2nd, 2026"\n2,Fri 3rd April 2026\n')
    assert table.column(1) == [date(2026, 3, 2), date(2026, 4, 3)]
