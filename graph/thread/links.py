"""The addresses that may be fetched in a thread: those that stand in text which no model wrote.

That is the thread's messages other than the team's own, and what a tool passes to `note` from a source.
A model's tasks, answers and arguments are never looked at, so it cannot send data out in an address.
"""

import asyncio
import hashlib
from dataclasses import dataclass

from graph.text.links import addresses_in, addresses_typed
from graph.thread.history import WORK_LOG
from graph.thread.postgres import Pool
from graph.turn import StoredFile

_NOTE = """
    INSERT INTO thread_links (thread_id, digest)
    SELECT %(thread)s, digest FROM unnest(%(digests)s::text[]) AS digest
    WHERE NOT EXISTS (SELECT FROM files WHERE id = %(file)s AND starts_with(source, sha256))
    ORDER BY digest
    ON CONFLICT DO NOTHING
"""
_READ = """
    SELECT
        EXISTS (SELECT FROM thread_links WHERE thread_id = %(thread)s AND digest = %(digest)s) AS was_noted,
        ARRAY(
            SELECT text FROM history
            WHERE thread_id = %(thread)s AND speaker IS NOT NULL AND speaker <> %(log)s
        ) AS messages
"""


@dataclass(frozen=True)
class ThreadLinks:
    pool: Pool
    thread_id: str

    async def note(self, text: str, file: StoredFile | None = None) -> None:
        """A file counts only if somebody shared it: one that a tool made has its own digest as its source."""
        if digests := list(map(_digest, await asyncio.to_thread(addresses_in, text))):
            async with self.pool.connection() as conn:
                await conn.execute(
                    _NOTE, {"thread": self.thread_id, "digests": digests, "file": file and file.id}
                )

    async def has(self, address: str, request: str) -> bool:
        """The address is in its canonical spelling. A host need not have put the request in the history."""
        async with self.pool.connection() as conn:
            cursor = await conn.execute(
                _READ, {"thread": self.thread_id, "digest": _digest(address), "log": WORK_LOG}
            )
            [row] = await cursor.fetchall()
        said = " ".join([request, *row["messages"]])
        return row["was_noted"] or address in await asyncio.to_thread(addresses_typed, said)


def _digest(address: str) -> str:
    """An address can hold a secret, and one that was found by searching Slack may not be stored."""
    return hashlib.sha256(address.encode()).hexdigest()
