"""`query_database` and `execute_sql`."""

import asyncio
import os
import time
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from graph.config.schema import Config
from graph.errors import InvalidArguments, PreviewOutdated, SetupError, ToolError
from graph.text.secrets import conceal, conceal_password
from graph.thread.files import ThreadFiles
from graph.tools.databases.database import Database
from graph.tools.databases.discovery import describe_tables
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments, Preview

if TYPE_CHECKING:
    from graph.tools.databases.statements import Write

_SCHEMA_SECONDS = 60
_PAST = {"insert": "Inserted", "update": "Updated", "delete": "Deleted"}


def database_tools(config: Config) -> list[Tool]:
    return _DatabaseTools(config).all() if config.databases else []


async def check_database(name: str, url_env: str) -> None:
    """Connect as the tools do. Raises `SetupError` if they could not."""
    try:
        async with Database(name, _url(name, url_env)).transaction():
            pass
    except ToolError as error:
        raise SetupError(f"{str(error).rstrip('.')}. Check {url_env}.") from None


class _DatabaseTools:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._databases = {
            name: Database(name, _url(name, settings.url_env)) for name, settings in config.databases.items()
        }
        self._writable = [name for name, settings in config.databases.items() if settings.writable]
        self._schemas: dict[str, tuple[float, str]] = {}

    def all(self) -> list[Tool]:
        query = Tool(
            "query_database",
            "Run one read-only PostgreSQL SELECT on a configured database. Look in information_schema for"
            " tables that you were not told of. Only the first rows of a long result are shown.",
            self._schema(self._databases),
            self._query,
            brief=self._brief,
            evidence="sql",
            private=True,
        )
        if not self._writable or not any(map(self._names_approvers, ["", *self._config.channels])):
            return [query]
        execute = Tool(
            "execute_sql",
            "Run one PostgreSQL INSERT, UPDATE or DELETE, without RETURNING, on a configured database."
            " People must approve it first, and are shown how many rows it touches.",
            self._schema(self._writable),
            self._execute,
            preview=self._preview,
            evidence="sql",
            risky=True,
            private=True,
        )
        return [query, execute]

    async def _brief(self, desk: ToolContext) -> str:
        return "\n\n".join(await asyncio.gather(*map(self._describe, self._databases.values())))

    async def _describe(self, database: Database) -> str:
        expiry, tables = self._schemas.get(database.name, (0.0, ""))
        if time.monotonic() >= expiry:
            try:
                tables = await describe_tables(database)
            except ToolError as error:
                tables = str(error)
            self._schemas[database.name] = time.monotonic() + _SCHEMA_SECONDS, tables
        heading = (
            f"Database {database.name} (PostgreSQL). {self._config.databases[database.name].description}"
        )
        return f"{heading.strip()}\n{tables}"

    async def _query(self, arguments: Arguments, desk: ToolContext) -> str:
        database = self._chosen(arguments, self._databases)
        return await database.select(await asyncio.to_thread(_parse_select, arguments["sql"]))

    async def _preview(self, arguments: Arguments, files: ThreadFiles) -> Preview:
        database, write = await self._write(arguments, files)
        impact = await database.measure(write)
        verb = "insert or update" if write.may_update_instead else write.verb
        facts = [f"Would {verb} {_rows(impact.rows)} in {write.table}, in the database {database.name}."]
        if write.touches_every_row:
            facts.append("It has no WHERE clause, so that is every row.")
        if impact.cascades_to:
            tables = ", ".join(impact.cascades_to)
            facts.append(f"Foreign keys may carry the change on to {tables}. Those rows are not counted.")
        if impact.has_triggers:
            facts.append("The table has triggers. What they change is not counted.")
        return Preview(tuple(facts), {"rows": impact.rows})

    async def _execute(self, arguments: Arguments, desk: ToolContext) -> str:
        database, write = await self._write(arguments, desk.files)
        if (rows := desk.pins.get("rows")) is None:
            raise PreviewOutdated("No count of rows was approved for this statement, so it did not run.")
        await database.execute(write, rows)
        verb = "Inserted or updated" if write.may_update_instead else _PAST[write.verb]
        return f"{verb} {_rows(rows)} in {write.table}, in the database {database.name}."

    async def _write(self, arguments: Arguments, files: ThreadFiles) -> "tuple[Database, Write]":
        _, channel, _ = files.thread_id.split(":", 2)
        if not self._names_approvers(channel):
            raise ToolError(
                "execute_sql is off in this channel, because the config names no approvers for it here."
            )
        return self._chosen(arguments, self._writable), await asyncio.to_thread(
            _parse_write, arguments["sql"]
        )

    def _names_approvers(self, channel: str) -> bool:
        rule = self._config.approval_rule("execute_sql", channel)
        return bool(rule and rule.approvers and "approvers" in rule.model_fields_set)

    def _chosen(self, arguments: Arguments, allowed: Collection[str]) -> Database:
        name = arguments.get("database") or (next(iter(allowed)) if len(self._databases) == 1 else None)
        if name is None or name not in allowed:
            raise InvalidArguments({"database": f"Name one of: {', '.join(allowed)}."})
        return self._databases[name]

    def _schema(self, names: Collection[str]) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {
                "sql": {"type": "string", "minLength": 1, "maxLength": 100_000},
                "database": {"type": "string", "enum": list(names)},
            },
            "required": ["sql"] if len(self._databases) == 1 else ["sql", "database"],
            "additionalProperties": False,
        }


def _url(name: str, variable: str) -> str:
    if not (url := os.environ.get(variable, "").strip()):
        raise SetupError(f"{variable} is not set. Set it to the Postgres URL for [databases.{name}].")
    conceal(url)
    try:
        conceal_password(str(conninfo_to_dict(url).get("password") or ""))
    except psycopg.Error:
        raise SetupError(
            f"{variable} is not a Postgres URL. Write it as postgresql://role@host/name."
        ) from None
    return url


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


# These two run off the event loop, and so does the slow first import of the parser.
def _parse_select(sql: str) -> str:
    from graph.tools.databases.statements import parse_select

    return parse_select(sql)


def _parse_write(sql: str) -> "Write":
    from graph.tools.databases.statements import parse_write

    return parse_write(sql)
