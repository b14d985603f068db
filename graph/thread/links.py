"""The links that a thread has seen: those that may be fetched, and those that its answers may cite.

An address may be fetched if it stands in text which no model wrote.
That is the thread's messages other than the team's own, and what a tool passes to `note` from a source.
A model's tasks, answers and arguments are never looked at, so it cannot send data out in an address.
"""

import asyncio
import hashlib
from collections.abc import Collection
from dataclasses import dataclass

from graph.text.urls import addresses_in, addresses_typed
from graph.thread.history import WORK_LOG
from graph.thread.postgres import Pool
from graph.turn import StoredFile

_RETURNED = "returned:"
_NOTE = """
    INSERT INTO thread_links (thread_id, digest)
    SELECT %(thread)s, digest FROM unnest(%(digests)s::text[]) AS digest
    WHERE NOT EXISTS (SELECT FROM files WHERE id = %(file)s AND starts_with(source, sha256))
    ORDER BY digest
    ON CONFLICT DO NOTHING
"""
_READ = """
    SELECT
        ARRAY(
            SELECT digest FROM thread_links
            WHERE thread_id = ANY(conversation_of(%(thread)s)) AND digest = ANY(%(digests)s)
        ) AS noted,
        ARRAY(
            SELECT text FROM history
            WHERE thread_id = ANY(conversation_of(%(thread)s)) AND speaker IS NOT NULL AND speaker <> %(log)s
        ) AS messages
"""


@dataclass(frozen=True)
class ThreadLinks:
    pool: Pool
    thread_id: str

    async def note(self, text: str, file: StoredFile | None = None) -> None:
        """A file counts only if somebody shared it: one that a tool made has its own digest as its source."""
        await self._note(await asyncio.to_thread(addresses_in, text), file)

    async def has(self, address: str, request: str) -> bool:
        """The address is in its canonical spelling. A host need not have put the request in the history."""
        noted, said = await self._look_up([address])
        return bool(noted) or address in await asyncio.to_thread(addresses_typed, f"{request} {said}")

    async def note_returned(self, links: Collection[str]) -> None:
        """These may be cited but not fetched, since a tool such as Python can return what a model wrote."""
        await self._note([_RETURNED + link for link in links])

    async def returned_among(self, links: Collection[str]) -> tuple[set[str], str]:
        """Also gives all that people wrote in the thread."""
        noted, said = await self._look_up([_RETURNED + link for link in links])
        return {entry.removeprefix(_RETURNED) for entry in noted}, said

    async def _note(self, entries: Collection[str], file: StoredFile | None = None) -> None:
        if digests := list(map(_digest, entries)):
            async with self.pool.connection() as conn:
                await conn.execute(
                    _NOTE, {"thread": self.thread_id, "digests": digests, "file": file and file.id}
                )

    async def _look_up(self, entries: Collection[str]) -> tuple[set[str], str]:
        by_digest = {_digest(entry): entry for entry in entries}
        async with self.pool.connection() as conn:
            cursor = await conn.execute(
                _READ, {"thread": self.thread_id, "digests": list(by_digest), "log": WORK_LOG}
            )
            [row] = await cursor.fetchall()
        return {by_digest[digest] for digest in row["noted"]}, " ".join(row["messages"])


def _digest(address: str) -> str:
    """An address can hold a secret, and one that was found by searching Slack may not be stored."""
    return hashlib.sha256(address.encode()).hexdigest()
