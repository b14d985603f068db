"""Let DuckDB read a large CSV itself, which is ten times as fast. Only its two ends are laid out here."""

import re
from pathlib import Path

import duckdb

from graph.tools.tables.engine import Session
from graph.tools.tables.names import identifier, literal
from graph.tools.tables.query import NUMBER_TYPES, parquet
from graph.tools.tables.reading.cells import Grid, Row, cell_at, filled
from graph.tools.tables.reading.convert import SAMPLE_ROWS, convert, csv_source
from graph.tools.tables.reading.delimited import SAMPLE_CHARACTERS, find_delimiter, parse_rows, split_lines
from graph.tools.tables.reading.header import find_header
from graph.tools.tables.reading.layout import RULE, pick_records
from graph.tools.tables.reading.totals import LATER_LABEL, TOTAL_LABEL, Earlier, may_be_total

LARGE_BYTES = 1024 * 1024
_TAIL_ROWS = 40


def convert_large(text: str, session: Session) -> tuple[Path, Grid] | None:
    """None if the file is small, or a row away from its ends needs a closer look."""
    if len(text) <= LARGE_BYTES:
        return None
    delimiter = find_delimiter(text)
    head_lines = split_lines(text[:SAMPLE_CHARACTERS])[:SAMPLE_ROWS]
    head, misquoted, _ = parse_rows(head_lines, delimiter)
    # The last row may have been cut, perhaps inside quotation marks.
    head = head[: misquoted[0] if misquoted else -1]
    if not any(map(filled, head)) or re.search(re.escape(delimiter) + ' +"', "".join(head_lines)):
        return None
    grid = Grid([], [], delimiter=delimiter)
    header = find_header(head, grid.remarks)
    grid.header, width = header.labels, len(header.labels)
    sample = [row for row in head[header.body_start :] if row]
    is_unused = (not any(cell_at(row, index) for row in [header.labels, *sample]) for index in range(width))
    preamble = "".join(cell for row in head[: header.body_start] for cell in row)
    if width < 2 or not sample or re.search("[\r\n]", preamble) or any(is_unused):
        return None
    tail, footer, footer_length = _tail(text, delimiter, sample)
    start = len("".join(head_lines[: header.body_start - 1]))
    path = session.scratch.path / "body.csv"
    path.write_text(body := text[start : len(text) - footer_length], "utf-8", newline="")
    records = csv_source(path, delimiter, width)
    try:
        target = convert(_if_tidy(records, header.labels), grid, sample + tail, session)
    except (duckdb.InvalidInputException, duckdb.ConversionException):
        return None
    table = session.connection.sql(f"FROM {parquet(target)}")
    [(count,)] = table.count("*").fetchall()
    line_end = "\n" if "\n" in body else "\r"
    has_more_lines = '"' in body and body.count(line_end, 0, -1) > count
    if _has_later_total_label(table) or (
        has_more_lines and _may_hide_rows(session.connection.sql(f"FROM {records}"), delimiter, line_end)
    ):
        return None
    sums = [
        f"coalesce(sum(#{n}), 0)::DOUBLE" if kind.id in NUMBER_TYPES else "0"
        for n, kind in enumerate(table.types, 1)
    ]
    above = session.connection.sql(f"FROM {parquet(target)} WHERE file_row_number < {count - len(tail)}")
    [totals] = above.aggregate(", ".join(sums)).fetchall()
    earlier = Earlier(header.body_start + count - len(tail), dict(enumerate(totals)))
    kept = pick_records(tail + footer, header.labels, grid.remarks, earlier)
    return (target, grid) if kept == list(range(len(tail))) else None


def _tail(text: str, delimiter: str, sample: list[Row]) -> tuple[list[Row], list[Row], int]:
    """The last records, the rows under them that may be totals or notes, and the length of those."""
    lines = split_lines(text[-SAMPLE_CHARACTERS:])[1:][-_TAIL_ROWS:]
    rows, misquoted, _ = parse_rows(lines, delimiter)
    # Values that span lines were perhaps cut, so only the lines after them can be trusted.
    while misquoted or len(rows) != len(lines):
        rows, misquoted, _ = parse_rows(lines := lines[1:], delimiter)
    is_odd = [len(filled(row)) < 2 or may_be_total(row, sample[:25]) for row in rows]
    end = [*is_odd, True].index(True)
    return rows[:end], rows[end:], len("".join(lines[end:]))


def _if_tidy(records: str, labels: list[str]) -> str:
    """The records, with an error at any that begins like a total, a rule, a comment or the header."""
    first_cell = f"coalesce({', '.join(f'c{index}' for index in range(len(labels)))}, '')"
    first_label = re.sub(r"([^\w\s])", lambda sign: re.escape(sign[0]), filled(labels)[0])
    untidy = literal(rf"(?i)\s*(?:{TOTAL_LABEL}|{RULE}|# .*|{first_label})?\s*")
    check = f"CASE WHEN regexp_full_match({first_cell}, {untidy}) THEN error('untidy') ELSE true END"
    return f"(FROM {records} WHERE {check})"


def _may_hide_rows(records: duckdb.DuckDBPyRelation, delimiter: str, line_end: str) -> bool:
    """Rows that stray quotation marks have swallowed leave whole rows' worth of delimiters in a cell."""
    checks = [
        f"CASE WHEN contains({cell}, {literal(line_end)}) AND contains({cell}, {literal(delimiter)})"
        f" THEN (len(split({cell}, {literal(delimiter)})) - 1) % {len(records.columns) - 1} = 0 END"
        for cell in records.columns
    ]
    return bool(records.filter(" OR ".join(checks)).limit(1).fetchall())


def _has_later_total_label(table: duckdb.DuckDBPyRelation) -> bool:
    """Groups that have totals have one near the start or at the end, which is looked at anyway."""
    label, start = literal(f"(?i){LATER_LABEL}"), table.limit(30_000)
    return any(
        start.filter(f"regexp_full_match({identifier(name)}, {label})").limit(1).fetchall()
        for name, kind in zip(table.columns[1:], table.types[1:], strict=True)
        if kind.id == "varchar"
    )
