"""Copy the thread's files into a run's folder."""

import asyncio
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from graph.errors import ToolError
from graph.text import shorten
from graph.thread.files import StoredFile, ThreadFiles
from graph.tools.files.cache import cached_path
from graph.tools.files.sizes import MB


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
