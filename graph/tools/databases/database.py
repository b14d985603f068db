"""One configured database: guarded connections, reads, counts and writes."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import psycopg
from psycopg.rows import TupleRow

from graph.errors import InvalidArguments, OutcomeUnknown, PreviewOutdated, ToolError
from graph.text import shorten
from graph.text.secrets import redact
from graph.tools.results.table import MAX_CELL_CHARACTERS, MAX_ROWS, result_table

if TYPE_CHECKING:
    from graph.tools.databases.statements import Write
from graph.tools.workers.fair_share import FairShare

Connection = psycopg.AsyncConnection[TupleRow]

MAX_CONNECTIONS = 4
_CONNECT_SECONDS = 5
_LOCK_SECONDS = 5
_BEGIN = """
    SELECT set_config('statement_timeout', %(limit)s, true),
           set_config('idle_in_transaction_session_timeout', '60s', true),
           set_config('lock_timeout', %(lock)s, true),
           set_config('standard_conforming_strings', 'on', true),
           EXISTS (
               SELECT FROM pg_catalog.pg_roles
               WHERE (rolsuper OR rolname ~ '^pg_(execute|read|write)_server_')
                 AND pg_has_role(session_user, oid, 'MEMBER')
           )
"""
# A read-only transaction does not stop pg_terminate_backend, set_config or dblink. What they have
# in common is to be volatile and compiled. Functions in SQL or PL/pgSQL are the database owner's.
_FUNCTIONS_WITH_EFFECTS = """
    SELECT DISTINCT proname::text
    FROM pg_catalog.pg_proc JOIN pg_catalog.pg_language ON pg_language.oid = prolang
    WHERE proname = ANY(%s::name[]) AND provolatile = 'v'
      AND (lanname IN ('c', 'internal') OR pronamespace = 'pg_catalog'::regnamespace)
      AND NOT 'internal'::regtype = ANY(proargtypes)
    ORDER BY 1
"""
_HARMLESS = re.compile(
    r"(gen_)?random\w*|uuid\w*|gen_salt|clock_timestamp|timeofday|(next|curr|last)val|array_(sample|shuffle)"
    r"|pg_\w+_size|pg_sleep|pg_is_in_recovery|pg_partition_\w+"
)
_KNOCK_ON_EFFECTS = """
    SELECT ARRAY(
               SELECT DISTINCT conrelid::regclass::text FROM pg_catalog.pg_constraint
               WHERE confrelid = to_regclass(%(table)s) AND CASE %(verb)s
                   WHEN 'delete' THEN confdeltype WHEN 'update' THEN confupdtype END IN ('c', 'n', 'd')
               ORDER BY 1
           ),
           EXISTS (
               SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = to_regclass(%(table)s) AND NOT tgisinternal
           )
