"""`query_database` and `execute_sql`."""

import asyncio
import tempfile
from collections.abc import Collection
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from graph.config.schema import Config, DatabaseConfig
from graph.errors import InvalidArguments, PreviewOutdated, SetupError, ToolError
from graph.thread.files import ThreadFiles
from graph.tools.databases.connecting import database_at
from graph.tools.databases.database import Database
from graph.tools.databases.definitions import is_verified, read_definitions, verified_queries
from graph.tools.databases.discovery import Discovery
from graph.tools.databases.postgresql import Impact, Postgresql
from graph.tools.databases.result_rows import MAX_SAVED_ROWS, Rows
from graph.tools.databases.saving import free_table_name, save_rows
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments, Preview

if TYPE_CHECKING:
    from graph.tools.databases.statements import Write

_SAVE_AS = {
    "type": "string",
    "maxLength": 60,
    "description": f"Keep the whole result, up to {MAX_SAVED_ROWS:,} rows, as the thread's table of this"
    " name, to join it with a file, chart it, export it or use it from Python. It replaces an earlier"
    " result of that name.",
}
_PAST = {"insert": "Inserted", "update": "Updated", "delete": "Deleted"}


def database_tools(config: Config) -> list[Tool]:
    return _DatabaseTools(config).all() if config.databases else []


async def check_database(name: str, settings: DatabaseConfig) -> None:
    """Connect as the tools do, and run the verified queries. Raises `SetupError` if that fails."""
    database = database_at(name, settings.url_env)
    try:
        await database.select("SELECT 1", Rows())
    except ToolError as error:
        raise SetupError(f"{str(error).rstrip('.')}. Check {settings.url_env}.") from None
    for number, sql in enumerate(verified_queries(read_definitions(name, settings.definitions)), 1):
        try:
            await database.select(_parse_select(sql, database)[0], Rows(shown=0))
        except ToolError as error:
            raise SetupError(
                f"Correct query {number} in {settings.definitions}, which fails: {error}"
            ) from None


class _DatabaseTools:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._databases = {name: database_at(name, one.url_env) for name, one in config.databases.items()}
        self._discoveries = {name: Discovery(database) for name, database in self._databases.items()}
        self._pages = {
            name: read_definitions(name, one.definitions) for name, one in config.databases.items()
        }
        self._writable: dict[str, Postgresql] = {}
        for name, database in self._databases.items():
            if config.databases[name].writable:
                if not isinstance(database, Postgresql):
                    raise SetupError(
                        f"databases.{name}.writable: {database.product} can only be read. Remove it."
                    )
                self._writable[name] = database

    def all(self) -> list[Tool]:
        query = Tool(
            "query_database",
            "Run one read-only SELECT on a configured database, in its own dialect. Only the first rows of a"
            " long result are shown, so do the arithmetic in SQL.",
            self._schema(self._databases, save_as=_SAVE_AS),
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

    async def _brief(self, context: ToolContext) -> str:
        parts = await asyncio.gather(*map(self._describe, self._databases.values()))
        return "\n\n".join([*parts, await context.files.queries.brief(of_databases=True)]).strip()

    async def _describe(self, database: Database) -> str:
        page, description = self._pages[database.name], self._config.databases[database.name].description
        try:
            tables = (await self._discoveries[database.name].overview(page)).text
        except ToolError as error:
            tables = str(error)
        heading = f"Database {database.name} ({database.product}). {description}".strip()
        definitions = f"\n\nWhat words mean in {database.name}. Its queries are verified:\n{page}"
        return f"{heading}\n{tables}{definitions if page else ''}"

    async def _query(self, arguments: Arguments, context: ToolContext) -> str:
        database = self._databases[self._chosen(arguments, self._databases)]
        sql, tables = await asyncio.to_thread(_parse_select, arguments["sql"], database)
        table = await free_table_name(wanted, context.files) if (wanted := arguments.get("save_as")) else ""
        with tempfile.TemporaryFile() if table else nullcontext() as content:
            await database.select(sql, rows := Rows(content))
            parts = [await save_rows(table, rows, content, context.files)] if content else []
        if is_verified(sql, page := self._pages[database.name]):
            parts.append("This is a verified query from the definitions, unchanged.")
        result = "\n\n".join([*parts, rows.table()])
        await context.files.queries.record(sql, result, database=database.name)
        return f"{result}\n\n{await self._discoveries[database.name].more_about(tables, page)}".strip()

    async def _preview(self, arguments: Arguments, files: ThreadFiles) -> Preview:
        database, write = await self._write(arguments, files)
        impact = await database.measure(write)
        verb = "insert or update" if write.may_update_instead else write.verb
        facts = [f"Would {verb} {_rows(impact.rows)} in {write.table}, in the database {database.name}."]
        if write.touches_every_row:
            facts.append("It has no WHERE clause, so that is every row.")
        return Preview((*facts, *_consequences(impact)), {"rows": impact.rows})

    async def _execute(self, arguments: Arguments, context: ToolContext) -> str:
        database, write = await self._write(arguments, context.files)
        if (rows := context.pins.get("rows")) is None:
            raise PreviewOutdated("No count of rows was approved for this statement, so it did not run.")
        await database.execute(write, rows)
        verb = "Inserted or updated" if write.may_update_instead else _PAST[write.verb]
        return f"{verb} {_rows(rows)} in {write.table}, in the database {database.name}."

    async def _write(self, arguments: Arguments, files: ThreadFiles) -> "tuple[Postgresql, Write]":
        _, channel, _ = files.thread_id.split(":", 2)
        if not self._names_approvers(channel):
            raise ToolError(
                "execute_sql is off in this channel, because the config names no approvers for it here."
            )
        database = self._writable[self._chosen(arguments, self._writable)]
        return database, await asyncio.to_thread(_parse_write, arguments["sql"])

    def _names_approvers(self, channel: str) -> bool:
        rule = self._config.approval_rule("execute_sql", channel)
        return bool(rule and rule.approvers and "approvers" in rule.model_fields_set)

    def _chosen(self, arguments: Arguments, allowed: Collection[str]) -> str:
        name = arguments.get("database") or (next(iter(allowed)) if len(self._databases) == 1 else None)
        if name is None or name not in allowed:
            raise InvalidArguments({"database": f"Name one of: {', '.join(allowed)}."})
        return str(name)

    def _schema(self, names: Collection[str], **more: Any) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {
                "sql": {"type": "string", "minLength": 1, "maxLength": 100_000},
                "database": {"type": "string", "enum": list(names)},
                **more,
            },
            "required": ["sql"] if len(self._databases) == 1 else ["sql", "database"],
            "additionalProperties": False,
        }


def _consequences(impact: Impact) -> list[str]:
    reached = {
        "Foreign keys may also delete rows in {}. Those are not counted.": impact.deletes_from,
        "Foreign keys may also change rows in {}. Those are not counted.": impact.updates,
        "There are triggers on {}. What they change is not counted.": impact.triggers_on,
    }
    facts = [sentence.format(", ".join(tables)) for sentence, tables in reached.items() if tables]
    if impact.examples:
        facts.append("The rows now:" if len(impact.examples) == impact.rows else "Some of the rows now:")
    return facts + [f"• {example}" for example in impact.examples]


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


# These two run off the event loop, and so does the slow first import of the parser.
def _parse_select(sql: str, database: Database) -> tuple[str, set[str]]:
    from graph.tools.databases.statements import parse_select

    return parse_select(sql, database.dialect)


def _parse_write(sql: str) -> "Write":
    from graph.tools.databases.statements import parse_write

    return parse_write(sql)
