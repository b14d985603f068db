"""A thread's files, kept in Postgres so that they outlive a restart or a change of replica."""

import asyncio
import difflib
import hashlib
import io
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from graph.errors import ToolError
from graph.text import storable
from graph.thread.postgres import Connection, Pool
from graph.thread.queries import QueryLog
from graph.turn import StoredFile as StoredFile

MAX_FILE_BYTES = 100 * 1024 * 1024
# Moving a large file as one value would stall the event loop, and with it every other thread.
_CHUNK_BYTES = 1024 * 1024
_COLUMNS = "id, name, size, sha256"
_ALL = f"""
    SELECT {_COLUMNS} FROM files LEFT JOIN saved_results USING (thread_id, name)
    WHERE thread_id = %s AND (%s OR columns IS NULL) ORDER BY id
"""
_STARTS = """
    SELECT f.id, f.name, f.size, f.sha256, substring(c.content FOR %s) AS content,
           starts_with(f.source, f.sha256) AS is_ours
    FROM files f JOIN file_chunks c ON (c.file_id, c.start) = (coalesce(f.original_id, f.id), 0)
    WHERE f.thread_id = %s
    ORDER BY f.id
"""


@dataclass(frozen=True)
class FileStart:
    file: StoredFile
    content: bytes
    is_ours: bool
    """An agent made it. The source of such a file starts with its hash."""


@dataclass(frozen=True)
class ThreadFiles:
    pool: Pool
    thread_id: str
    shows_saved: bool = True
    """False where databases are off, since rows saved from one were never posted in the thread."""

    @property
    def queries(self) -> QueryLog:
        return QueryLog(self.pool, self.thread_id, self.shows_saved)

    async def add(self, name: str, content: bytes, *, source: str | None = None) -> StoredFile:
        """Store a file. The same `source` again, or with none the same name and content, adds nothing."""
        return await self.add_stream(name, io.BytesIO(content), source=source)

    async def add_path(self, name: str, path: Path, *, source: str | None = None) -> StoredFile:
        """Like `add`, without holding the file in memory."""
        with path.open("rb") as stream:
            return await self.add_stream(name, stream, source=source)

    async def add_stream(self, name: str, stream: IO[bytes], *, source: str | None = None) -> StoredFile:
        """Like `add`, for all that a seekable stream holds."""
        name = free_name(name, set())
        size, digest = await asyncio.to_thread(_size_and_digest, stream)
        source = source or f"{digest}:{name}"
        async with self.pool.connection() as conn, conn.transaction():
            # Parallel agents may choose the same name.
            await conn.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [self.thread_id])
            cursor = await conn.execute(
                f"SELECT {_COLUMNS}, source FROM files WHERE thread_id = %s", [self.thread_id]
            )
            existing = {row.pop("source"): StoredFile(**row) for row in await cursor.fetchall()}
            if source in existing:
                return existing[source]
            name = free_name(name, {file.name for file in existing.values()})
            cursor = await conn.execute(
                "INSERT INTO files (thread_id, source, name, size, sha256) VALUES (%s, %s, %s, %s, %s)"
                f" RETURNING {_COLUMNS}",
                [self.thread_id, source, name, size, digest],
            )
            [row] = await cursor.fetchall()
            for start in range(0, size, _CHUNK_BYTES):
                chunk = await asyncio.to_thread(stream.read, _CHUNK_BYTES)
                await conn.execute(
                    "INSERT INTO file_chunks (thread_id, file_id, start, content) VALUES (%s, %s, %s, %b)",
                    [self.thread_id, row["id"], start, chunk],
                )
        return StoredFile(**row)

    async def all(self) -> list[StoredFile]:
        """Oldest first."""
        async with self.pool.connection() as conn:
            cursor = await conn.execute(_ALL, [self.thread_id, self.shows_saved])
            return [StoredFile(**row) for row in await cursor.fetchall()]

    async def starts(self, size: int) -> list[FileStart]:
        """The first bytes of each file that has any, which tell its type. Oldest first."""
        async with self.pool.connection() as conn:
            rows = await (await conn.execute(_STARTS, [size, self.thread_id])).fetchall()
        return [
            FileStart(content=row.pop("content"), is_ours=row.pop("is_ours"), file=StoredFile(**row))
            for row in rows
        ]

    async def from_source(self, source: str) -> StoredFile | None:
        async with self.pool.connection() as conn:
            cursor = await conn.execute(
                f"SELECT {_COLUMNS} FROM files WHERE thread_id = %s AND source = %s", [self.thread_id, source]
            )
            row = await cursor.fetchone()
        return StoredFile(**row) if row else None

    async def named(self, name: str) -> StoredFile:
        files = {file.name: file for file in await self.all()}
        if name in files:
            return files[name]
        if not files:
            raise ToolError(f"There is no file named {name!r}: this thread has no files.")
        nearest = ", ".join(difflib.get_close_matches(name, files, n=20, cutoff=0))
        raise ToolError(f"There is no file named {name!r} in this thread. It has: {nearest}.")

    async def chunks(self, file: StoredFile) -> AsyncIterator[bytes]:
        start = 0
        while start < file.size:
            async with self.pool.connection() as conn:
                cursor = await conn.execute(
                    "SELECT content FROM files f JOIN file_chunks ON file_id = coalesce(original_id, id)"
                    " WHERE f.thread_id = %s AND id = %s AND start = %s",
                    [self.thread_id, file.id, start],
                    binary=True,
                )
                row = await cursor.fetchone()
            if row is None:
                raise ToolError(f"{file.name} was deleted from the thread.")
            start += len(row["content"])
            yield row["content"]

    async def copy_to(self, file: StoredFile, path: Path) -> None:
        """Write the file to the disk, without holding it in memory."""
        with path.open("wb") as target:
            async for chunk in self.chunks(file):
                await asyncio.to_thread(target.write, chunk)

    async def read(self, file: StoredFile) -> bytes:
        """The whole file in memory. For one that may be large, use `chunks` or `copy_to`."""
        return b"".join([chunk async for chunk in self.chunks(file)])


async def erase_files(conn: Connection, workspace: str, sources: list[str]) -> None:
    """Remove these files from every thread that they were shared in."""
    await conn.execute("DELETE FROM files WHERE workspace = %s AND source = ANY(%s)", [workspace, sources])


def _size_and_digest(stream: IO[bytes]) -> tuple[int, str]:
    size, digest = stream.seek(0), hashlib.sha256()
    while chunk := stream.read(_CHUNK_BYTES):
        size += len(chunk)
        digest.update(chunk)
    stream.seek(0)
    return size, digest.hexdigest()


def free_name(name: str, taken: set[str]) -> str:
    """The name without what a path or Postgres would trip over, and numbered if it is taken."""
    name = " ".join(storable(name).replace("/", "_").replace("\\", "_").split()) or "file"
    path, copy = PurePosixPath(name), 1
    while name in taken:
        copy += 1
        name = f"{path.stem} ({copy}){path.suffix}"
    return name
