"""Every sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from graph.tools.files.archives import check_archive
from graph.tools.tables.reading.cells import NOT_A_WORKBOOK, Grid, Unreadable
from graph.tools.tables.reading.layout import lay_out
from graph.tools.tables.reading.sheet import Sheet, read_as_shown, value_text

# WolfXL sees formats and hidden rows, but takes ten times the memory that calamine does.
MAX_FORMATTED_BYTES = 40 * 2**20
_PROTECTED = "it is protected by a password. Share a copy without one."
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


def read_workbook(path: Path, name: str, warnings: list[str]) -> Iterator[Grid]:
    for sheet in _sheets(path, name, warnings):
        sheet.repeat_merged_labels()
        if sheet.is_hidden:
            sheet.remarks.hints.append("This sheet is hidden in the workbook.")
        for grid in lay_out(sheet.rows, sheet.remarks):
            grid.part, grid.has_real_numbers = f"{sheet.name} {grid.part}".strip(), sheet.has_fractions
            yield grid


def _sheets(path: Path, name: str, warnings: list[str]) -> Iterator[Sheet]:
    if not zipfile.is_zipfile(path):
        if "EncryptedPackage".encode("utf-16-le") in path.read_bytes():
            raise Unreadable(_PROTECTED)
        yield from _values_only(path)
        return
    check_archive(path, name)
    with zipfile.ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if _CONTENT.fullmatch(part.filename)]
        texts = [xml for xml in map(archive.read, parts) if any(sign in xml for sign in _SIGNS)]
        counts = {said: sum(len(re.findall(lost, xml)) for xml in texts) for said, lost in _LOST.items()}
        warnings += [said.format(count) for said, count in counts.items() if count]
        del texts
        size = sum(part.file_size for part in parts if "worksheets/" in part.filename)
        yield from read_as_shown(archive) if 0 < size <= MAX_FORMATTED_BYTES else _values_only(path)


def _values_only(path: Path) -> Iterator[Sheet]:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            for about in book.sheets_metadata:
                if about.typ != SheetTypeEnum.WorkSheet:
                    continue
                source = book.get_sheet_by_name(about.name)
                values = source.to_python(skip_empty_area=False) if source.start else []
                sheet = Sheet(about.name, is_hidden=about.visible != SheetVisibleEnum.Visible)
                sheet.has_fractions = any(isinstance(one, float) and one % 1 for row in values for one in row)
                sheet.rows = [list(map(value_text, row)) for row in values]
                sheet.merged = [(*start, end[0]) for start, end in source.merged_cell_ranges or ()]
                sheet.remarks.hints.append("Any currencies, other formats and hidden rows are unknown.")
                del source, values
                yield sheet
    except PasswordError:
        raise Unreadable(_PROTECTED) from None
    except CalamineError:
        raise Unreadable(NOT_A_WORKBOOK) from None
