"""Keep the files that a run wrote with the thread, and share them. The run has ended by then."""

import asyncio
import hashlib
import os
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from graph.text import shorten
from graph.thread.files import MAX_FILE_BYTES
from graph.tools.files.sizes import readable_size
from graph.tools.python.inputs import Inputs
from graph.tools.tool import ToolContext
from graph.tools.workers.isolation import Caps, run_isolated

MAX_SHARED_FILES = 10


def entries_under(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Everything in a folder, at any depth, without following links."""
    waiting = [folder]
    while waiting:
        # Running code may remove or replace an entry at any moment.
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    status = entry.stat(follow_symlinks=False)
                    waiting += [Path(entry)] * stat.S_ISDIR(status.st_mode)
                    yield Path(entry), status


def written_files(folder: Path, inputs: Inputs) -> list[Path]:
    """New and changed files, those nearest the top first. Links, hidden files and bytecode are left out."""
    if folder.is_symlink():
        return []
    found = [
        path
        for path, status in entries_under(folder)
        if stat.S_ISREG(status.st_mode)
        and not any(part.startswith((".", "__pycache__")) for part in path.relative_to(folder).parts)
        and os.access(path, os.R_OK)
        and not _is_unchanged(path, status, inputs)
    ]
    return sorted(found, key=lambda path: (len(path.parts), path))


async def share_outputs(folder: Path, inputs: Inputs, context: ToolContext) -> list[str]:
    """Returns what the agent is told about each file."""
    paths, notes = await asyncio.to_thread(written_files, folder, inputs), []
    if paths and (archives := [path for path in (*inputs.copies, *paths) if path.suffix.lower() == ".zip"]):
        packed = await run_isolated(_packed, paths, archives, what="Sharing files", caps=Caps(heavy=False))
        paths = [path for path in paths if path not in packed]
        notes += _left_out(sorted(packed), "the same file is in a ZIP (give it another name to share it)")
    sizes = {path: path.stat().st_size for path in paths}
    fitting = [path for path in paths if 0 < sizes[path] <= MAX_FILE_BYTES]
    too_large = [path for path in paths if sizes[path] > MAX_FILE_BYTES]
    notes += _left_out([path for path in paths if not sizes[path]], "it is empty")
    notes += _left_out(too_large, f"a file may be {readable_size(MAX_FILE_BYTES)}")
    notes += _left_out(fitting[MAX_SHARED_FILES:], f"a run shares {MAX_SHARED_FILES} files (use a ZIP)")
    for path in fitting[:MAX_SHARED_FILES]:
        file = await context.files.add_path(path.name, path)
        await context.upload(file)
        renamed = f" as {file.name}" if file.name != path.name else ""
        notes.append(f"{path.name} ({readable_size(file.size)}) is now shared in the thread{renamed}.")
    return notes


def _is_unchanged(path: Path, status: os.stat_result, inputs: Inputs) -> bool:
    if path not in inputs.copies:
        return False
    original, copied_at = inputs.copies[path]
    if status.st_mtime_ns == copied_at:
        return True
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == original.sha256


def _packed(paths: list[Path], archives: list[Path]) -> set[Path]:
    """Someone who asks for a patched ZIP wants that one file, and not every source beside it."""
    checksums: dict[str, set[int]] = {}
    for archive in archives:
        if not archive.is_symlink():
            with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(archive) as opened:
                for member in opened.infolist():
                    checksums.setdefault(PurePosixPath(member.filename).name, set()).add(member.CRC)
    candidates = (path for path in paths if path.name in checksums)
    return {path for path in candidates if zlib.crc32(path.read_bytes()) in checksums[path.name]}


def _left_out(paths: list[Path], reason: str) -> list[str]:
    names = shorten(", ".join(path.name for path in paths), 300)
    return [f"Not shared, because {reason}: {names}."] if paths else []
