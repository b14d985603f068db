"""A thread's earlier queries and what they returned, so that a follow-up can build on them."""

from collections.abc import Collection
from dataclasses import dataclass

from psycopg.types.json import Json

from graph.text import shorten, storable
from graph.thread.postgres import Pool

SHOWN_QUERIES = 8
_SHOWN_CHARACTERS = 12_000
_RESULT_CHARACTERS = 1_500
_LATEST = """
    SELECT database, sql, result FROM queries
    WHERE id IN (
        SELECT max(id) FROM queries
        WHERE thread_id = ANY(conversation_of(%s)) AND (database <> '') = %s AND (%s OR NOT EXISTS (
            SELECT FROM files JOIN saved_results USING (thread_id, name) WHERE files.id = ANY(file_ids)
        ))
        GROUP BY database, sql
    )
    ORDER BY id DESC LIMIT %s
"""


@dataclass(frozen=True)
class QueryLog:
    pool: Pool
    thread_id: str
    shows_saved: bool = True

    async def record(
        self, sql: str, result: str, *, database: str = "", file_ids: Collection[int] = ()
    ) -> None:
        """A query is forgotten when any of the files that it read is deleted."""
        if len(result) > _RESULT_CHARACTERS:
            result = result[:_RESULT_CHARACTERS].rpartition("\n")[0] + "\n[The rest is not kept.]"
        await self._add({"database": database, "sql": storable(sql), "result": storable(result)}, file_ids)

    async def brief(self, *, of_databases: bool) -> str:
        """The two kinds are kept apart, since an agent may be allowed files but not databases."""
        entries: list[str] = []
        for row in await self._latest(of_databases):
            place = f"the database {row['database']}" if of_databases else "the thread's tables"
            entry = f"On {place}:\n```sql\n{shorten(row['sql'], 8_000)}\n```\n{row['result']}"
            if sum(map(len, entries)) + len(entry) <= _SHOWN_CHARACTERS:
                entries.insert(0, entry)
        return "\n\n".join(["Earlier queries in this thread, oldest first:", *entries]) if entries else ""

    async def declare_saved(self, name: str, sha256: str, columns: dict[str, str]) -> None:
        """Make way for a saved result, replacing an earlier one of that name."""
        values = {"thread": self.thread_id, "name": name, "sha256": sha256, "columns": Json(columns)}
        async with self.pool.connection() as conn, conn.transaction():
            await conn.execute(
                "DELETE FROM files WHERE thread_id = %(thread)s AND name = %(name)s AND sha256 <> %(sha256)s",
                values,
            )
            await conn.execute(
                "INSERT INTO saved_results (thread_id, name, columns)"
                " VALUES (%(thread)s, %(name)s, %(columns)s)"
                " ON CONFLICT (thread_id, name) DO UPDATE SET columns = excluded.columns",
                values,
            )

    async def saved(self) -> dict[str, dict[str, str]]:
        """The files that hold saved results, each with its columns' types."""
        async with self.pool.connection() as conn:
            cursor = await conn.execute(
                "SELECT name, columns FROM saved_results WHERE thread_id = %s", [self.thread_id]
            )
            return {row["name"]: row["columns"] for row in await cursor.fetchall()}

    async def _add(self, query: dict[str, str], file_ids: Collection[int]) -> None:
        async with self.pool.connection() as conn:
            await conn.execute(
                "INSERT INTO queries (thread_id, database, sql, result, file_ids)"
                " VALUES (%(thread)s, %(database)s, %(sql)s, %(result)s, %(files)s)",
                {**query, "thread": self.thread_id, "files": list(file_ids)},
            )

    async def _latest(self, of_databases: bool) -> list[dict[str, str]]:
        """Newest first."""
        async with self.pool.connection() as conn:
            values = [self.thread_id, of_databases, self.shows_saved, SHOWN_QUERIES]
            return await (await conn.execute(_LATEST, values)).fetchall()
