"""A sheet as a person sees it: with its currencies and leading zeros, and a word on what is out of sight."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from graph.tools.tables.manifest import Remarks
from graph.tools.tables.reading.cells import NOT_A_WORKBOOK, Unreadable, plain, quoted, remark_on_rows
from graph.tools.tables.reading.numbers import looks_numeric

# What a number format writes beside the digits: [$EUR], [$€-407], "kg", \€ or a bare sign.
_LITERALS = re.compile(r'\[\$([^-\]]*)[^\]]*\]|"([^"]*)"|\\(.)|([$€£¥])|\[[^\]]*\]|[_*].')
# A percentage, a number shown in thousands, or one that is not shown at all.
_SCALED = re.compile(r"%|[0#],+(?![0#,])|^;;")
# The built-in formats that WolfXL takes for numbers.
_EAST_ASIAN_DATES = {*range(27, 32), 36, *range(50, 55), 57, 58}
_ZERO_PADDED = re.compile(r"0[0\\ -]*0")


@dataclass
class Sheet:
    name: str
    is_hidden: bool
    rows: list[Any] = field(default_factory=list)
    merged: list[tuple[int, int, int]] = field(default_factory=list)
    """The top row, left column and bottom row of each merged range, counted from 0."""
    has_fractions: bool = False
    remarks: Remarks = field(default_factory=Remarks)

    def repeat_merged_labels(self) -> None:
        """A label merged down the side belongs to each row. A number would be counted again."""
        for top, column, bottom in self.merged:
            label = "".join(self.rows[top][column : column + 1]) if top < len(self.rows) else ""
            for row in self.rows[top + 1 : bottom + 1]:
                if label and not looks_numeric(label) and any(map(looks_numeric, row)):
                    _put(row, column, label)


def read_as_shown(archive: ZipFile) -> Iterator[Sheet]:
    import wolfxl

    has_comments = any("comment" in member for member in archive.namelist())
    styles = b"".join(archive.read(name) for name in archive.namelist() if name == "xl/styles.xml")
    formats = re.findall(rb'<xf\b[^>]*?numFmtId="([0-9]+)"', styles.partition(b"<cellXfs")[2])
    dated = {style for style, number in enumerate(formats) if int(number) in _EAST_ASIAN_DATES}
    try:
        for source in wolfxl.load_workbook(
            Path(str(archive.filename)).read_bytes(), data_only=True
        ).worksheets:
            yield _read_sheet(source, dated, has_comments=has_comments)
    except (OSError, ValueError, KeyError, wolfxl.utils.exceptions.InvalidFileException):
        raise Unreadable(NOT_A_WORKBOOK) from None


def _read_sheet(source: Any, dated: set[int], *, has_comments: bool) -> Sheet:
    sheet = Sheet(source.title, is_hidden=source.sheet_state != "visible")
    rows, remarks, struck = sheet.rows, sheet.remarks, set()
    labels: dict[int, str] = {}
    formats: defaultdict[str, dict[tuple[str, ...], str]] = defaultdict(dict)
    for cell in source.iter_cell_records(include_coordinate=False):
        index, column, value = cell["row"] - 1, cell["column"] - 1, cell["value"]
        if value is None or cell["data_type"] == "error":
            continue
        style = cell.get("number_format", "")
        if style.startswith(("[h", "[m", "[s")):
            value = source.cell(index + 1, column + 1).value  # Only this gives a duration.
        elif cell.get("style_id") in dated and cell["data_type"] == "number":
            value = source.parent.epoch + timedelta(seconds=round(value * 86_400))
        text = _shown(value, style)
        # Blank rows share one tuple, since a stray cell can be a million rows down.
        rows += [()] * (index + 1 - len(rows))
        rows[index] = _put(rows[index] or [], column, text)
        if cell["data_type"] == "string":
            labels[column] = text
        elif type(value) in (int, float):
            sheet.has_fractions |= bool(value % 1)
            if not (unit := _unit(style)) or not text.endswith(unit):
                formats[labels.get(column, "")].setdefault((unit, *_SCALED.findall(style)[:1]), style)
        if cell.get("strikethrough"):
            struck.add(index)
        if has_comments and (comment := source.cell(index + 1, column + 1).comment):
            remarks.hints.append(f"Comment on {quoted(text)} in row {index + 1}: {quoted(comment.text, 500)}")
    for label, styles in formats.items():
        if any(map(any, styles)):
            shown = " or ".join(quoted(style or "General") for style in styles.values())
            told = remarks.warnings if len(styles) > 1 else remarks.hints
            told.append(f"Under {quoted(label)} are stored values, which Excel shows as {shown}.")
    visibility = source.sheet_visibility()
    hidden = [number - 1 for number in visibility["hidden_rows"] if number <= len(rows) and rows[number - 1]]
    remark_on_rows("Hidden or filtered out in Excel, but included here", rows, hidden, remarks)
    remark_on_rows("Struck through in Excel, but included here", rows, sorted(struck), remarks)
    if columns := [
        n - 1 for n in visibility["hidden_columns"] if any(any(row[n - 1 : n]) for row in rows[:99])
    ]:
        tops = (next(row[n] for row in rows if any(row[n : n + 1])) for n in columns[:10])
        remarks.warnings.append(f"Columns hidden in Excel were included: {', '.join(map(quoted, tops))}.")
    sheet.merged = [(one.min_row - 1, one.min_col - 1, one.max_row - 1) for one in source.merged_cells.ranges]
    return sheet


def _shown(value: Any, style: str) -> str:
    if isinstance(value, str):
        return plain(re.sub("_x(00[0-9A-F]{2})_", lambda code: chr(int(code[1], 16)), value))
    text = value_text(value)
    if style and type(value) in (int, float):
        if text.isdigit() and _ZERO_PADDED.fullmatch(style):
            return text.zfill(style.count("0"))
        if (unit := _unit(style)) and unit != "%" and looks_numeric(f"1 {unit}"):
            return f"{text} {unit}"
    return text


@cache
def _unit(style: str) -> str:
    literals = ("".join(groups).strip(" ()+-") for groups in _LITERALS.findall(style.partition(";")[0]))
    return "".join(dict.fromkeys(literals))


def value_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return plain(str(value))


def _put(row: list[str], column: int, text: str) -> list[str]:
    row += [""] * (column + 1 - len(row))
    row[column] = text
    return row
