"""Have DuckDB convert every row to the types proposed from a sample.

A value that does not fit is never rounded or dropped. It stops the pass, joins the sample, and
the types are proposed again. Most files need one pass.
"""

import csv
from itertools import count
from pathlib import Path

import duckdb

from graph.tools.tables.engine import QuerySession
from graph.tools.tables.names import column_names, identifier, literal
from graph.tools.tables.query import csv_file
from graph.tools.tables.reading.cells import Grid, Row, check_width
from graph.tools.tables.reading.columns import Column, propose_readings

SAMPLE_ROWS = 500
_MISFIT = "a value does not fit its column"
_PATIENCE = 8
_DUCKDB_LINE_BYTES = 2_000_000


def convert_grid(grid: Grid, session: QuerySession) -> Path:
    width, staged = len(grid.header), session.scratch.path / "staged.csv"
    with staged.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerow(range(width))
        padded = (row if len(row) == width else [*row, *[""] * width][:width] for row in grid.rows)
        longest = max(map(writer.writerow, padded), default=0)
    sample = grid.rows[:: len(grid.rows) // SAMPLE_ROWS + 1] + grid.rows[-5:]
    source = csv_source(staged, ",", width, max(_DUCKDB_LINE_BYTES, longest * 4))
    return convert(source, grid, sample, session)


def csv_source(path: Path, delimiter: str, width: int, line_bytes: int = _DUCKDB_LINE_BYTES) -> str:
    limits = f"max_line_size = {line_bytes}, buffer_size = {line_bytes * 2}"
    return csv_file(path, {f"c{index}": "VARCHAR" for index in range(width)}, delimiter, limits)


def convert(source: str, grid: Grid, sample: list[Row], session: QuerySession) -> Path:
    """Write `source` as typed Parquet, and add what was done to the grid's remarks."""
    check_width(len(grid.header))
    columns = [
        Column(name, f"c{index}", {row[index] for row in sample if index < len(row)} - {""})
        for index, name in enumerate(column_names(grid.header))
    ]
    target = session.scratch.path / "converted.parquet"
    for passes in count():
        propose_readings(columns, grid)
        if _write(source, columns, session, target):
            break
        _learn_from_misfits(source, columns, session, give_up=passes >= _PATIENCE)
    grid.remarks.warnings += [column.reading.warning for column in columns if column.reading.warning]
    grid.remarks.hints += [hint for column in columns for hint in column.hints()]
    return target


def _write(source: str, columns: list[Column], session: QuerySession, target: Path) -> bool:
    selected = []
    for column in columns:
        value, is_misfit = column.sql()
        # Where the value converts, `coalesce` spares the check, which would convert it again.
        checked = f"coalesce({value}, if({is_misfit}, error('{_MISFIT}'), NULL))"
        selected.append(f"{checked} AS {identifier(column.name)}")
    try:
        session.connection.execute(
            f"COPY (SELECT {', '.join(selected)} FROM {source}) TO {literal(target)} (FORMAT parquet,"
            f" DICTIONARY_SIZE_LIMIT 256, WRITE_BLOOM_FILTER false,"
            f" ROW_GROUP_SIZE {max(2_048, min(122_880, 1_000_000 // len(columns)))})"
        )
    except duckdb.InvalidInputException as error:
        if _MISFIT not in str(error):
            raise
        return False
    return True


def _learn_from_misfits(source: str, columns: list[Column], session: QuerySession, *, give_up: bool) -> None:
    misfits = [f"if({column.sql()[1]}, {column.source}, NULL) AS {column.source}" for column in columns]
    extremes = [f"list_concat(min({column.source}, 50), max({column.source}, 50))" for column in columns]
    [found] = session.connection.execute(
        f"SELECT {', '.join(extremes)} FROM (SELECT {', '.join(misfits)} FROM {source})"
    ).fetchall()
    for column, values in zip(columns, found, strict=True):
        if values and (give_up or column.sample.issuperset(values)):
            column.defeated_by = values[0]
        column.sample.update(values or ())
