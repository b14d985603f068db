"""A SQLite file, opened read-only."""

import asyncio
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from graph.errors import InvalidArguments, ToolError
from graph.tools.databases.database import CONNECT_SECONDS, STATEMENT_SECONDS, Database
from graph.tools.databases.result_rows import Rows
from graph.tools.tables.names import identifier

_QUOTED = re.compile(r"""'[^']*'|`[^`]*`|\[[^]]*]|--.*|/\*[\s\S]*?\*/|"((?:[^"]|"")+)["]""")
_MAX_VALUE_BYTES = 2_000_000
_TABLES = "SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite_%'"
_KEYS = """
    SELECT 'PRIMARY KEY (' || group_concat(name, ', ') || ')' FROM pragma_table_info(:table) WHERE pk
    UNION ALL
    SELECT 'FOREIGN KEY (' || group_concat("from", ', ') || ') REFERENCES ' || "table"
           || coalesce('(' || group_concat("to", ', ') || ')', '')
    FROM pragma_foreign_key_list(:table) GROUP BY id
"""


class Sqlite(Database):
    product, dialect = "SQLite", "sqlite"

    async def select(self, sql: str, rows: Rows, seconds: float = STATEMENT_SECONDS) -> None:
        async with self._slots.slot():
            await asyncio.to_thread(self._select, sql, rows, seconds)

    async def catalog(self) -> Sequence[Sequence[Any]]:
        return await asyncio.to_thread(lambda: list(self._catalog()))

    def _select(self, sql: str, rows: Rows, seconds: float) -> None:
        with self._connection(seconds) as conn:
            conn.execute("PRAGMA query_only = true")
            conn.set_authorizer(_authorize)
            cursor = conn.execute(_QUOTED.sub(_as_name, sql))
            rows.start([column[0] for column in cursor.description])
            all(map(rows.add, cursor))

    def _catalog(self) -> Iterator[Sequence[Any]]:
        with self._connection(STATEMENT_SECONDS) as conn:
            for table, definition in conn.execute(f"{_TABLES} ORDER BY 1").fetchall():
                try:
                    columns = conn.execute("SELECT name, type FROM pragma_table_info(?)", [table]).fetchall()
                except sqlite3.OperationalError:
                    continue  # A view of a table that is gone, or one that needs an extension.
                for column, kind in columns:
                    is_countable = bool(re.search("^$|char|text|bool|int", kind, re.IGNORECASE))
                    yield identifier(table), identifier(column), kind, None, is_countable
                for (key,) in conn.execute(_KEYS, {"table": table}):
                    yield identifier(table), None, key, None, False
                # SQLite keeps comments only as part of the statement that made the table.
                if re.search(r"--|/\*|\bcheck\b", definition, re.IGNORECASE):
                    yield identifier(table), None, None, re.sub("--(.*)", r"/*\1 */", definition), False

    @contextmanager
    def _connection(self, seconds: float) -> Iterator[sqlite3.Connection]:
        path, deadline = Path(self.url.removeprefix("sqlite:///")).absolute(), time.monotonic() + seconds
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", CONNECT_SECONDS, uri=True)) as conn:
                conn.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
                conn.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
                conn.execute("SELECT 1 FROM sqlite_master LIMIT 1")
                yield conn
        except sqlite3.Error as error:
            cause = getattr(error, "sqlite_errorname", "")
            if cause == "SQLITE_INTERRUPT":
                raise self.too_slow(seconds) from None
            if cause in ("SQLITE_CANTOPEN", "SQLITE_NOTADB", "SQLITE_BUSY", "SQLITE_CORRUPT"):
                raise ToolError(f"The database {self.name} cannot be read: {error}.") from None
            raise InvalidArguments({"sql": str(error)}) from None


def _authorize(action: int, _name: str | None, value: str | None, *_: object) -> int:
    """A read-only connection still lets ATTACH, VACUUM INTO and changes of settings through."""
    is_refused = action == sqlite3.SQLITE_ATTACH or (action == sqlite3.SQLITE_PRAGMA and value is not None)
    return sqlite3.SQLITE_DENY if is_refused else sqlite3.SQLITE_OK


def _as_name(quoted: re.Match[str]) -> str:
    """SQLite takes a misspelt "name" for text, whose sum is 0. In backticks it is an error."""
    return "`" + quoted[1].replace('""', '"').replace("`", "``") + "`" if quoted[1] else quoted[0]
