"""A thread's files, queries and notes in a LangGraph store, where there is no Postgres."""

import base64
import hashlib
from collections.abc import AsyncIterator, Collection
from typing import IO

from langgraph.store.base import BaseStore

from graph.errors import ToolError
from graph.text.framing import Quote
from graph.thread.files import FileStart, StoredFile, ThreadFiles, free_name
from graph.thread.notes import Found, ThreadNotes, search_words
from graph.thread.queries import SHOWN_QUERIES, QueryLog

_MOST_ITEMS = 1000


class StoreFiles(ThreadFiles):
    def __init__(self, store: BaseStore, thread_id: str) -> None:
        object.__setattr__(self, "thread_id", thread_id)
        self.store = store

    @property
    def queries(self) -> QueryLog:
        return StoreQueries(self.store, self.thread_id)

    async def add_stream(self, name: str, stream: IO[bytes], *, source: str | None = None) -> StoredFile:
        stream.seek(0)
        content, files = stream.read(), await self.all()
        digest = hashlib.sha256(content).hexdigest()
        if known := await self.from_source(source := source or f"{digest}:{name}"):
            return known
        number = files[-1].id + 1 if files else 0
        file = StoredFile(number, free_name(name, {file.name for file in files}), len(content), digest)
        await self.store.aput(
            (self.thread_id, "contents"), digest, {"data": base64.b64encode(content).decode()}
        )
        await self.store.aput((self.thread_id, "files"), source, vars(file))
        return file

    async def all(self) -> list[StoredFile]:
        items = await self.store.asearch((self.thread_id, "files"), limit=_MOST_ITEMS)
        return sorted((StoredFile(**item.value) for item in items), key=lambda file: file.id)

    async def starts(self, size: int) -> list[FileStart]:
        items = await self.store.asearch((self.thread_id, "files"), limit=_MOST_ITEMS)
        sources = {item.value["id"]: item.key for item in items}
        return [
            FileStart(file, (await self.read(file))[:size], sources[file.id].startswith(file.sha256))
            for file in await self.all()
            if file.size and file.id in sources
        ]

    async def from_source(self, source: str) -> StoredFile | None:
        item = await self.store.aget((self.thread_id, "files"), source)
        return StoredFile(**item.value) if item else None

    async def chunks(self, file: StoredFile) -> AsyncIterator[bytes]:
        if item := await self.store.aget((self.thread_id, "contents"), file.sha256):
            yield base64.b64decode(item.value["data"])


class StoreQueries(QueryLog):
    def __init__(self, store: BaseStore, thread_id: str) -> None:
        object.__setattr__(self, "thread_id", thread_id)
        self._store = store

    async def declare_saved(self, name: str, sha256: str, columns: dict[str, str]) -> None:
        for file in await self._store.asearch((self.thread_id, "files"), filter={"name": name}):
            await self._store.adelete(file.namespace, file.key)
        await self._store.aput((self.thread_id, "saved"), name, columns)

    async def saved(self) -> dict[str, dict[str, str]]:
        items = await self._store.asearch((self.thread_id, "saved"), limit=_MOST_ITEMS)
        return {item.key: item.value for item in items}

    async def _add(self, query: dict[str, str], file_ids: Collection[int]) -> None:
        await self._store.aput((self.thread_id, "queries"), query["database"] + query["sql"], query)

    async def _latest(self, of_databases: bool) -> list[dict[str, str]]:
        items = await self._store.asearch((self.thread_id, "queries"), limit=_MOST_ITEMS)
        items.sort(key=lambda item: item.updated_at, reverse=True)
        return [item.value for item in items if bool(item.value["database"]) == of_databases][:SHOWN_QUERIES]


class StoreNotes(ThreadNotes):
    def __init__(self, files: StoreFiles, conversation: list[Quote]) -> None:
        self._files, self._conversation = files, conversation
        self._namespace = (files.thread_id, "notes")

    async def save(self, name: str, text: str) -> None:
        await self._files.store.aput(self._namespace, name, {"text": text})

    async def contents(self) -> tuple[list[str], list[str]]:
        return [file.name for file in await self._files.all()], list(await self._notes())

    async def read(self, name: str) -> str:
        if name not in (notes := await self._notes()):
            raise ToolError(f"There is no note named {name!r}. The notes: {', '.join(notes) or 'none'}.")
        return notes[name]

    async def search(self, query: str, *, limit: int, skip_refs: tuple[str, ...] = ()) -> list[Found]:
        texts = [Found("", said["about"]["by"], said["text"]) for said in reversed(self._conversation)]
        texts += [Found(name, "Tower", text) for name, text in (await self._notes()).items()]
        words = search_words(query.lower()) or [""]
        return [found for found in texts if any(word in found.text.lower() for word in words)][:limit]

    async def _notes(self) -> dict[str, str]:
        items = await self._files.store.asearch(self._namespace, limit=_MOST_ITEMS)
        return {item.key: item.value["text"] for item in sorted(items, key=lambda item: item.created_at)}
