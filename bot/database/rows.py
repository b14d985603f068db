"""Run a query and take its rows, in one step."""

from psycopg.abc import Params, QueryNoTemplate
from psycopg.rows import DictRow

from graph.thread.postgres import Connection


async def fetch_all(conn: Connection, query: QueryNoTemplate, params: Params | None = None) -> list[DictRow]:
    return await (await conn.execute(query, params)).fetchall()


async def fetch_one(conn: Connection, query: QueryNoTemplate, params: Params | None = None) -> DictRow | None:
    return await (await conn.execute(query, params)).fetchone()
