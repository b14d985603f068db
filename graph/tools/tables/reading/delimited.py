"""CSV and its relatives."""

import csv
import re
import sys
from collections import Counter

from graph.tools.tables.manifest import Remarks
from graph.tools.tables.reading.cells import Grid, Row, remark_on_rows
from graph.tools.tables.reading.columns import kind_of
from graph.tools.tables.reading.layout import lay_out
from graph.tools.tables.reading.numbers import survey_numbers

SAMPLE_CHARACTERS = 128 * 1024
_NO_DELIMITER = "\x1f"
# In order of preference: commas also occur inside numbers and sentences.
_DELIMITERS = "\t;|,"
_DECLARATION = re.compile(r'"?sep=([^\r\n])"?[\t;,]*(?=[\r\n])', re.IGNORECASE)

csv.field_size_limit(2**31 - 1)


def find_delimiter(text: str) -> str:
    if declared := _DECLARATION.match(text):
        return declared[1]
    lines = split_lines(text[:SAMPLE_CHARACTERS])[:200]
    best, best_score = _NO_DELIMITER, (0, False)
    for delimiter in _DELIMITERS:
        rows = [row for row in parse_rows(lines, delimiter)[0] if row and not row[0].startswith("# ")]
        widths = [len(row) for row in rows]
        if not (common := Counter(width for width in widths if width > 1).most_common(1)):
            continue
        [(width, count)] = common
        if widths[0] == 1:
            # Under a one-word header, separators in only a few rows are part of the value.
            table = widths[widths.index(width) :]
            if count < max(2, len(table) * 0.6):
                continue
        if (score := (count, widths[0] == width)) > best_score:
            best, best_score = delimiter, score
    if best == "," and not any('"' in line for line in lines) and _is_one_column_of_numbers(lines):
        return _NO_DELIMITER
    return best


def is_evidently_delimited(text: str) -> bool:
    lines = [line.strip() for line in text[:16_384].splitlines()[:50] if line.strip()]
    # Prose has a space after its commas, and code ends its lines with the semicolon.
    separator = re.compile(re.escape(find_delimiter(text)) + r"\S")
    return sum(bool(separator.search(line)) for line in lines) >= max(2, len(lines) * 0.7)


def read_delimited(text: str) -> list[Grid]:
    delimiter, declared, remarks = find_delimiter(text), _DECLARATION.match(text), Remarks()
    rows, misquoted, joined = parse_rows(split_lines(text[declared.end() :] if declared else text), delimiter)
    remark_on_rows(
        "Quotation marks join lines that could each be a row, but were kept", rows, joined, remarks
    )
    remark_on_rows("Quotation marks do not pair up, so check the values", rows, misquoted, remarks)
    return lay_out(rows, remarks, delimiter)


def split_lines(text: str) -> list[str]:
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


def _is_one_column_of_numbers(lines: list[str]) -> bool:
    """Such as "amount", "1,50", "2", which would otherwise be split at the comma."""
    values = [line.strip() for line in lines if line.strip()]
    return "," not in values[0] and survey_numbers(values[1:-1] or values[1:]) is not None


def parse_rows(lines: list[str], delimiter: str) -> tuple[list[Row], list[int], list[int]]:
    """A stray quotation mark affects its own line only, rather than swallowing those below.

    After the rows come the indexes of such rows, and of those that may have swallowed others.
    """
    rows: list[Row] = []
    start, misquoted, joined = 0, list[int](), list[int]()
    while start < len(lines):
        remaining = map(lines.__getitem__, range(start, len(lines)))
        reader, read = csv.reader(remaining, delimiter=delimiter, skipinitialspace=True, strict=True), 0
        try:
            for row in reader:
                if reader.line_num > read + 1:
                    spanned = lines[start + read : start + reader.line_num]
                    apart = _as_rows(spanned, delimiter, {len(row), len(rows[-1]) if rows else 0})
                    if _share_a_typed_column(apart):
                        misquoted += [len(rows), len(rows) + len(apart) - 1]
                        rows += apart
                        read = reader.line_num
                        continue
                    if apart and not _is_prose(row, delimiter):
                        joined.append(len(rows))
                # Cells repeat a lot, and sharing them is what lets 100 MB fit under the memory cap.
                rows.append(tuple(map(sys.intern, row)))
                read = reader.line_num
            break
        except csv.Error:
            rows.append(_parse_misquoted(lines[start + read], delimiter))
            misquoted.append(len(rows) - 1)
            start += read + 1
    return rows, misquoted, joined


def _as_rows(lines: list[str], delimiter: str, widths: set[int]) -> list[Row]:
    """One record's lines, each read alone. Empty unless each is as wide as a row."""
    rows: list[Row] = []
    for line in lines:
        rows.append(row := _parse_misquoted(line, delimiter) if line.strip("\r\n") else ())
        if row and not (len(row) == len(rows[0]) > 1 and len(row) in widths):
            return []
    return rows


def _share_a_typed_column(rows: list[Row]) -> bool:
    """Records have numbers or dates under one another, and the lines of a text do not."""
    for cells in zip(*filter(None, rows), strict=True):
        kinds = [kind for cell in cells if (kind := kind_of(cell.strip())) != "empty"]
        if len(kinds) > 1 and set(kinds) in ({"number"}, {"date"}):
            return True
    return False


def _is_prose(row: Row, delimiter: str) -> bool:
    """Such as an address, whose commas have a space after them."""
    return delimiter == "," and not any(re.search(",(?! )", cell) for cell in row)


def _parse_misquoted(line: str, delimiter: str) -> Row:
    field = re.compile(
        rf' *"((?:[^"\\]|""|\\.)*)" *(?={re.escape(delimiter)}|$)|([^{re.escape(delimiter)}]*)'
    )
    line, cells, position = line.rstrip("\r\n"), [], 0
    while position <= len(line) and (match := field.match(line, position)):
        cells.append(match[2] if match[1] is None else match[1].replace('""', '"').replace('\\"', '"'))
        position = match.end() + 1
    return cells
