"""A workbook's sheets as a person sees them, with a word on what is out of sight."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from graph.tools.files.archives import check_archive
from graph.tools.files.types import is_encrypted_office_file
from graph.tools.tables.reading.cells import Grid, Unreadable, cell_at, filled, plain, quoted
from graph.tools.tables.reading.numbers import match_number

# WolfXL sees formats and hidden rows, but takes ten times the memory that calamine does.
MAX_FORMATTED_BYTES = 40 * 2**20
_CORRUPT = "it is corrupt, or is not a workbook. Save it again as xlsx or CSV."
_HIDDEN = "This sheet is hidden in the workbook."
# The parsers pass over these without a word, so they are counted in the XML.
_LOST = {
    "Cells that hold an error such as #DIV/0! were read as empty: {:,}.": rb' t="e"',
    "Formulas with no saved result were read as empty: {:,}. Open and save the file to calculate them.": (
        rb'<c (?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
    ),
    "Raised digits were read as plain ones, so that 10² is 102: {:,}.": (
        rb'[0-9]</t></r><r><rPr>(?:<[^/][^>]*>)*?<vertAlign val="superscript" ?/>(?:<[^>]*>)*?<t>[0-9]'
    ),
    "Text boxes were not read: {:,}.": rb"<xdr:txBody>(?:<[^>]*>)*?<a:t>",
}
_SIGNS = (b"<f", b't="e"', b"superscript", b"txBody")
_CONTENT = re.compile(r"xl/(worksheets/.*|sharedStrings|drawings/.*)\.xml")
# What a number format writes beside the digits: [$EUR], [$€-407], "kg", \€ or a bare sign.
_LITERALS = re.compile(r'\[\$([^-\]]*)[^\]]*\]|"([^"]*)"|\\(.)|([$€£¥])|\[[^\]]*\]|[_*].')
# A percentage, a number shown in thousands, or one that is not shown at all.
_SCALED = re.compile(r"%|[0#],+(?![0#,])|^;;")
# The built-in formats that WolfXL takes for numbers.
_EAST_ASIAN_DATES = {*range(27, 32), 36, *range(50, 55), 57, 58}
_ZERO_PADDED = re.compile(r"0[0\\ -]*0")


def read_workbook(path: Path, name: str, warnings: list[str]) -> Iterator[Grid]:
    if not is_zipfile(path):
        yield from _values_only(path)
        return
    check_archive(path, name)
    with ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if _CONTENT.fullmatch(part.filename)]
        texts = [xml for xml in map(archive.read, parts) if any(sign in xml for sign in _SIGNS)]
        counts = {said: sum(len(re.findall(lost, xml)) for xml in texts) for said, lost in _LOST.items()}
        warnings += [said.format(count) for said, count in counts.items() if count]
        del texts
        size = sum(part.file_size for part in parts if "worksheets/" in part.filename)
        yield from _as_shown(path, archive) if 0 < size <= MAX_FORMATTED_BYTES else _values_only(path)


def _values_only(path: Path) -> Iterator[Grid]:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            for about in book.sheets_metadata:
                if about.typ != SheetTypeEnum.WorkSheet:
                    continue
                source = book.get_sheet_by_name(about.name)
                values = source.to_python(skip_empty_area=False) if source.start else []
                rows: list[Any] = [list(map(_text, row)) for row in values]
                sheet = Grid(rows, part=about.name)
                sheet.has_real_numbers = any(type(one) is float and one % 1 for row in values for one in row)
                sheet.remarks.hints.append("Any currencies, other formats and hidden rows are unknown.")
                sheet.remarks.hints += [_HIDDEN] * (about.visible != SheetVisibleEnum.Visible)
                for (top, column), (bottom, _) in source.merged_cell_ranges or ():
                    _repeat_label(rows[top : bottom + 1], column)
                del source, values
                yield sheet
    except CalamineError as error:
        if isinstance(error, PasswordError) or is_encrypted_office_file(path.read_bytes()):
            raise Unreadable("it is protected by a password. Share a copy without one.") from None
        raise Unreadable(_CORRUPT) from None


def _as_shown(path: Path, archive: ZipFile) -> Iterator[Grid]:
    import wolfxl

    has_comments = any("comment" in member for member in archive.namelist())
    styles = b"".join(archive.read(name) for name in archive.namelist() if name == "xl/styles.xml")
    formats = re.findall(rb'<xf\b[^>]*?numFmtId="([0-9]+)"', styles.partition(b"<cellXfs")[2])
    dated = {style for style, number in enumerate(formats) if int(number) in _EAST_ASIAN_DATES}
    try:
        for source in wolfxl.load_workbook(path.read_bytes(), data_only=True).worksheets:
            yield _read_sheet(source, dated, has_comments=has_comments)
    except (OSError, ValueError, KeyError, wolfxl.utils.exceptions.InvalidFileException):
        raise Unreadable(_CORRUPT) from None


def _read_sheet(source: Any, dated: set[int], *, has_comments: bool) -> Grid:
    rows: list[Any] = []
    sheet, struck = Grid(rows, part=source.title), set()
    hints = sheet.remarks.hints
    hints += [_HIDDEN] * (source.sheet_state != "visible")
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
            sheet.has_real_numbers |= bool(value % 1)
            if not (unit := _unit(style)) or not text.endswith(unit):
                formats[labels.get(column, "")].setdefault((unit, *_SCALED.findall(style)[:1]), style)
        if cell.get("strikethrough"):
            struck.add(index)
        if has_comments and (comment := source.cell(index + 1, column + 1).comment):
            hints.append(f"Comment on {quoted(text)} in row {index + 1}: {quoted(comment.text, 500)}")
    for label, styles in formats.items():
        if any(map(any, styles)):
            shown = " or ".join(quoted(style or "General") for style in styles.values())
            tell = sheet.warn if len(styles) > 1 else hints.append
            tell(f"Under {quoted(label)} are stored values, which Excel shows as {shown}.")
    visibility = source.sheet_visibility()
    hidden = [n - 1 for n in visibility["hidden_rows"] if any(rows[n - 1 : n])]
    sheet.remark("Hidden or filtered out in Excel, but included here", hidden)
    sheet.remark("Struck through in Excel, but included here", sorted(struck))
    columns = (filled([cell_at(row, n - 1) for row in rows[:99]]) for n in visibility["hidden_columns"])
    if tops := [quoted(cells[0]) for cells in columns if cells]:
        sheet.warn(f"Columns hidden in Excel were included: {', '.join(tops[:10])}.")
    for merged in source.merged_cells.ranges:
        _repeat_label(rows[merged.min_row - 1 : merged.max_row], merged.min_col - 1)
    return sheet


def _repeat_label(rows: list[list[str]], column: int) -> None:
    """A label merged down the side belongs to each row. A number would be counted again."""
    if rows and (label := cell_at(rows[0], column)) and not match_number(label):
        for row in rows[1:]:
            if any(map(match_number, row)):
                _put(row, column, label)


def _shown(value: Any, style: str) -> str:
    if isinstance(value, str):
        return plain(re.sub("_x(00[0-9A-F]{2})_", lambda code: chr(int(code[1], 16)), value))
    text = _text(value)
    if text.isdigit() and _ZERO_PADDED.fullmatch(style):
        return text.zfill(style.count("0"))
    has_unit = (
        type(value) in (int, float) and (unit := _unit(style)) not in ("", "%") and match_number(f"1 {unit}")
    )
    return f"{text} {unit}" if has_unit else text


@cache
def _unit(style: str) -> str:
    literals = ("".join(groups).strip(" ()+-") for groups in _LITERALS.findall(style.partition(";")[0]))
    return "".join(dict.fromkeys(literals))


def _text(value: object) -> str:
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
