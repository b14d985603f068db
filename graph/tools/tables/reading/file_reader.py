"""Read one file into Parquet tables beside it. The content decides the format, more than the name."""

import gc
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

import duckdb

from graph.errors import ToolError
from graph.text import storable
from graph.tools.files.archives import unpack
from graph.tools.files.decoding import decode
from graph.tools.files.types import file_type, is_web_page
from graph.tools.tables.engine import QuerySession, open_session
from graph.tools.tables.file_manifest import Manifest, ParsedTable
from graph.tools.tables.profile import keep_table
from graph.tools.tables.reading.cells import Grid, Unreadable, check_width, plain
from graph.tools.tables.reading.convert import convert_grid
from graph.tools.tables.reading.delimited import is_evidently_delimited, read_delimited
from graph.tools.tables.reading.json_records import read_json
from graph.tools.tables.reading.large import convert_large
from graph.tools.tables.reading.layout import lay_out
from graph.tools.tables.reading.workbook import read_workbook

MAX_TABLES = 200
_JSON_START = re.compile(r'[\s\[]*\{\s*"')
_TABLES = {".csv", ".tsv", ".psv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".jsonl", ".ndjson"}
_MAYBE_TABLES = {".json", ".txt", ".gz", ""}
_Converted = tuple[Path, Grid]


def read_file(source: Path, name: str, cache_dir: Path) -> Manifest:
    warnings: list[str] = []
    tables: list[ParsedTable] = []
    # Rows hold no cycles, and the collector would go through millions of them again and again.
    gc.disable()
    with open_session(cache_dir) as session:
        try:
            for number, (path, grid) in enumerate(_read(source, name, session, warnings)):
                if number == MAX_TABLES:
                    raise Unreadable(f"it holds more than {MAX_TABLES} tables, which is the limit.")
                table = keep_table(path, source.parent / f"table-{number}.parquet", session)
                check_width(len(table.columns))
                tables.append(replace(table, part=storable(grid.part), remarks=grid.remarks))
        except ToolError as error:
            return Manifest(problem=str(error))
        except Unreadable as error:
            return Manifest(problem=f"{name} cannot be read: {error}")
        except RecursionError:
            return Manifest(problem=f"{name} cannot be read: its values are nested too deeply.")
        except duckdb.OutOfMemoryException:
            return Manifest(problem=f"{name} cannot be read within the memory limit. Share a part of it.")
        except duckdb.Error as error:
            raise ToolError(f"{name} cannot be read: {session.explain(error).splitlines()[0]}") from None
        finally:
            gc.enable()
    return Manifest([replace(tables[0], part="")] if len(tables) == 1 else tables, warnings)


def _read(source: Path, name: str, session: QuerySession, warnings: list[str]) -> Iterable[_Converted]:
    kind, suffix = file_type(source), PurePosixPath(name).suffix.lower()
    if kind == "gz" or suffix in (".zip", ".tar"):
        return _read_archive(source, name, session, warnings)
    if kind in ("xlsx", "xls", "ods", "zip") or suffix in (".xlsx", ".xlsm", ".xlsb", ".ods"):
        return _converted(read_workbook(source, name, warnings), session)
    if suffix in (".parquet", ".pq"):
        try:
            session.connection.read_parquet(str(admitted := session.scratch.admit(source, "table.parquet")))
        except duckdb.Error:
            raise Unreadable("it is corrupt, encrypted or not Parquet. Export it again.") from None
        return [(admitted, Grid())]
    decoded = decode(source.read_bytes())
    text, is_binary, warning = plain(decoded.text), decoded.is_binary, decoded.warning
    del decoded
    is_json = suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(text)
    if suffix in ("", ".txt") and (is_binary or not (is_json or is_evidently_delimited(text))):
        return []  # Prose or code, so it is no failure that it holds no table.
    if kind == "pdf" or (kind and is_binary):
        raise Unreadable(f"despite its name it is a {kind.upper()} file. Share the table as CSV or xlsx.")
    if is_web_page(text):
        raise Unreadable(
            "it is a web page. If it is Slack's sign-in page, the app lacks the files:read scope;"
            " otherwise open it and save it as xlsx or CSV."
        )
    if suffix == ".xls" and (is_binary or not is_evidently_delimited(text)):
        return _converted(read_workbook(source, name, warnings), session)
    if is_binary:
        raise Unreadable("it is not text, or is UTF-16 without a byte order mark. Save it as UTF-8.")
    warnings += [warning] if warning else []
    if is_json:
        return _converted(read_json(text, warnings), session)
    if large := convert_large(text, session):
        return [large]
    return _converted([read_delimited(text)], session)


def _read_archive(
    source: Path, name: str, session: QuerySession, warnings: list[str]
) -> Iterator[_Converted]:
    members = [(PurePosixPath(member), content) for member, content in unpack(source.read_bytes(), name)]
    # Beside source code, JSON and text are settings rather than data.
    is_data = all(member.suffix.lower() in {*_TABLES, *_MAYBE_TABLES, ".md", ".pdf"} for member, _ in members)
    wanted = _TABLES | _MAYBE_TABLES if is_data else _TABLES
    members = [(member, content) for member, content in members if member.suffix.lower() in wanted]
    stems = Counter(member.stem for member, _ in members)
    for number, (member, content) in enumerate(members):
        part = member.stem if stems[member.stem] == 1 else f"{member.parent.name} {member.stem}"
        (path := session.scratch.path / f"member-{number}").write_bytes(content)
        remarks: list[str] = []
        try:
            for converted, grid in _read(path, str(member), session, remarks):
                yield converted, replace(grid, part=f"{part} {grid.part}".strip())
        except (Unreadable, ToolError) as error:
            remarks.append(f"It was left out: {error}")
        warnings += [f"{member}: {remark}" for remark in remarks]


def _converted(sheets: Iterable[Grid], session: QuerySession) -> Iterator[_Converted]:
    grid = None
    for sheet in sheets:
        for grid in [sheet] if sheet.header else lay_out(sheet):
            yield convert_grid(grid, session), grid
    if grid is None:
        raise Unreadable("it is empty, or holds no data.")
