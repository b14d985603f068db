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
from graph.tools.tables import calls
from graph.tools.tables.catalog import Catalog, open_catalog
from graph.tools.tables.job import Made, Query
from graph.tools.tables.names import snake_case
from graph.tools.tables.scratch import sweep_scratch
from graph.tools.tool import Tool, ToolContext
from graph.tools.workers.isolation import Caps, run_isolated
from graph.turn import Arguments

QUERY_CAPS = Caps(seconds=30, heavy=False)
_SQL = {"type": "string", "minLength": 1, "maxLength": 100_000, "description": "One DuckDB query."}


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
                " double quotes. Do the arithmetic in SQL: only the first rows of a long result are shown.",
                _schema(sql=_SQL),
                self._run_sql,
                brief=self._brief,
                evidence="sql",
            ),
            Tool(
                "make_chart",
                "Draw a query's rows and upload the picture to the thread. Select the x value first, then"
                " either numeric columns, or one numeric column and a text column that names the series."
                " Column names become the axis titles, and categories keep the query's order.",
                _schema(sql=_SQL, kind=kinds, title={"type": "string", "maxLength": 200}),
                self._make_chart,
                evidence="sql",
            ),
            Tool(
                "export_table",
                "Upload all of a query's rows to the thread as a CSV or Excel file.",
                _schema(sql=_SQL, filename=filename),
                self._export_table,
                evidence="sql",
            ),
        ]

    async def _brief(self, desk: ToolContext) -> str:
        async with self._catalog(desk) as catalog:
            return catalog.brief()

    async def _run_sql(self, arguments: Arguments, desk: ToolContext) -> str:
        async with self._catalog(desk) as catalog:
            query = self._query(arguments, catalog)
            result = await run_isolated(calls.select, query, what="The query", caps=self._query_caps)
            return "\n\n".join([result, *catalog.news])

    async def _make_chart(self, arguments: Arguments, desk: ToolContext) -> str:
        kind, title = arguments.get("kind", "bar"), storable(arguments.get("title", ""))
        async with self._catalog(desk) as catalog:
            query = self._query(arguments, catalog)
            made = await run_isolated(calls.draw, query, kind, title, what="The chart", caps=Caps(seconds=60))
        return await _share(made, f"{snake_case(title)[:60] or 'chart'}.png", desk)

    async def _export_table(self, arguments: Arguments, desk: ToolContext) -> str:
        name = arguments.get("filename", "").strip() or "export"
        if not PurePosixPath(name).suffix:
            name += ".csv"
        if (suffix := PurePosixPath(name).suffix.lower()) not in (".csv", ".xlsx"):
            raise InvalidArguments({"filename": "It must end in .csv or .xlsx."})
        async with self._catalog(desk) as catalog:
            query = self._query(arguments, catalog)
            made = await run_isolated(calls.export, query, suffix, MAX_FILE_BYTES, what="The export")
        return await _share(made, name, desk)

    @asynccontextmanager
    async def _catalog(self, desk: ToolContext) -> AsyncIterator[Catalog]:
        # With one call at a time for each thread, no file is read twice and no thread takes every worker.
        async with self._locks.setdefault(desk.files.thread_id, asyncio.Lock()):
            catalog = await open_catalog(self._cache_dir, desk)
            try:
                yield catalog
            except ToolError as error:
                sweep_scratch(self._cache_dir)
                if str(error).startswith("Catalog Error: Table"):
                    raise ToolError(f"{str(error).splitlines()[0]}\n{catalog.summary()}") from None
                raise

    def _query(self, arguments: Arguments, catalog: Catalog) -> Query:
        tables = {table.name: table.path for table in catalog.tables}
        return Query(storable(arguments["sql"]), tables, self._cache_dir)


async def _share(made: Made, name: str, desk: ToolContext) -> str:
    file = await desk.files.add(name, made.content)
    await desk.upload(file)
    if made.warning:
        await desk.tell(f"made:{file.id}", made.warning)
    return f"Uploaded {file.name} to the thread. {made.summary} {made.warning or ''}".strip()


def _schema(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": ["sql"], "additionalProperties": False}
