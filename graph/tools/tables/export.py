"""Write a query's rows as CSV or xlsx, in which text never becomes a formula. This runs in a worker."""

import csv
import io
import math
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from graph.errors import ToolError
from graph.tools.tables.engine import scratch_folder
from graph.tools.tables.job import Made, Query
from graph.tools.tables.query import NUMBER_TYPES, TIME_TYPES, as_text_except, open_query

MAX_XLSX_ROWS = 1_048_575
_MAX_XLSX_COLUMNS = 16_384
_MAX_XLSX_TEXT = 32_767
_XLSX_TYPES = {"boolean", *NUMBER_TYPES, *TIME_TYPES}
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def export_csv(query: Query, max_bytes: int) -> Made:
    guarded = 0

    def cell(value: object) -> object:
        nonlocal guarded
        if isinstance(value, str) and (
            value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r")
        ):
            guarded += 1
            return "'" + value
        return float(f"{value:.15g}") if isinstance(value, float) else value

    content = io.BytesIO()
    # Without the byte-order mark, Excel garbles everything but ASCII.
    text = io.TextIOWrapper(content, "utf-8-sig", newline="")
    writer, count = csv.writer(text), 0
    with open_query(query) as relation:
        writer.writerow(map(cell, relation.columns))
        for row in as_text_except(relation, NUMBER_TYPES).iter_rows():
            writer.writerow(map(cell, row))
            count += 1
            _check_size(content.tell(), max_bytes)
    text.flush()
    summary = f"Rows: {count:,}."
    if guarded:
        summary += (
            f" Text that a spreadsheet would run as a formula got a leading apostrophe ({guarded:,} cells);"
            " xlsx keeps such text unchanged."
        )
    return Made(content.getvalue(), summary)


def export_xlsx(query: Query, max_bytes: int) -> Made:
    import xlsxwriter  # type: ignore[import-untyped]

    content, count = io.BytesIO(), 0
    with open_query(query) as relation:
        if len(relation.columns) > _MAX_XLSX_COLUMNS or relation.limit(1, offset=MAX_XLSX_ROWS).fetchall():
            raise ToolError(
                f"A sheet holds {MAX_XLSX_ROWS:,} rows of {_MAX_XLSX_COLUMNS:,} columns. Use CSV."
            )
        book = xlsxwriter.Workbook(
            content, {"constant_memory": True, "tmpdir": scratch_folder(query.cache_dir)}
        )
        # With a fixed date the same rows give the same bytes, so a repeated step uploads nothing new.
        book.set_properties({"created": datetime(2000, 1, 1, tzinfo=UTC)})
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        formats: dict[type, object] = {
            date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(relation.columns):
            sheet.set_column(column, column, min(max(len(name) + 2, 19), 50))
            sheet.write_string(0, column, name, bold)
        for count, row in enumerate(as_text_except(relation, _XLSX_TYPES).iter_rows(), 1):
            for column, value in enumerate(map(_excel_value, row)):
                if isinstance(value, str):
                    _write_text(sheet, count, column, value)
                elif value is not None:
                    sheet.write(count, column, value, formats.get(type(value)))
        book.close()
    _check_size(content.tell(), max_bytes)
    return Made(content.getvalue(), f"Rows: {count:,}.")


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
    if isinstance(value, int | Decimal) and len(str(abs(value)).replace(".", "").strip("0")) > 15:
        return str(value)
    if isinstance(value, date) and value.year < 1900:
        return str(value)
    return value.replace(tzinfo=None) if isinstance(value, datetime) else value


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise ToolError(f"The file would be over the limit of {max_bytes / 2**20:g} MB. Export fewer rows.")
