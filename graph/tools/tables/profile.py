"""What the agent is told of a table that has been read. This runs in a worker."""

import re
from pathlib import Path

import duckdb

from graph.text import shorten
from graph.text.result_table import MAX_VALUES, cell_text, value_counts
from graph.tools.tables.engine import QuerySession, open_session
from graph.tools.tables.file_manifest import Manifest, ParsedTable, Remarks
from graph.tools.tables.names import identifier, literal, snake_case
from graph.tools.tables.query import csv_file, first_rows, parquet

PROFILED_COLUMNS = 100
_SAMPLE_ROWS = 3
_KEY = re.compile(r"(^|_)(id|key|code|no|number|sku)$")


def keep_table(written: Path, stored: Path, session: QuerySession) -> ParsedTable:
    """Describe a Parquet file in the session's folder, and move it to where it is kept."""
    table = session.connection.sql(f"FROM {parquet(written)}")
    columns = dict(zip(table.columns, map(str, table.types), strict=True))
    listed = dict(list(columns.items())[:PROFILED_COLUMNS])
    table = table.project(", ".join(map(identifier, listed)))
    [(count,)] = table.count("*").fetchall()
    sample = [[shorten(cell_text(cell), 40) for cell in row] for row in first_rows(table, _SAMPLE_ROWS)]
    notes = _notes(table, listed, count) if count > _SAMPLE_ROWS else {}
    written.replace(stored)
    return ParsedTable("", stored.name, columns, count, sample, Remarks(), notes)


def read_saved_result(source: Path, columns: dict[str, str], cache_dir: Path) -> Manifest:
    """A database's rows are read exactly as they were written: nothing is guessed or set aside."""
    with open_session(cache_dir) as session:
        path, written = session.scratch.admit(source, "saved.csv"), session.scratch.path / "saved.parquet"
        rows = csv_file(path, columns, ",", "new_line = '\\n', allow_quoted_nulls = false")
        session.connection.execute(f"COPY (FROM {rows}) TO {literal(written)}")
        return Manifest([keep_table(written, source.parent / "table-0.parquet", session)])


def _notes(table: duckdb.DuckDBPyRelation, columns: dict[str, str], count: int) -> dict[str, str]:
    """The values of each column that has few, and whether each that is named like a key is one."""
    names = [name for name, kind in columns.items() if kind in ("VARCHAR", "BOOLEAN", "BIGINT", "INTEGER")]
    if not names:
        return {}
    # The first rows rule out most columns cheaply.
    counts = ", ".join(f"count(DISTINCT {identifier(name)})" for name in names)
    [early] = table.limit(1_000).aggregate(counts).fetchall()
    notes = {}
    for name, distinct in zip(names, early, strict=True):
        column = identifier(name)
        if distinct <= MAX_VALUES and (columns[name] == "VARCHAR" or distinct * 2 <= count):
            groups = table.aggregate(f"{column}, count(*)", column).order("2 DESC, 1")
            if listed := value_counts(groups.limit(MAX_VALUES + 1).fetchall()):
                notes[name] = listed
        if name not in notes and _KEY.search(snake_case(name)):
            [(distinct,)] = table.aggregate(f"count(DISTINCT {column})").fetchall()
            notes[name] = "unique" if distinct == count else f"not unique: {distinct:,} different values"
    return notes
