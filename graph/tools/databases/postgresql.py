"""A Postgres database: guarded connections, reads, counts and writes."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import psycopg
from psycopg.rows import TupleRow

from graph.errors import InvalidArguments, OutcomeUnknown, PreviewOutdated, ToolError
from graph.text import shorten
from graph.text.secrets import redact
from graph.tools.databases.database import CONNECT_SECONDS, STATEMENT_SECONDS, Database
from graph.tools.databases.result_rows import Rows

if TYPE_CHECKING:
    from graph.tools.databases.statements import Write

Connection = psycopg.AsyncConnection[TupleRow]

_LOCK_SECONDS = 5
_BATCH_ROWS = 200
_ROWS_ON_A_CARD = 3
_DUCKDB_TYPES = dict.fromkeys(("int2", "int4", "int8"), "BIGINT") | dict.fromkeys(
    ("float4", "float8", "numeric"), "DOUBLE"
)
_DUCKDB_TYPES |= {name: name.upper() for name in ("bool", "date", "timestamp")}
# Times stay on the database's clock. In UTC, the start of June in Tokyo would be charted as May.
_DUCKDB_TYPES["timestamptz"] = "TIMESTAMP"
_BEGIN = """
    SELECT set_config('statement_timeout', %(limit)s, true),
           set_config('idle_in_transaction_session_timeout', '60s', true),
           set_config('lock_timeout', %(lock)s, true),
           set_config('DateStyle', 'ISO', true),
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
_CATALOG = """
    WITH readable AS (
        SELECT attrelid, attnum, attname, atttypid, atttypmod
        FROM pg_catalog.pg_class AS class
        JOIN pg_catalog.pg_namespace AS namespace ON namespace.oid = relnamespace
        JOIN pg_catalog.pg_attribute ON attrelid = class.oid AND attnum > 0 AND NOT attisdropped
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
          AND nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(namespace.oid, 'USAGE')
          AND has_column_privilege(class.oid, attnum, 'SELECT')
    )
    SELECT attrelid::regclass::text, quote_ident(attname),
           format_type(atttypid, atttypmod) || coalesce((
               SELECT ' enum(' || string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) || ')'
               FROM pg_catalog.pg_enum WHERE enumtypid IN (atttypid, typelem, typbasetype)
           ), ''),
           concat_ws(' ', col_description(attrelid, attnum), CASE
               WHEN typtype IN ('e', 'd') THEN obj_description(atttypid, 'pg_type') END),
           typcategory IN ('S', 'E', 'B') OR typname IN ('int2', 'int4'), attnum
    FROM readable JOIN pg_catalog.pg_type ON pg_type.oid = atttypid
    UNION ALL
    SELECT conrelid::regclass::text, NULL, pg_get_constraintdef(oid, true), NULL, false, NULL
    FROM pg_catalog.pg_constraint
    WHERE contype IN ('p', 'u', 'f', 'c') AND conparentid = 0 AND conrelid IN (SELECT attrelid FROM readable)
    UNION ALL
    SELECT attrelid::regclass::text, NULL, NULL, obj_description(attrelid, 'pg_class'), false, NULL
    FROM readable GROUP BY attrelid
    ORDER BY 1, 6, 3 DESC
"""
# A cascading delete is a delete of the next table. Any other action is an update of it.
_KNOCK_ON_EFFECTS = """
    WITH RECURSIVE reached (relation, verb, is_start) AS (
        SELECT to_regclass(%(table)s)::oid, %(verb)s::text, true
        UNION
        SELECT conrelid, CASE WHEN verb = 'delete' AND confdeltype = 'c' THEN verb ELSE 'update' END, false
        FROM reached JOIN pg_catalog.pg_constraint ON confrelid = relation
        WHERE CASE verb WHEN 'delete' THEN confdeltype WHEN 'update' THEN confupdtype END IN ('c', 'n', 'd')
    ), others AS (SELECT relation::regclass::text AS name, verb FROM reached WHERE NOT is_start)
    SELECT ARRAY(SELECT name FROM others WHERE verb = 'delete' ORDER BY 1),
           ARRAY(SELECT name FROM others WHERE verb = 'update' ORDER BY 1),
           ARRAY(
               SELECT DISTINCT tgrelid::regclass::text FROM pg_catalog.pg_trigger
               WHERE tgrelid IN (SELECT relation FROM reached) AND NOT tgisinternal ORDER BY 1
           )
"""


