"""`run_sql`, `make_chart` and `export_table`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path, PurePosixPath
from typing import Any
from weakref import WeakValueDictionary

from graph.errors import InvalidArguments, ToolError
from graph.text import storable
from graph.thread.files import MAX_FILE_BYTES
from graph.tools.tables import worker_calls
from graph.tools.tables.catalog import Catalog, open_catalog
from graph.tools.tables.job import Made, Query
from graph.tools.tables.names import claim, snake_case
from graph.tools.tables.scratch import Scratch, sweep_scratch
from graph.tools.tool import Tool, ToolContext
from graph.tools.workers.isolation import Caps, run_isolated
from graph.turn import Arguments

QUERY_CAPS = Caps(seconds=30, heavy=False)
_SQL = {"type": "string", "minLength": 1, "maxLength": 100_000, "description": "One DuckDB query."}
_SHEETS = {
    "type": "array",
    "maxItems": 20,
    "description": "For .xlsx, in place of sql: a query for each sheet.",
    "items": {
        "type": "object",
        "properties": {"name": {"type": "string"}, "sql": _SQL},
        "required": ["name", "sql"],
        "additionalProperties": False,
    },
}
_FORMATS = {
    "type": "object",
    "description": 'For .xlsx, number formats by column, such as {"Sales": "$#,##0", "Rate": "0.0%"}.',
    "additionalProperties": {"type": "string", "maxLength": 100},
}


class TableTools:
    def __init__(self, cache_dir: Path, query_caps: Caps = QUERY_CAPS) -> None:
        self._cache_dir = cache_dir.absolute()
        self._query_caps = query_caps
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def all(self) -> list[Tool]:
        kinds = {"type": "string", "enum": ["bar", "line", "area", "scatter", "pie"], "default": "bar"}
        filename = {"type": "string", "maxLength": 200, "description": "Ends in .csv or .xlsx."}
        return [
            Tool(
                "run_sql",
                "Run one read-only DuckDB query over the tables in this thread's files. Write names in"
                " double quotes. Do the arithmetic in SQL: only the first rows of a long result are shown."
                " Rows keep the file's order. There is no rowid: number them with row_number() OVER ().",
                _schema(sql=_SQL),
                self._run_sql,
                brief=self._brief,
                evidence="sql",
            ),
            Tool(
                "make_chart",
                "Draw a query's rows and upload the picture to the thread. Select the x value first, then"
                " either numeric columns, or one numeric column and a text column that names the series."
                " Column names become the axis titles, so name them for a reader, with any unit."
                " Give months and days as dates. Text categories keep the query's order.",
                _schema(sql=_SQL, kind=kinds, title={"type": "string", "maxLength": 200}),
                self._make_chart,
                evidence="sql",
            ),
            Tool(
                "export_table",
                "Upload all of a query's rows to the thread as a CSV or Excel file.",
                _schema(sql=_SQL, filename=filename, sheets=_SHEETS, formats=_FORMATS) | {"required": []},
                self._export_table,
                evidence="sql",
            ),
        ]

    async def _brief(self, context: ToolContext) -> str:
        async with self._catalog(context) as catalog:
            return f"{catalog.brief()}\n\n{await context.files.queries.brief(of_databases=False)}".strip()

    async def _run_sql(self, arguments: Arguments, context: ToolContext) -> str:
        async with self._catalog(context) as catalog:
            query = self._query(arguments, catalog)
            result = await run_isolated(worker_calls.select, query, what="The query", caps=self._query_caps)
            await _record(query, result, catalog, context)
            return "\n\n".join([result, *catalog.news])

    async def _make_chart(self, arguments: Arguments, context: ToolContext) -> str:
        kind, title = arguments.get("kind", "bar"), storable(arguments.get("title", ""))
        async with self._catalog(context) as catalog:
            query = self._query(arguments, catalog)
            async with self._new_file("chart.png") as path:
                made = await run_isolated(
                    worker_calls.draw, query, kind, title, path, what="The chart", caps=Caps(seconds=60)
                )
                result = await _share(made, path, f"{snake_case(title)[:60] or 'chart'}.png", context)
            await _record(query, result, catalog, context)
        return result

    async def _export_table(self, arguments: Arguments, context: ToolContext) -> str:
        name = arguments.get("filename", "").strip() or "export"
        if not PurePosixPath(name).suffix:
            name += ".csv"
        if (suffix := PurePosixPath(name).suffix.lower()) not in (".csv", ".xlsx"):
            raise InvalidArguments({"filename": "It must end in .csv or .xlsx."})
        first = [{"name": PurePosixPath(name).stem, "sql": arguments["sql"]}] if "sql" in arguments else []
        if not (sheets := first + arguments.get("sheets", [])):
            raise InvalidArguments({"sql": "Give a query, or sheets."})
        if len(sheets) > 1 and suffix == ".csv":
            raise InvalidArguments({"filename": "Several sheets need a name that ends in .xlsx."})
        async with self._catalog(context) as catalog:
            taken, formats = set[str](), arguments.get("formats", {})
            queries = {claim(storable(sheet["name"]), taken): self._query(sheet, catalog) for sheet in sheets}
            async with self._new_file(f"export{suffix}") as path:
                made = await run_isolated(
                    worker_calls.export, queries, formats, path, MAX_FILE_BYTES, what="The export"
                )
                result = await _share(made, path, name, context)
            for query in queries.values():
                await _record(query, result, catalog, context)
        return result

    @asynccontextmanager
    async def _new_file(self, name: str) -> AsyncIterator[Path]:
        """A place for a worker to write, so that a large file never passes through the bot's memory."""
        scratch = await asyncio.to_thread(Scratch, self._cache_dir)
        try:
            yield scratch.path / name
        finally:
            await asyncio.to_thread(scratch.close)

    @asynccontextmanager
    async def _catalog(self, context: ToolContext) -> AsyncIterator[Catalog]:
        # With one call at a time for each thread, no file is read twice and no thread takes every worker.
        async with self._locks.setdefault(context.files.thread_id, asyncio.Lock()):
            catalog = await open_catalog(self._cache_dir, context)
            try:
                yield catalog
            except ToolError as error:
                await asyncio.to_thread(sweep_scratch, self._cache_dir)
                if str(error).startswith("Catalog Error: Table"):
                    raise ToolError(f"{str(error).splitlines()[0]}\n{catalog.summary()}") from None
                raise

    def _query(self, arguments: Arguments, catalog: Catalog) -> Query:
        tables = {table.name: table.path for table in catalog.tables}
        return Query(storable(arguments["sql"]), tables, self._cache_dir)


async def _record(query: Query, result: str, catalog: Catalog, context: ToolContext) -> None:
    file_ids = {table.file.id for table in catalog.tables if table.name in query.mentioned}
    await context.files.queries.record(query.sql, result, file_ids=file_ids)


async def _share(made: Made, path: Path, name: str, context: ToolContext) -> str:
    file = await context.files.add_path(name, path)
    await context.upload(file)
    if made.warning:
        await context.tell(f"made:{file.id}", made.warning)
    return f"Uploaded {file.name} to the thread. {f'{made.warning} ' if made.warning else ''}{made.summary}"


def _schema(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": ["sql"], "additionalProperties": False}
