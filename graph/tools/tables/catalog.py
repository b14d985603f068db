"""A thread's tables: which files hold them, what they are called, and what the agent is told."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from graph.errors import ToolError
from graph.text import shorten
from graph.text.result_table import markdown_row
from graph.thread.files import MAX_FILE_BYTES, StoredFile
from graph.tools.files.cache import cached_path, erase_deleted, file_folder
from graph.tools.tables import worker_calls
from graph.tools.tables.file_manifest import Manifest, ParsedTable
from graph.tools.tables.names import claim, identifier, snake_case
from graph.tools.tables.scratch import sweep_scratch
from graph.tools.tool import ToolContext
from graph.tools.workers.isolation import Caps, run_isolated

_READABLE = {".csv", ".tsv", ".tab", ".psv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ""}
_READABLE |= {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".zip", ".gz", ".tar", ".tgz"}
# Shared as data, so people should hear that they cannot be read. Other files may be another agent's.
_UNSUPPORTED = {".bz2", ".xz", ".zst", ".7z", ".rar", ".numbers", ".sav", ".dta", ".pkl"}
_UNSUPPORTED |= {".sas7bdat", ".db", ".sqlite", ".duckdb", ".mdb", ".accdb", ".avro", ".orc", ".feather"}
_FORMATS = "CSV, TSV, Excel, JSON, JSON Lines or Parquet"
_LIGHT_BYTES = 256 * 1024
_RETRY_SECONDS = 600
_BRIEF_CHARACTERS = 16_000
_LISTED_COLUMNS = 100
_SAMPLED_COLUMNS = 30
_LISTED_REMARKS = 12


@dataclass(frozen=True)
class Table:
    name: str
    file: StoredFile
    path: Path
    parsed: ParsedTable
    warnings: list[str]

    def heading(self) -> str:
        source = self.file.name + (f", {self.parsed.part}" if self.parsed.part else "")
        return f"Table {identifier(self.name)} (from {source}), rows: {self.parsed.row_count:,}"

    def description(self) -> str:
        columns = [f"{identifier(name)} {shorten(kind, 120)}" for name, kind in self.parsed.columns.items()]
        if len(columns) > _LISTED_COLUMNS:
            columns[_LISTED_COLUMNS:] = [f"and {len(columns) - _LISTED_COLUMNS} more (see DESCRIBE)"]
        lines = [self.heading(), "Columns: " + ", ".join(columns)]
        if self.parsed.sample:
            lines += ["First rows:", *(markdown_row(row[:_SAMPLED_COLUMNS]) for row in self.parsed.sample)]
        lines += _bullets([*dict.fromkeys(self.warnings + self.parsed.remarks.hints)], 60)
        return "\n".join(lines + [f"{identifier(name)}: {note}" for name, note in self.parsed.notes.items()])


@dataclass
class Catalog:
    tables: list[Table] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    other_files: list[str] = field(default_factory=list)
    news: list[str] = field(default_factory=list)
    """What the thread was told about files that were read just now, so after any brief."""

    def brief(self) -> str:
        # If not all fit, the newest are the likeliest to be asked about.
        room = _BRIEF_CHARACTERS
        parts: list[str] = []
        for table in reversed(self.tables):
            text = shorten(table.description(), _BRIEF_CHARACTERS)
            parts.insert(0, text if len(text) <= room else f"{table.heading()} (see DESCRIBE)")
            room -= len(parts[0])
            if room < -_BRIEF_CHARACTERS / 2:
                parts.insert(0, "There are older tables too (see SHOW TABLES).")
                break
        return "\n\n".join([*(parts or ["This thread has no tables."]), *self._unread()])

    def summary(self) -> str:
        names = shorten(", ".join(identifier(table.name) for table in self.tables), 2_000)
        return "\n".join([f"Tables: {names}." if names else "This thread has no tables.", *self._unread()])

    def _unread(self) -> list[str]:
        others = shorten(", ".join(self.other_files), 1_000)
        return self.problems[-20:] + ([f"Not tables, not being {_FORMATS}: {others}."] if others else [])


async def open_catalog(cache_dir: Path, context: ToolContext) -> Catalog:
    """Read any file that has not been read yet, and tell the thread what was assumed."""
    files = await context.files.all()
    await asyncio.to_thread(erase_deleted, cache_dir, context.files.thread_id, files)
    catalog = Catalog()
    results = await context.files.queries.saved() if files else {}
    # A saved result has the name that it was promised, even if a sheet would have the same.
    taken = {PurePosixPath(name).stem for name in results}
    for file in files:
        path = PurePosixPath(file.name)
        if path.suffix.lower() not in _READABLE | _UNSUPPORTED:
            catalog.other_files.append(file.name)
            continue
        folder = await file_folder(cache_dir, context.files.thread_id, file)
        manifest = saved = Manifest.load(folder)
        if manifest is None or (manifest.retry_at and manifest.retry_at < time.time()):
            manifest = await _read(cache_dir, context, file, folder, results.get(file.name))
        if notice := _notice(file, manifest):
            await context.tell(f"table:{file.id}", notice)
            if manifest is not saved:
                catalog.news.append(notice)
        if manifest.problem:
            catalog.problems.append(manifest.problem)
        elif not manifest.tables:
            catalog.other_files.append(file.name)
        for table in manifest.tables:
            stem = PurePosixPath(file.name.removesuffix(".gz")).stem
            name = (
                stem if file.name in results else claim(snake_case(f"{stem} {table.part}") or "data", taken)
            )
            warnings = manifest.warnings + table.remarks.warnings
            catalog.tables.append(Table(name, file, folder / table.parquet, table, warnings))
    return catalog


async def _read(
    cache_dir: Path, context: ToolContext, file: StoredFile, folder: Path, columns: dict[str, str] | None
) -> Manifest:
    suffix = PurePosixPath(file.name).suffix.lower()
    if suffix in _UNSUPPORTED:
        manifest = Manifest(
            problem=f"{file.name} cannot be read: {suffix} is not supported. Share {_FORMATS}."
        )
    elif file.size > MAX_FILE_BYTES:
        manifest = Manifest(problem=f"{file.name} is over the limit of {MAX_FILE_BYTES // 2**20} MB.")
    else:
        try:
            source = await cached_path(cache_dir, context.files, file)
        except ToolError as error:
            return Manifest(problem=str(error))
        try:
            caps = Caps(heavy=file.size > _LIGHT_BYTES or suffix in (".zip", ".gz", ".tgz"))
            what = f"Reading {file.name}"
            if columns:
                await run_isolated(worker_calls.read_saved, source, columns, cache_dir, what=what, caps=caps)
            else:
                await run_isolated(worker_calls.read, source, file.name, cache_dir, what=what, caps=caps)
            return Manifest.load(folder) or Manifest(problem=f"{file.name} was deleted from the thread.")
        except ToolError as error:
            sweep_scratch(cache_dir)
            manifest = Manifest(problem=str(error), retry_at=time.time() + _RETRY_SECONDS)
    with suppress(OSError):
        manifest.save(folder)
    return manifest


def _notice(file: StoredFile, manifest: Manifest) -> str | None:
    warnings = manifest.warnings + [
        f"{table.part}: {warning}" if table.part else warning
        for table in manifest.tables
        for warning in table.remarks.warnings
    ]
    if not warnings:
        return manifest.problem
    return "\n".join([f"How {file.name} was read:", *_bullets(warnings, _LISTED_REMARKS)])


def _bullets(remarks: list[str], most: int) -> list[str]:
    more = [f"• And {len(remarks) - most} more remarks like these."] if len(remarks) > most else []
    return [f"• {remark}" for remark in remarks[:most]] + more
