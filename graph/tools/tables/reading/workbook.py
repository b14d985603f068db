"""Every sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from graph.tools.files.archives import check_archive
from graph.tools.tables.manifest import Remarks
from graph.tools.tables.reading.cells import Grid, Row, Unreadable
from graph.tools.tables.reading.layout import lay_out

_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_PROTECTED = "it is protected by a password. Share a copy without one."
# Both kinds of cell come out of the parser as empty, so they are counted in the XML.
_LOST_CELLS = {
    "Cells that hold an error such as #DIV/0! were read as empty: {:,}.": re.compile(rb' t="e"'),
    "Formulas with no saved result were read as empty: {:,}. Open and save the file to calculate them.": (
        re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
    ),
}


def read_workbook(path: Path, name: str, warnings: list[str]) -> Iterator[Grid]:
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if is_zip:
        check_archive(path, name)
        warnings += _lost_cells(path)
    elif _ENCRYPTED in path.read_bytes():
        raise Unreadable(_PROTECTED)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            for about in book.sheets_metadata:
                if about.typ != SheetTypeEnum.WorkSheet:
                    continue
                remarks = Remarks()
                if about.visible != SheetVisibleEnum.Visible:
                    remarks.hints.append("This sheet is hidden in the workbook.")
                if grid := _read_sheet(book.get_sheet_by_name(about.name), remarks):
                    yield grid
    except PasswordError:
        raise Unreadable(_PROTECTED) from None
    except CalamineError:
        raise Unreadable("it is corrupt, or is not a workbook. Save it again as xlsx or CSV.") from None


def _read_sheet(sheet: CalamineSheet, remarks: Remarks) -> Grid | None:
    if sheet.start is None:
        return None
    cells = sheet.to_python(skip_empty_area=False)
    merged = [(start, end) for start, end in sheet.merged_cell_ranges or () if end[0] > start[0]]
    repeated = 0
    for (top, column), (bottom, _) in merged:
        # A label merged down the side belongs to each row. A number would be counted again.
        label = cells[top][column] if top < len(cells) and column < len(cells[top]) else ""
        if label and not isinstance(label, int | float):
            for row in cells[top + 1 : bottom + 1]:
                if any(isinstance(cell, int | float) for cell in row):
                    row[column] = label
                    repeated += 1
    if repeated:
        remarks.hints.append("Labels in cells merged downwards were repeated in each of their rows.")
    has_real_numbers = any(isinstance(cell, float) and not cell.is_integer() for row in cells for cell in row)
    rows: list[Row] = [tuple(map(_text, row)) for row in cells]
    del cells
    if grid := lay_out(rows, remarks):
        grid.part, grid.has_real_numbers = sheet.name, has_real_numbers
    return grid


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def _lost_cells(path: Path) -> list[str]:
    counts = dict.fromkeys(_LOST_CELLS, 0)
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                xml = archive.read(member)
                for message, pattern in _LOST_CELLS.items():
                    if b"<f" in xml or b't="e"' in xml:
                        counts[message] += len(pattern.findall(xml))
    return [message.format(count) for message, count in counts.items() if count]