"""


@dataclass(frozen=True)
class Impact:
    rows: int
    cascades_to: list[str]
    has_triggers: bool


@dataclass(frozen=True)
class Database:
    name: str
    url: str = field(repr=False)
    seconds: float = 30
    _slots: FairShare = field(default_factory=lambda: FairShare(MAX_CONNECTIONS))

    async def select(self, sql: str) -> str:
        async with self.transaction() as conn:
            await _refuse_functions_with_effects(conn, sql)
            empty = await _one_statement(conn, f"SELECT * FROM ({sql}\n) AS result LIMIT 0")
            if not (names := [column.name for column in empty.description or ()]):
                raise InvalidArguments({"sql": "Select at least one column."})
            # The server cuts rows and cells, so no result can fill the bot's memory.
            aliases = [f"c{index}" for index in range(len(names))]
            cells = ", ".join(f"left({alias}::text, {MAX_CELL_CHARACTERS + 1})" for alias in aliases)
            bounded = f"SELECT {cells} FROM ({sql}\n) AS result ({', '.join(aliases)}) LIMIT {MAX_ROWS + 1}"
            return result_table(names, await (await _one_statement(conn, bounded)).fetchall())

    async def measure(self, write: "Write") -> Impact:
        """Nothing is written, so no trigger fires, no sequence moves and no row is locked."""
        async with self.transaction() as conn:
            await _refuse_functions_with_effects(conn, write.sql)
            # Planning finds a wrong name or a missing privilege before anybody is asked.
            await _one_statement(conn, f"EXPLAIN {write.sql}")
            [(rows,)] = await (await _one_statement(conn, write.count_sql)).fetchall()
            effects = await conn.execute(_KNOCK_ON_EFFECTS, {"table": write.table, "verb": write.verb})
            [(cascades_to, has_triggers)] = await effects.fetchall()
        return Impact(rows, cascades_to, has_triggers)

    async def execute(self, write: "Write", approved_rows: int) -> None:
        """Commit the statement only if it touches exactly `approved_rows`."""
        in_doubt = False
        try:
            async with self.transaction(read_only=False) as conn:
                await _refuse_functions_with_effects(conn, write.sql)
                touched = (await _one_statement(conn, write.sql)).rowcount
                if touched == approved_rows:
                    in_doubt = True
                    try:
                        return await conn.commit()
                    except psycopg.Error:
                        # A server that is still there has refused the commit, as for a deferred constraint.
                        in_doubt = conn.closed
                        raise
                await conn.rollback()
        except ToolError:
            if in_doubt:
                raise OutcomeUnknown(
                    f"The database {self.name} did not confirm the commit. The change may have been made."
                ) from None
            raise
        difference = (
            f"The statement touched {touched:,} rows, not the {approved_rows:,} approved, and was undone."
        )
        if (await self.measure(write)).rows == approved_rows:
            # Asking again would show the same count, and end the same way.
            raise ToolError(f"{difference} A trigger, a rule or a row policy may make it uncountable.")
        raise PreviewOutdated(difference)

    @asynccontextmanager
    async def transaction(self, *, read_only: bool = True) -> AsyncIterator[Connection]:
        """Rolled back unless the body commits. Each has a new connection, so no setting outlives it."""
        async with self._slots.slot():
            conn = await self._connect()
            try:
                # The server enforces the time limit. This is for a server that has stopped answering.
                async with asyncio.timeout(self.seconds + 10):
                    await conn.set_read_only(read_only)
                    limits = {"limit": f"{self.seconds * 1000:.0f}", "lock": f"{_LOCK_SECONDS}s"}
                    [(*_, is_superuser)] = await (await conn.execute(_BEGIN, limits)).fetchall()
                    if is_superuser:
                        raise ToolError(
                            f"The database {self.name} is not used, because its role has a superuser's"
                            " powers. Whoever runs the bot must give it a role with only the grants needed."
                        )
                    yield conn
            except (TimeoutError, psycopg.errors.QueryCanceled):
                raise ToolError(
                    f"The statement was stopped at the limit of {self.seconds:g} seconds."
                ) from None
            except psycopg.OperationalError as error:
                raise ToolError(
                    f"The database {self.name} failed, and nothing changed: {_reason(error)}"
                ) from None
            except psycopg.Error as error:
                raise InvalidArguments({"sql": _reason(error)}) from None
            finally:
                await conn.close()

    async def _connect(self) -> Connection:
        try:
            return await psycopg.AsyncConnection.connect(
                self.url,
                connect_timeout=_CONNECT_SECONDS,
                client_encoding="utf8",
                fallback_application_name="threadtower",
            )
        except psycopg.Error as error:
            # What comes before the last "failed:" is the server's address, which is not for the thread.
            reason = _reason(error).splitlines()[0].rpartition("failed: ")[2]
            raise ToolError(f"The database {self.name} cannot be reached: {reason}") from None


async def _one_statement(conn: Connection, sql: str) -> psycopg.AsyncCursor[TupleRow]:
    # Binary results need the extended protocol, in which the server itself refuses a second statement.
    return await conn.execute(sql.encode(), binary=True)


async def _refuse_functions_with_effects(conn: Connection, sql: str) -> None:
    # Every word counts, wherever it stands: Postgres has more ways to call a function than `name(`.
    if re.search('u&"', sql, re.IGNORECASE):
        raise InvalidArguments({"sql": 'Write names plainly, without U&"..." escapes.'})
    words = [
        word for word in set(re.findall(r"[a-z_][a-z0-9_]*", sql.lower())) if not _HARMLESS.fullmatch(word)
    ]
    if refused := await (await conn.execute(_FUNCTIONS_WITH_EFFECTS, [words])).fetchall():
        raise InvalidArguments({"sql": f"{refused[0][0]} is not allowed, because it can have side effects."})


def _reason(error: psycopg.Error) -> str:
    parts = (error.diag.message_primary or str(error), error.diag.message_detail, error.diag.message_hint)
    return shorten(redact("\n".join(filter(None, parts))), 1_000)
