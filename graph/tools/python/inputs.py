"""Copy the thread's files into a run's folder."""

import asyncio
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from graph.errors import ToolError
from graph.text import shorten
from graph.thread.files import StoredFile, ThreadFiles
from graph.tools.files.cache import cached_path
from graph.tools.files.decoding import Decoded, decode
from graph.tools.files.sizes import MB
from graph.tools.tool import ToolContext
from graph.tools.workers.isolation import run_isolated


@dataclass(frozen=True)
class Inputs:
    copies: dict[Path, tuple[StoredFile, int]] = field(default_factory=dict)
    """Each copy's original, and its modification time in nanoseconds."""
    problems: list[str] = field(default_factory=list)

    @property
    def note(self) -> str:
        return shorten(" ".join(self.problems), 1_000)


async def copy_inputs(code: str, files: ThreadFiles, cache_dir: Path, folder: Path, room_mb: int) -> Inputs:
    """If not all fit, the files that the code names come first, and then the newest."""
    inputs, room = Inputs(), room_mb * MB
    for file in sorted(await files.all(), key=lambda file: (file.name not in code, -file.id)):
        copy = folder / file.name
        try:
            if file.size > room:
                raise ToolError(f"a run may have {room_mb} MB of files.")
            # A hard link would let the code change the cached file.
            await asyncio.to_thread(shutil.copyfile, await cached_path(cache_dir, files, file), copy)
        except (ToolError, OSError, UnicodeError) as error:
            cause = f"{error.strerror}." if isinstance(error, OSError) else error
            inputs.problems.append(f"{shorten(file.name, 100)} is not in the sandbox: {cause}")
        else:
            inputs.copies[copy] = file, copy.stat().st_mtime_ns
            room -= file.size
    return inputs


async def guess_encodings(code: str, cache_dir: Path, context: ToolContext) -> list[str]:
    """Left to itself, a model opens whatever is not UTF-8 as Latin-1, which never fails."""
    notes = []
    for file in (file for file in await context.files.all() if file.name in code):
        path = await cached_path(cache_dir, context.files, file)
        decoded = await run_isolated(_decoded_start, path, what=f"Reading {file.name}")
        if not decoded.is_binary and decoded.encoding != "utf-8":
            notes.append(f"{file.name} seems to be in {decoded.encoding}.")
            if decoded.warning:
                await context.tell(f"encoding:{file.id}", f"{file.name}: {decoded.warning}")
    return notes


def _decoded_start(path: Path) -> Decoded:
    decoded = decode(path.read_bytes())
    return replace(decoded, text=decoded.text[:5_000])
