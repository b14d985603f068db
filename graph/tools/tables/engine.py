"""A worker's DuckDB, locked to its scratch folder.

Starting DuckDB costs ten times what a small query does, so the instance is kept. Each call gets
its own connection and an empty folder, and so sees nothing of the call before.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from graph.tools.tables.names import literal
from graph.tools.tables.scratch import Scratch, sweep_scratch

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    # Its time grows with the square of the number of columns.
    "disabled_optimizers": "common_subexpressions",
    "enable_external_file_cache": False,
    "memory_limit": "1GB",
    "temp_directory": "",
    "threads": min(4, os.cpu_count() or 1),
}


@dataclass(frozen=True)
class QuerySession:
    connection: duckdb.DuckDBPyConnection
    scratch: Scratch

    def explain(self, error: duckdb.Error) -> str:
        """The error's text, without this machine's paths."""
        return str(error).replace(f"{self.scratch.path}/", "")[:1_500]


_engines: dict[Path, QuerySession] = {}


@contextmanager
def open_session(cache_dir: Path) -> Iterator[QuerySession]:
    engine = _engine(cache_dir)
    try:
        with engine.connection.cursor() as connection:
            yield QuerySession(connection, engine.scratch)
    finally:
        engine.scratch.clear()


def _engine(cache_dir: Path) -> QuerySession:
    if (engine := _engines.get(cache_dir)) and _is_sound(engine):
        return engine
    while _engines:
        _, old = _engines.popitem()
        old.connection.close()
        old.scratch.close()
    sweep_scratch(cache_dir)
    scratch = Scratch(cache_dir)
    connection = duckdb.connect(config=_SETTINGS)
    connection.execute(
        f"SET allowed_directories = [{literal(scratch.path)}]; SET GLOBAL TimeZone = 'UTC';"
        "SET GLOBAL python_enable_replacements = false; SET enable_external_access = false;"
        "SET lock_configuration = true"
    )
    _engines[cache_dir] = QuerySession(connection, scratch)
    return _engines[cache_dir]


def _is_sound(engine: QuerySession) -> bool:
    try:
        # After an internal error DuckDB refuses everything until it is started again.
        engine.connection.execute("SELECT 1")
    except duckdb.Error:
        return False
    return engine.scratch.path.is_dir()