@dataclass(frozen=True)
class Impact:
    rows: int
    examples: list[str]
    deletes_from: list[str]
    """The tables that foreign keys carry the change on to, at any depth."""
    updates: list[str]
    triggers_on: list[str]


class Postgresql(Database):
    product, dialect = "PostgreSQL", "postgres"

    async def select(self, sql: str, rows: Rows, seconds: float = STATEMENT_SECONDS) -> None:
        async with self.transaction(seconds=seconds) as conn:
            await _refuse_functions_with_effects(conn, sql)
            await _fetch(conn, sql, rows)

    async def catalog(self) -> Sequence[Sequence[Any]]:
        async with self.transaction() as conn:
            return [row[:5] for row in await (await conn.execute(_CATALOG)).fetchall()]

    async def measure(self, write: "Write") -> Impact:
        """Nothing is written, so no trigger fires, no sequence moves and no row is locked."""
        async with self.transaction() as conn:
            await _refuse_functions_with_effects(conn, write.sql)
            # Planning finds a wrong name or a missing privilege before anybody is asked.
            await _one_statement(conn, f"EXPLAIN {write.sql}")
            [(rows,)] = await (await _one_statement(conn, write.count_sql)).fetchall()
            effects = await conn.execute(_KNOCK_ON_EFFECTS, {"table": write.table, "verb": write.verb})
            [reached] = await effects.fetchall()
            examples = Rows(shown=_ROWS_ON_A_CARD - 1)
            if write.rows_sql:
                # The role may be allowed to change rows that it may not read whole.
                with suppress(psycopg.errors.InsufficientPrivilege):
                    await _fetch(conn, write.rows_sql, examples)
        return Impact(rows, examples.summaries(), *reached)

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
    async def transaction(
        self, *, read_only: bool = True, seconds: float = STATEMENT_SECONDS
    ) -> AsyncIterator[Connection]:
        """Rolled back unless the body commits. Each has a new connection, so no setting outlives it."""
        async with self._slots.slot():
            conn = await self._connect()
            try:
                # The server enforces the time limit. This is for a server that has stopped answering.
                async with asyncio.timeout(seconds + 10):
                    await conn.set_read_only(read_only)
                    limits = {"limit": f"{seconds * 1000:.0f}", "lock": f"{_LOCK_SECONDS}s"}
                    [(*_, is_superuser)] = await (await conn.execute(_BEGIN, limits)).fetchall()
                    if is_superuser:
                        raise self.too_powerful()
                    yield conn
            except (TimeoutError, psycopg.errors.QueryCanceled):
                raise self.too_slow(seconds) from None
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
                connect_timeout=CONNECT_SECONDS,
                client_encoding="utf8",
                fallback_application_name="threadtower",
            )
        except psycopg.Error as error:
            # What comes before the last "failed:" is the server's address, which is not for the thread.
            reason = _reason(error).splitlines()[0].rpartition("failed: ")[2]
            raise ToolError(f"The database {self.name} cannot be reached: {reason}") from None


async def _fetch(conn: Connection, sql: str, rows: Rows) -> None:
    empty = await _one_statement(conn, f"SELECT * FROM ({sql}\n) AS result LIMIT 0")
    if not (columns := empty.description):
        raise InvalidArguments({"sql": "Select at least one column."})
    rows.start([column.name for column in columns], [_duckdb_type(column) for column in columns])
    # The server cuts rows and cells, so no result can fill the bot's memory.
    aliases = [f"c{index}" for index in range(len(columns))]
    cells = ", ".join(f"left({alias}::text, {rows.most_characters})" for alias in aliases)
    bounded = f"SELECT {cells} FROM ({sql}\n) AS result ({', '.join(aliases)}) LIMIT {rows.most_rows}"
    # If this fails part way, closing the stream cancels the query.
    stream = cast(
        AsyncGenerator[TupleRow], conn.cursor().stream(bounded.encode(), binary=True, size=_BATCH_ROWS)
    )
    async with aclosing(stream):
        async for row in stream:
            rows.add(row)
            if rows.count % _BATCH_ROWS == 0:
                await asyncio.sleep(0)  # Rows that have already arrived would keep every other task waiting.


def _duckdb_type(column: psycopg.Column) -> str:
    name = re.sub(r"\(.*\)", "", column.type_display)  # An array keeps its [], and so is saved as text.
    if name == "numeric" and 0 <= (column.scale or 0) <= (column.precision or 99) <= 38:
        return f"DECIMAL({column.precision}, {column.scale or 0})"
    return _DUCKDB_TYPES.get(name, "VARCHAR")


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
