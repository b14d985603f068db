"""CSV and its relatives."""

import csv
import re
import sys
from collections import Counter

from graph.tools.tables.reading.cells import Grid, Row, filled
from graph.tools.tables.reading.columns import kind_of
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
        # Under a one-word header, separators in only a few rows are part of the value.
        if widths[0] == 1 and count < max(2, len(widths[widths.index(width) :]) * 0.6):
            continue
        if (score := (count, widths[0] == width)) > best_score:
            best, best_score = delimiter, score
    # "amount", "1,50" and "2" are one column of numbers.
    if best == "," and "," not in (values := filled(lines))[0] and survey_numbers(values[1:-1] or values[1:]):
        return best if '"' in "".join(lines) else _NO_DELIMITER
    return best


def is_evidently_delimited(text: str) -> bool:
    lines = filled(text[:16_384].splitlines()[:50])
    # Prose has a space after its commas, and code ends its lines with the semicolon.
    separator = re.compile(re.escape(find_delimiter(text)) + r"\S")
    return sum(bool(separator.search(line)) for line in lines) >= max(2, len(lines) * 0.7)


def read_delimited(text: str) -> Grid:
    grid, declared = Grid(delimiter=find_delimiter(text)), _DECLARATION.match(text)
    lines = split_lines(text[declared.end() :] if declared else text)
    grid.rows, misquoted, joined = parse_rows(lines, grid.delimiter)
    grid.remark("Quotation marks join lines that could each be a row, but were kept", joined)
    grid.remark("Quotation marks do not pair up, so check the values", misquoted)
    return grid


def split_lines(text: str) -> list[str]:
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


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
                    spanned, read = lines[start + read : start + reader.line_num], reader.line_num
                    apart = _as_rows(spanned, delimiter, {len(row), len(rows[-1]) if rows else 0})
                    # Records have numbers or dates under one another, and the lines of a text do not.
                    if any(map(_is_typed, zip(*filter(None, apart), strict=True))):
                        misquoted += [len(rows), len(rows) + len(apart) - 1]
                        rows += apart
                        continue
                    # The commas in an address have a space after them.
                    if apart and (delimiter != "," or any(re.search(",(?! )", cell) for cell in row)):
                        joined.append(len(rows))
                # Cells repeat a lot, and sharing them is what lets 100 MB fit under the memory cap.
                rows.append(tuple(map(sys.intern, row)))
                read = reader.line_num
            break
        except csv.Error:
            misquoted.append(len(rows))
            rows.append(_parse_misquoted(lines[start + read], delimiter))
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


def _is_typed(cells: Row) -> bool:
    kinds = [kind for kind in map(kind_of, cells) if kind != "empty"]
    return len(kinds) > 1 and set(kinds) in ({"number"}, {"date"})


def _parse_misquoted(line: str, delimiter: str) -> Row:
    end = re.escape(delimiter)
    fields = re.findall(rf'(?: *"((?:[^"\\]|""|\\.)*)" *|([^{end}]*)){end}', line.rstrip("\r\n") + delimiter)
    return [bare or re.sub(r'["\\]"', '"', inner) for inner, bare in fields]
