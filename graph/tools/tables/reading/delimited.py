"""CSV and its relatives."""

import csv
import io
import re
import sys
from collections import Counter
from pathlib import Path

import duckdb

from graph.tools.tables.engine import Session
from graph.tools.tables.manifest import Remarks
from graph.tools.tables.names import identifier, literal
from graph.tools.tables.query import parquet
from graph.tools.tables.reading.cells import PADDING, Grid, Row, Unreadable, cell_at, filled, row_list
from graph.tools.tables.reading.columns import kind_of
from graph.tools.tables.reading.convert import SAMPLE_ROWS, convert, convert_grid, csv_source
from graph.tools.tables.reading.header import find_header
from graph.tools.tables.reading.layout import RULE, lay_out
from graph.tools.tables.reading.numbers import survey_numbers
from graph.tools.tables.reading.totals import LATER_LABEL, TOTAL_LABEL, lacks_labels, may_hold_total_label

LARGE_BYTES = 1024 * 1024
NO_DELIMITER = "\x1f"
# In order of preference: commas also occur inside numbers and sentences.
_DELIMITERS = "\t;|,"
_SAMPLE_BYTES = 128 * 1024
_DECLARATION = re.compile(rb'"?sep=([^\r\n])"?[\t;,]*(?=[\r\n])', re.IGNORECASE)

csv.field_size_limit(2**31 - 1)


def find_delimiter(content: bytes) -> str:
    if declared := _DECLARATION.match(content):
        return declared[1].decode()
    lines = _lines(content[:_SAMPLE_BYTES])[:200]
    best, best_score = NO_DELIMITER, (0, False)
    for delimiter in _DELIMITERS:
        rows = [row for row in _parse(lines, delimiter, []) if row and not row[0].startswith("# ")]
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
        return NO_DELIMITER
    return best


def read_delimited(content: bytes, original: Path | None, session: Session, target: Path) -> Grid:
    """Write the table to `target`. `original` is a file that holds exactly `content`, if there is one."""
    delimiter = find_delimiter(content)
    if declared := _DECLARATION.match(content):
        content, original = content[declared.end() :], None
    if len(content) > LARGE_BYTES and (grid := _read_tidy(content, original, delimiter, session, target)):
        return grid
    remarks, misquoted, joined = Remarks(), list[int](), list[int]()
    rows = _parse(_lines(content), delimiter, misquoted, joined)
    if joined:
        remarks.warnings.append(
            f"In {row_list(joined)}, quotation marks join lines that could each be a row."
            " They were assumed to hold one value. If the marks are stray, remove them."
        )
    if misquoted:
        remarks.warnings.append(
            f"Quotation marks do not pair up in {row_list(misquoted)}. Check those values."
        )
    if not (grid := lay_out(rows, remarks, is_delimited=True)):
        raise Unreadable("it is empty.")
    grid.leans_european, grid.has_comma_delimiter = delimiter == ";", delimiter == ","
    convert_grid(grid, session, target)
    return grid


