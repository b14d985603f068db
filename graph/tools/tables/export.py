"""Write a query's rows as CSV or xlsx, in which text never becomes a formula. This runs in a worker."""

import csv
import math
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any

import duckdb

from graph.errors import ToolError
from graph.tools.tables.column_formats import excel_format, shown_width
from graph.tools.tables.job import Made, Query
from graph.tools.tables.names import claim
from graph.tools.tables.query import NUMBER_TYPES, TIME_TYPES, as_text_except, open_query

MAX_XLSX_ROWS = 1_048_575
_MAX_XLSX_COLUMNS = 16_384
_MAX_XLSX_TEXT = 32_767
_XLSX_TYPES = {"boolean", *NUMBER_TYPES, *TIME_TYPES}
_SAMPLE_ROWS = 5_000
_HEADER = {"bold": True, "bg_color": "#E8EDF3", "bottom": 1}
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def export_csv(query: Query, target: Path, max_bytes: int) -> Made:
    guarded = 0

    def cell(value: object) -> object:
        nonlocal guarded
        if isinstance(value, str) and (
            value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r")
        ):
            guarded += 1
            return "'" + value
        return float(f"{value:.15g}") if isinstance(value, float) else value

    # Without the byte-order mark, Excel garbles everything but ASCII.
    with target.open("w", encoding="utf-8-sig", newline="") as file, open_query(query) as relation:
        writer, count = csv.writer(file), 0
        writer.writerow(map(cell, relation.columns))
        for count, row in enumerate(as_text_except(relation, NUMBER_TYPES).iter_rows(), 1):
            writer.writerow(map(cell, row))
            if count % 100 == 0:
                _check_size(target, max_bytes)
    _check_size(target, max_bytes)
    summary = f"Rows: {count:,}."
    if guarded:
        summary += (
            f" Text that a spreadsheet would run as a formula got a leading apostrophe ({guarded:,} cells);"
            " xlsx keeps such text unchanged."
        )
    return Made(summary)


def export_xlsx(sheets: dict[str, Query], formats: dict[str, str], target: Path, max_bytes: int) -> Made:
    import xlsxwriter  # type: ignore[import-untyped]

    book = xlsxwriter.Workbook(target, {"constant_memory": True, "tmpdir": target.parent})
    # With a fixed date the same rows give the same bytes, so a repeated step uploads nothing new.
    book.set_properties({"created": datetime(2000, 1, 1, tzinfo=UTC)})
    counts, taken, columns = [], set[str](), set[str]()
    for name, query in sheets.items():
        # Excel allows 31 characters, and not these.
        title = claim(re.sub(r"[][:*?/\\]", "-", name)[:28].strip("' ") or "Data", taken)
        with open_query(query) as relation:
            count = _write_sheet(book, book.add_worksheet(title), relation, formats)
            columns.update(relation.columns)
        counts.append(f"{count:,}" if len(sheets) == 1 else f"{count:,} in {title}")
    book.close()
    if unknown := formats.keys() - columns:
        raise ToolError(f"There is a format for {', '.join(sorted(unknown))}, but no such column.")
    _check_size(target, max_bytes)
    return Made(f"Rows: {', '.join(counts)}.")


def _write_sheet(book: Any, sheet: Any, relation: duckdb.DuckDBPyRelation, formats: dict[str, str]) -> int:
    if len(relation.columns) > _MAX_XLSX_COLUMNS or relation.limit(1, offset=MAX_XLSX_ROWS).fetchall():
        raise ToolError(f"A sheet holds {MAX_XLSX_ROWS:,} rows of {_MAX_XLSX_COLUMNS:,} columns. Use CSV.")
    rows = as_text_except(relation, _XLSX_TYPES).iter_rows()
    first, styles, count = list(islice(rows, _SAMPLE_ROWS)), [], 0
    for column, name in enumerate(relation.columns):
        values = [value for row in first if (value := _excel_value(row[column])) is not None]
        number_format = formats.get(name) or excel_format(name, values, is_complete=len(first) < _SAMPLE_ROWS)
        # A date on the right of its cell would run into the text beside it.
        side = "left" if all(isinstance(value, str | date) for value in values) else "right"
        styles.append(book.add_format({"num_format": number_format, "align": side}))
        # The header leaves room for its filter button.
        width = max([shown_width(name) * 1.2 + 6, *(shown_width(value) + 3 for value in values)])
        sheet.set_column(column, column, min(width, 60))
        sheet.write_string(
            0, column, name, book.add_format(_HEADER | {"align": side, "indent": 2 * (side == "right")})
        )
    for count, row in enumerate(chain(first, rows), 1):
        for column, value in enumerate(map(_excel_value, row)):
            if isinstance(value, str):
                _write_text(sheet, count, column, value)
            elif value is not None:
                sheet.write(count, column, value, styles[column])
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, count, len(styles) - 1)
    sheet.repeat_rows(0)
    sheet.fit_to_pages(1, 0)
    return count


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > _MAX_XLSX_TEXT:
        raise ToolError(f"Row {row} has a cell over Excel's limit of {_MAX_XLSX_TEXT:,} characters. Use CSV.")
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own rich-text markup and write it unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _excel_value(value: object) -> object:
    """What Excel would round or cannot hold is written as text."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, int | Decimal) and math.fabs(value) >= 1e13:
        return str(value) if len(str(abs(value)).replace(".", "").strip("0")) > 15 else value
    if isinstance(value, date) and value.year < 1900:
        return str(value)
    return value.replace(tzinfo=None) if isinstance(value, datetime) else value


def _check_size(file: Path, max_bytes: int) -> None:
    if file.stat().st_size > max_bytes:
        raise ToolError(f"The file would be over the limit of {max_bytes / 2**20:g} MB. Export fewer rows.")
