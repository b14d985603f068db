"""Let DuckDB read a large CSV itself, which is ten times as fast. Only its two ends are laid out here."""

import re
from pathlib import Path

import duckdb

from graph.tools.tables.engine import QuerySession
from graph.tools.tables.names import literal
from graph.tools.tables.query import NUMBER_TYPES, parquet
from graph.tools.tables.reading.cells import Grid, Row, cell_at, filled
from graph.tools.tables.reading.convert import SAMPLE_ROWS, convert, csv_source
from graph.tools.tables.reading.delimited import SAMPLE_CHARACTERS, find_delimiter, parse_rows, split_lines
from graph.tools.tables.reading.header import find_header
from graph.tools.tables.reading.layout import RULE, pick_records
from graph.tools.tables.reading.totals import LATER_LABEL, TOTAL_LABEL, may_be_total

LARGE_BYTES = 1024 * 1024
_TAIL_ROWS = 40


def convert_large(text: str, session: QuerySession) -> tuple[Path, Grid] | None:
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
    grid = Grid(head, delimiter=delimiter)
    grid.header, start = find_header(grid)
    width, sample = len(grid.header), [row for row in head[start:] if row]
    is_unused = (not any(cell_at(row, n) for row in [grid.header, *sample]) for n in range(width))
    if width < 2 or not sample or any(is_unused) or re.search("[\r\n]", "".join(map("".join, head[:start]))):
        return None
    tail, footer, footer_length = _tail(text, delimiter, sample)
    body = text[len("".join(head_lines[: start - 1])) : len(text) - footer_length]
    (path := session.scratch.path / "body.csv").write_text(body, "utf-8", newline="")
    records = csv_source(path, delimiter, width)
    try:
        target = convert(_if_tidy(records, grid.header), grid, sample + tail, session)
    except (duckdb.InvalidInputException, duckdb.ConversionException):
        return None
    table = session.connection.sql(f"FROM {parquet(target)}")
    [(count,)] = table.count("*").fetchall()
    if _needs_closer_look(session.connection.sql(f"FROM {records}"), body, count, delimiter):
        return None
    sums = (f"fsum(#{n})" if kind.id in NUMBER_TYPES else "0" for n, kind in enumerate(table.types, 1))
    above = f"FROM {parquet(target)} WHERE file_row_number < {count - len(tail)}"
    [totals] = session.connection.sql(above).aggregate(", ".join(sums)).fetchall()
    grid.rows = tail + footer
    kept = pick_records(grid, 0, start + count - len(tail), totals)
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
    untidy = literal(rf"(?i)\s*(?:{TOTAL_LABEL.pattern}|{RULE.pattern}|# .*|{first_label})?\s*")
    return f"(FROM {records} WHERE if(regexp_full_match({first_cell}, {untidy}), error('untidy'), true))"


def _needs_closer_look(records: duckdb.DuckDBPyRelation, body: str, count: int, delimiter: str) -> bool:
    cells, mark, line_end = records.columns, literal(delimiter), "\n" if "\n" in body else "\r"
    # Groups that have totals have one near the start or at the end, which is looked at anyway.
    labelled = (f"regexp_full_match({cell}, {literal(LATER_LABEL.pattern)})" for cell in cells[1:])
    suspects = records.limit(30_000).filter(" OR ".join(labelled))
    if '"' in body and body.count(line_end, 0, -1) > count:
        # Rows that stray quotation marks have swallowed leave whole rows' worth of delimiters in a cell.
        swallowed = (
            f"if(contains({cell}, '{line_end}') AND contains({cell}, {mark}),"
            f" (len(split({cell}, {mark})) - 1) % {len(cells) - 1} = 0, false)"
            for cell in cells
        )
        suspects = suspects.union(records.filter(" OR ".join(swallowed)))
    return bool(suspects.limit(1).fetchall())
