"""A thread's files and notes in a LangGraph store, where there is no Postgres."""

import base64
import hashlib
from collections.abc import AsyncIterator
from typing import IO

from langgraph.store.base import BaseStore

from graph.errors import ToolError
from graph.text.framing import Quote
from graph.thread.files import FileStart, StoredFile, ThreadFiles, free_name
from graph.thread.notes import Found, ThreadNotes, search_words

_MOST_ITEMS = 1000


class StoreFiles(ThreadFiles):
    def __init__(self, store: BaseStore, thread_id: str) -> None:
        object.__setattr__(self, "thread_id", thread_id)
        self.store = store

    async def add_stream(self, name: str, stream: IO[bytes], *, source: str | None = None) -> StoredFile:
        stream.seek(0)
        content, files = stream.read(), await self.all()
        digest = hashlib.sha256(content).hexdigest()
        if known := await self.from_source(source := source or f"{digest}:{name}"):
            return known
        file = StoredFile(len(files), free_name(name, {file.name for file in files}), len(content), digest)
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
