"""Read one file into Parquet tables beside it. The content decides the format, more than the name."""

import gc
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

import duckdb

from graph.errors import ToolError
from graph.text import shorten, storable
from graph.tools.files.decoding import decode
from graph.tools.files.types import file_type
from graph.tools.results.table import cell_text
from graph.tools.tables.engine import Session, open_session
from graph.tools.tables.manifest import Manifest, ParsedTable, Remarks
from graph.tools.tables.query import first_rows, parquet
from graph.tools.tables.reading.cells import Grid, Unreadable, check_width
from graph.tools.tables.reading.convert import convert_grid
from graph.tools.tables.reading.delimited import NO_DELIMITER, find_delimiter, read_delimited
from graph.tools.tables.reading.records import read_json

MAX_TABLES = 200
_SAMPLE_ROWS = 3
_WEB_PAGE = re.compile(rb"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body|table)\b", re.IGNORECASE)
_JSON_START = re.compile(rb'\s*(\[\s*)*\{\s*"')


def read_file(source: Path, name: str, cache_dir: Path) -> Manifest:
    # These files may well be prose or code, and then it is no failure that they hold no table.
    may_be_prose = PurePosixPath(name).suffix.lower() in ("", ".txt")
    warnings: list[str] = []
    with open_session(cache_dir) as session, _collector_paused():
        try:
            tables = _read_tables(source, name, session, warnings, may_be_prose=may_be_prose)
        except ToolError as error:
            return Manifest(problem=str(error))
        except Unreadable as error:
            return Manifest(problem=None if may_be_prose else f"{name} cannot be read: {error}")
        except RecursionError:
            return Manifest(problem=f"{name} cannot be read: its values are nested too deeply.")
        except duckdb.OutOfMemoryException:
            return Manifest(
                problem=f"{name} cannot be read within the memory limit. Share a smaller part of it."
            )
        except duckdb.Error as error:
            raise ToolError(f"{name} cannot be read: {session.explain(error).splitlines()[0]}") from None
    return Manifest([replace(tables[0], part="")] if len(tables) == 1 else tables, warnings)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and the collector would go through millions of them again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _read_tables(
    source: Path, name: str, session: Session, warnings: list[str], *, may_be_prose: bool
) -> list[ParsedTable]:
    suffix, content = PurePosixPath(name).suffix.lower(), source.read_bytes()
    if not content or content.isspace():
        raise Unreadable("it is empty.")
    if _WEB_PAGE.match(content[:1_024].removeprefix(b"\xef\xbb\xbf")):
        raise Unreadable(
            "it is a web page. If it is Slack's sign-in page, the app lacks the files:read scope;"
            " otherwise open it and save it as xlsx or CSV."
        )
    kind, decoded = file_type(content), decode(content)
    if kind in ("xlsx", "xls", "ods", "zip") or (
        decoded.is_binary and suffix.startswith(".xls") and not kind
    ):
        from graph.tools.tables.reading.workbook import read_workbook

        return _store_all(read_workbook(source, name, warnings), source.parent, session)
    if suffix in (".parquet", ".pq") or (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
        try:
            return [_describe(session.scratch.admit(source, "table.parquet"), source.name, session)]
        except duckdb.Error:
            raise Unreadable("it is corrupt, encrypted or not Parquet. Export it again.") from None
    if kind == "pdf" or (kind and decoded.is_binary):
        raise Unreadable(f"despite its name it is a {kind.upper()} file. Share the table as CSV or xlsx.")
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".ods") or (suffix == ".xls" and content.startswith(b"<?xml")):
        raise Unreadable("it is corrupt, or is not a workbook. Save it again as xlsx or CSV.")
    if decoded.is_binary:
        raise Unreadable(
            "it is not text, or is UTF-16 without a byte order mark. Save it as UTF-8 CSV or xlsx."
        )
    warnings += filter(None, [decoded.warning])
    text = decoded.text.encode()
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(text[:1_024]):
        return _store_all(read_json(text.decode(), warnings), source.parent, session)
    if (may_be_prose or suffix == ".xls") and not _is_evidently_delimited(text):
        raise Unreadable("it is corrupt, or is not a workbook. Save it again as xlsx or CSV.")
    target = session.scratch.path / "table-0.parquet"
    grid = read_delimited(text, source if text == content else None, session, target)
    return [_store(grid, target, source.parent, session)]


def _is_evidently_delimited(text: bytes) -> bool:
    delimiter = find_delimiter(text)
    lines = [line for line in text[:16_384].splitlines()[:50] if line.strip()]
    # Prose has a space after its commas, and code ends its lines with the semicolon.
    separator = re.compile(re.escape(delimiter.encode()) + rb"\S")
    separated = sum(bool(separator.search(line.strip())) for line in lines)
    return delimiter != NO_DELIMITER and separated >= max(2, len(lines) * 0.7)


def _store_all(grids: Iterable[Grid], folder: Path, session: Session) -> list[ParsedTable]:
    tables = []
    for number, grid in enumerate(grids):
        if number == MAX_TABLES:
            raise Unreadable(f"it holds more than {MAX_TABLES} tables, which is the limit.")
        target = session.scratch.path / f"table-{number}.parquet"
        convert_grid(grid, session, target)
        tables.append(_store(grid, target, folder, session))
    if not tables:
        raise Unreadable("it holds no data.")
    return tables


def _store(grid: Grid, written: Path, folder: Path, session: Session) -> ParsedTable:
    table = _describe(written, written.name, session)
    written.replace(folder / written.name)
    return replace(table, part=storable(grid.part), remarks=grid.remarks)


def _describe(path: Path, stored_as: str, session: Session) -> ParsedTable:
    relation = session.connection.sql(f"FROM {parquet(path)}")
    check_width(len(relation.columns))
    [(count,)] = relation.count("*").fetchall()
    sample = [[shorten(cell_text(cell), 40) for cell in row] for row in first_rows(relation, _SAMPLE_ROWS)]
    columns = dict(zip(relation.columns, map(str, relation.types), strict=True))
    return ParsedTable("", stored_as, columns, count, sample, Remarks())
