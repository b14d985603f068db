"""Long texts of a thread, kept whole under a name, and the search through them and its history."""

import re
from dataclasses import dataclass

from graph.errors import ToolError
from graph.thread.postgres import Pool

CONTENTS = """
    ARRAY(SELECT name FROM files WHERE thread_id = %(thread)s ORDER BY id DESC LIMIT 50) AS files,
    ARRAY(SELECT name FROM notes WHERE thread_id = %(thread)s ORDER BY id DESC LIMIT 12) AS notes
"""
_MAX_SEARCH_WORDS = 12

# A long message can be read like a note, under the name that `message_name` gives it.
_TEXTS = """
    SELECT id, 'message-' || id AS name, coalesce(speaker, 'Tower') AS speaker, text, false AS is_note
    FROM history WHERE thread_id = ANY(conversation_of(%(thread)s)) AND text <> '' AND ref <> ALL(%(skip)s)
    UNION ALL
    SELECT id, name, 'Tower', text, true FROM notes WHERE thread_id = %(thread)s
"""
# Substrings, since Postgres's text search cannot find a word in Chinese.
_SEARCH = f"""
    SELECT name, speaker, text FROM ({_TEXTS}) texts,
    LATERAL (SELECT count(*) AS hits FROM unnest(%(words)s::text[]) word WHERE text ILIKE word) found
    WHERE hits > 0 OR (cardinality(%(words)s::text[]) = 0 AND NOT is_note)
    ORDER BY hits DESC, is_note, id DESC LIMIT %(limit)s
"""


@dataclass(frozen=True)
class Found:
    name: str
    speaker: str
    text: str


def message_name(entry_id: int) -> str:
    return f"message-{entry_id}"


def search_words(query: str) -> list[str]:
    words = (word.strip("\"'.,;:!?，。；：！？") for word in query.split())
    return list(dict.fromkeys(filter(None, words)))[:_MAX_SEARCH_WORDS]


@dataclass(frozen=True)
class ThreadNotes:
    pool: Pool
    thread_id: str

    async def save(self, name: str, text: str) -> None:
        async with self.pool.connection() as conn:
            await conn.execute(
                "INSERT INTO notes (thread_id, name, text) VALUES (%s, %s, %s)"
                " ON CONFLICT (thread_id, name) DO UPDATE SET text = excluded.text",
                [self.thread_id, name, text],
            )

    async def contents(self) -> tuple[list[str], list[str]]:
        """The names of the thread's latest files and of its latest notes, oldest first."""
        async with self.pool.connection() as conn:
            cursor = await conn.execute(f"SELECT {CONTENTS}", {"thread": self.thread_id})
            [row] = await cursor.fetchall()
        return row["files"][::-1], row["notes"][::-1]

    async def read(self, name: str) -> str:
        async with self.pool.connection() as conn:
            cursor = await conn.execute(
                f"SELECT text FROM ({_TEXTS}) texts WHERE name = %(name)s",
                {"thread": self.thread_id, "skip": [], "name": name},
            )
            row = await cursor.fetchone()
        if row is None:
            names = ", ".join((await self.contents())[1]) or "none"
            raise ToolError(f"There is no note named {name!r} in this thread. Its notes: {names}.")
        return str(row["text"])

    async def search(self, query: str, *, limit: int, skip_refs: tuple[str, ...] = ()) -> list[Found]:
        """The texts with the most of the query's words. With no words, the latest messages."""
        patterns = ["%" + re.sub(r"[\\%_]", r"\\\g<0>", word) + "%" for word in search_words(query)]
        async with self.pool.connection() as conn:
            cursor = await conn.execute(
                _SEARCH,
                {"thread": self.thread_id, "skip": list(skip_refs), "words": patterns, "limit": limit},
            )
            return [Found(**row) for row in await cursor.fetchall()]
