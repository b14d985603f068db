"""Local copies of threads' files, and whatever is made from them. All of it can be rebuilt.

Each file has a folder, `threads/<thread>/<file>/`, which is removed as a whole. So has each run of
code, for as long as it lasts.
"""

import asyncio
import fcntl
import os
import shutil
import subprocess
import time
import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote

from graph.errors import ToolError
from graph.thread.files import StoredFile, ThreadFiles
from graph.tools.tables.scratch import sweep_scratch

MAX_CACHE_BYTES = 2 * 1024**3
# Measuring the cache means walking it, so that is done once for each so many bytes added.
_TRIM_EVERY_BYTES = 64 * 1024**2
_IN_USE_SECONDS = 300
_SMALL_BYTES = 64 * 1024
_added_bytes = 0


async def cached_path(cache_dir: Path, files: ThreadFiles, file: StoredFile) -> Path:
    """A local copy of the file. What is made from it belongs in the same folder."""
    global _added_bytes
    path = await file_folder(cache_dir, files.thread_id, file) / "content"
    if path.exists():
        return path
    partial = path.with_name(uuid.uuid4().hex)
    try:
        partial.touch(0o600)
        await files.copy_to(file, partial)
        with suppress(FileExistsError):
            await asyncio.to_thread(os.link, partial, path)
    except OSError as error:
        raise ToolError(f"{file.name} could not be copied to the bot's disk: {error.strerror}.") from None
    finally:
        await asyncio.to_thread(partial.unlink, missing_ok=True)
    _added_bytes += max(file.size, _SMALL_BYTES)
    if _added_bytes >= _TRIM_EVERY_BYTES:
        _added_bytes = 0
        await asyncio.to_thread(trim_cache, cache_dir)
    return path


async def file_folder(cache_dir: Path, thread_id: str, file: StoredFile) -> Path:
    """The file's private folder, created if need be and marked as in use."""
    folder = _thread_folder(cache_dir, thread_id) / _folder_name(file)
    try:
        os.utime(folder)
    except FileNotFoundError:
        await asyncio.to_thread(_create, cache_dir, folder)
    return folder


@asynccontextmanager
async def run_folder(cache_dir: Path, thread_id: str) -> AsyncIterator[Path]:
    """An empty folder for one run of code. If the bot is killed, the next erasing removes it."""
    folder = _thread_folder(cache_dir, thread_id) / f"run-{uuid.uuid4().hex}"
    await asyncio.to_thread(_create, cache_dir, folder)
    # The lock ends with the process, which tells an abandoned folder from one in use.
    lock = os.open(folder, os.O_RDONLY)
    try:
        await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_SH)
        yield folder
    finally:
        os.close(lock)
        await asyncio.to_thread(_remove, folder)


def erase_deleted(cache_dir: Path, thread_id: str, remaining: Iterable[StoredFile]) -> None:
    """Remove the folders of files that the thread no longer has."""
    kept = {_folder_name(file) for file in remaining}
    for folder in _children(_thread_folder(cache_dir, thread_id)):
        if folder.name not in kept:
            _remove(folder)


def erase_cached(cache_dir: Path, thread_id: str) -> None:
    erase_deleted(cache_dir, thread_id, [])
    with suppress(OSError):
        _thread_folder(cache_dir, thread_id).rmdir()
    sweep_scratch(cache_dir)


def cached_threads(cache_dir: Path) -> list[str]:
    return sorted(unquote(folder.name) for folder in _children(cache_dir / "threads"))


def trim_cache(cache_dir: Path, limit: int = MAX_CACHE_BYTES) -> None:
    """Remove the files used longest ago until the rest fit, sparing any that may be in use."""
    folders = []
    for thread in _children(cache_dir / "threads"):
        for folder in _children(thread):
            with suppress(FileNotFoundError):
                size = sum(part.stat().st_size for part in folder.iterdir())
                folders.append((folder.stat().st_mtime, size, folder))
    total = sum(size for _, size, _ in folders)
    for used, size, folder in sorted(folders):
        if total <= limit or used > time.time() - _IN_USE_SECONDS:
            return
        _remove(folder)
        total -= size
        with suppress(OSError):
            folder.parent.rmdir()


def _create(cache_dir: Path, folder: Path) -> None:
    cache_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    for level in (folder.parent.parent, folder.parent, folder):
        level.mkdir(mode=0o700, exist_ok=True)


def _remove(folder: Path) -> None:
    """Remove a folder, unless code is running in it."""
    with suppress(OSError):
        lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder, ignore_errors=True)
        except RecursionError:  # Code can nest folders deeper than `rmtree` goes.
            subprocess.run(["rm", "-rf", folder], capture_output=True)
        finally:
            os.close(lock)


def _thread_folder(cache_dir: Path, thread_id: str) -> Path:
    return cache_dir.absolute() / "threads" / quote(thread_id, safe="").replace(".", "%2E")


def _folder_name(file: StoredFile) -> str:
    return f"{file.id}-{file.sha256[:16]}"


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
