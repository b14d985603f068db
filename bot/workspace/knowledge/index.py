"""Keep the index in step with the folders.

Each replica remembers which stored documents its own folders hold, and searches only those. So replicas
share their work, but cannot spoil each other's answers when their folders differ, as during a deployment.
"""

import asyncio
import logging
import random
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bot.runtime.background import repeat
from bot.workspace.knowledge.passage_store import PassageStore
from bot.workspace.knowledge.source_files import digest_of, files_of, read_passages
from graph.errors import SetupError, ToolError
from graph.thread.postgres import Pool
from graph.tools.files.folders import FolderFile

log = logging.getLogger(__name__)

_LOOK_SECONDS = 5
_WAIT_SECONDS = 3
# This leaves the other workers and connections to people's requests.
_FILES_AT_ONCE = 2


@dataclass
class _Entry:
    file: FolderFile
    digest: str | None = None
    document_id: int | None = None
    is_unreadable: bool = False

    @property
    def is_waiting(self) -> bool:
        return self.document_id is None and not self.is_unreadable


@dataclass(frozen=True)
class Excerpt:
    source: str
    file: str
    page: int
    text: str


@dataclass(frozen=True)
class Findings:
    excerpts: list[Excerpt]
    """Best first."""
    waiting: int
    """How many files are not indexed yet."""
    unreadable: list[str]
    unavailable: list[str]
    """The sources whose folders could not be listed."""


class KnowledgeIndex:
    def __init__(self, pool: Pool, folders: Mapping[str, Path]) -> None:
        self._store = PassageStore(pool)
        self._folders = folders
        self._entries: dict[str, dict[FolderFile, _Entry]] = {}
        self._unavailable: set[str] = set()
        self._has_leftovers = True
        self._is_current, self._is_due = asyncio.Event(), asyncio.Event()

    async def follow_changes(self) -> None:
        if self._folders:
            await repeat(self.refresh, every=_LOOK_SECONDS, or_when=self._is_due)

    async def refresh(self) -> None:
        """Postgres is asked nothing unless a file has changed."""
        for source in self._folders:
            await self._list(source)
        entries = [entry for listed in self._entries.values() for entry in listed.values()]
        if waiting := [entry for entry in entries if entry.is_waiting]:
            self._is_current.clear()
            # In an order of its own, so that replicas which start together divide the files between them.
            random.shuffle(waiting)
            remaining = iter(waiting)
            await asyncio.gather(*(self._index(remaining) for _ in range(_FILES_AT_ONCE)))
        self._is_current.set()
        # A folder that is not mounted just now should not have to be indexed all over again.
        if self._has_leftovers and not self._unavailable:
            await self._store.keep_only([entry.digest for entry in entries if entry.digest])
            self._has_leftovers = False

    async def search(self, query: str, sources: Collection[str], limit: int) -> Findings:
        findings, were_lost = await self._search(query, sources, limit)
        if were_lost:
            # Another replica, whose folder lacks them, has deleted documents that ours still holds.
            for listed in self._entries.values():
                for entry in listed.values():
                    entry.document_id = None
            self._is_current.clear()
            self._is_due.set()
            findings, _ = await self._search(query, sources, limit)
        return findings

    async def _search(self, query: str, sources: Collection[str], limit: int) -> tuple[Findings, bool]:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._is_current.wait(), _WAIT_SECONDS)
        entries = [(source, entry) for source in sources for entry in self._entries.get(source, {}).values()]
        names = {
            entry.document_id: (source, entry.file.name) for source, entry in entries if entry.document_id
        }
        waiting = sum(entry.is_waiting for _, entry in entries)
        hits, lost = await self._store.search(query, names, limit)
        findings = Findings(
            [Excerpt(*names[hit.document_id], hit.page, hit.text) for hit in hits],
            waiting + lost,
            [entry.file.name for _, entry in entries if entry.is_unreadable],
            [source for source in sources if source not in self._entries],
        )
        return findings, lost > 0

    async def _list(self, source: str) -> None:
        try:
            files = await files_of(source, self._folders)
        except SetupError as error:
            if source not in self._unavailable:
                log.warning("%s", error)
            self._unavailable.add(source)
            self._entries.pop(source, None)
            return
        self._unavailable.discard(source)
        known = self._entries.get(source, {})
        self._entries[source] = {file: known.get(file) or _Entry(file) for file in files}
        self._has_leftovers |= not known.keys() <= self._entries[source].keys()

    async def _index(self, entries: Iterator[_Entry]) -> None:
        for entry in entries:
            try:
                digest = entry.digest = await asyncio.to_thread(digest_of, entry.file)
                if not (stored := await self._store.ids([digest])):
                    passages = await read_passages(entry.file)
                    if digest != await asyncio.to_thread(digest_of, entry.file):
                        continue  # It changed while it was read, so the next look takes it up.
                    await self._store.add(digest, passages)
                    stored = await self._store.ids([digest])
                entry.document_id = stored.get(digest)
            except ToolError as error:
                entry.is_unreadable = True
                log.warning("A knowledge file is left out: %s", error)