def _read_tidy(
    content: bytes, original: Path | None, delimiter: str, session: Session, target: Path
) -> Grid | None:
    """Let DuckDB read the file itself, several times faster. None if any row needs a closer look."""
    head_lines, misquoted = _lines(content[:_SAMPLE_BYTES])[:SAMPLE_ROWS], list[int]()
    head = _parse(head_lines, delimiter, misquoted)
    # The last row may have been cut, perhaps inside quotation marks.
    head = head[: misquoted[0] - 1 if misquoted else -1]
    if not any(map(filled, head)) or re.search(re.escape(delimiter) + ' +"', "".join(head_lines)):
        return None
    remarks = Remarks()
    header = find_header(head, remarks)
    width, sample = len(header.labels), [row for row in head[header.body_start :] if row]
    preamble = "".join(cell for row in head[: header.body_start] for cell in row)
    if width < 2 or not sample or "\n" in preamble or "\r" in preamble:
        return None
    tail_misquoted: list[int] = []
    tail = [row for row in _parse(_lines(content[-8_192:])[1:], delimiter, tail_misquoted) if row]
    is_unused = (not any(cell_at(row, index) for row in [header.labels, *sample]) for index in range(width))
    if not tail or len(filled(tail[-1])) < 2 or lacks_labels(tail[-1], sample[:25]) or any(is_unused):
        return None
    # The tail may have been cut inside quotation marks, and then its cells are not the file's.
    if not tail_misquoted and all(len(row) == width for row in tail):
        sample += tail
    if original and header.body_start == 1:
        path = session.scratch.admit(original, "original.csv")
    else:
        path = session.scratch.path / "trimmed.csv"
        path.write_bytes(memoryview(content)[len("".join(head_lines[: header.body_start - 1]).encode()) :])
    first_cell = f"coalesce({', '.join(f'c{index}' for index in range(width))}, '')"
    first_label = re.sub(r"([^\w\s])", lambda sign: re.escape(sign[0]), filled(head[header.row or 0])[0])
    untidy = literal(rf"(?i)\s*(?:{TOTAL_LABEL}|{RULE}|# .*|{first_label})?\s*")
    records = csv_source(path, delimiter, width)
    source = (
        f"(FROM {records}"
        f" WHERE CASE WHEN regexp_full_match({first_cell}, {untidy}) THEN error('untidy') ELSE true END)"
    )
    grid = Grid(
        header.labels, [], remarks, leans_european=delimiter == ";", has_comma_delimiter=delimiter == ","
    )
    grid.padding = "".join(space for space in PADDING if space.encode()[:1] in content)
    try:
        convert(source, grid, sample, session, target)
    except (duckdb.InvalidInputException, duckdb.ConversionException):
        return None
    table = session.connection.sql(f"FROM {parquet(target)}")
    body = memoryview(content)[len("".join(head_lines[: header.body_start]).encode()) :]
    if may_hold_total_label(body) and _has_later_total_label(table):
        return None
    if b'"' in content:
        [(count,)] = table.count("*").fetchall()
        line_end = "\n" if b"\n" in content else "\r"
        has_more_lines = content.count(line_end.encode(), 0, -1) >= header.body_start + count
        if has_more_lines and _may_hide_rows(session.connection.sql(f"FROM {records}"), delimiter, line_end):
            return None
    return grid


def _may_hide_rows(records: duckdb.DuckDBPyRelation, delimiter: str, line_end: str) -> bool:
    """Rows that stray quotation marks have swallowed leave whole rows' worth of delimiters in a cell."""
    checks = [
        f"CASE WHEN contains({cell}, {literal(line_end)}) AND contains({cell}, {literal(delimiter)})"
        f" THEN (len(split({cell}, {literal(delimiter)})) - 1) % {len(records.columns) - 1} = 0 END"
        for cell in records.columns
    ]
    return bool(records.filter(" OR ".join(checks)).limit(1).fetchall())


def _has_later_total_label(relation: duckdb.DuckDBPyRelation) -> bool:
    label = literal(f"(?i){LATER_LABEL}")
    return any(
        relation.filter(f"regexp_full_match({identifier(name)}, {label})").limit(1).fetchall()
        for name, kind in zip(relation.columns[1:], relation.types[1:], strict=True)
        if str(kind) == "VARCHAR"
    )


def _lines(content: bytes) -> list[str]:
    # Only a sample's cut ends can be invalid by now.
    return list(io.TextIOWrapper(io.BytesIO(content), "utf-8", errors="ignore", newline=""))


def _is_one_column_of_numbers(lines: list[str]) -> bool:
    """Such as "amount", "1,50", "2", which would otherwise be split at the comma."""
    values = [line.strip() for line in lines if line.strip()]
    return "," not in values[0] and survey_numbers(values[1:-1] or values[1:]) is not None


def _parse(
    lines: list[str], delimiter: str, misquoted: list[int], joined: list[int] | None = None
) -> list[Row]:
    """A stray quotation mark affects its own line only, rather than swallowing those below.

    Such rows' numbers are added to `misquoted`, and to `joined` those that may have swallowed others.
    """
    rows: list[Row] = []
    start = 0
    while start < len(lines):
        remaining = map(lines.__getitem__, range(start, len(lines)))
        reader, read = csv.reader(remaining, delimiter=delimiter, skipinitialspace=True, strict=True), 0
        try:
            for row in reader:
                if reader.line_num > read + 1:
                    spanned = lines[start + read : start + reader.line_num]
                    apart = _as_rows(spanned, delimiter, {len(row), len(rows[-1]) if rows else 0})
                    if _share_a_typed_column(apart):
                        misquoted += [len(rows) + 1, len(rows) + len(apart)]
                        rows += apart
                        read = reader.line_num
                        continue
                    if apart and joined is not None and not _is_prose(row, delimiter):
                        joined.append(len(rows) + 1)
                # Cells repeat a lot, and sharing them is what lets 100 MB fit under the memory cap.
                rows.append(tuple(map(sys.intern, row)))
                read = reader.line_num
            break
        except csv.Error:
            rows.append(_parse_misquoted(lines[start + read], delimiter))
            misquoted.append(len(rows))
            start += read + 1
    return rows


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
