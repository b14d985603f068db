"""Copy the thread's files into a folder of their own, for one run."""

import asyncio
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from graph.errors import ToolError
from graph.thread.files import StoredFile, ThreadFiles
from graph.tools.files.sizes import MB, readable_size

MAX_FOLDER_BYTES = 64 * MB
# A small file may be imported by another, so it is there even if the code does not name it.
SMALL_FILE_BYTES = 1 * MB


@dataclass(frozen=True)
class Folder:
    path: Path
    notes: list[str]
    """Why a file that the code names is missing."""


@asynccontextmanager
async def folder_for(code: str, files: ThreadFiles) -> AsyncIterator[Folder]:
    newest_first = (await files.all())[::-1]
    named = [file for file in newest_first if _is_named(file, code)]
    small = [file for file in newest_first if file.size <= SMALL_FILE_BYTES and file not in named]
    with tempfile.TemporaryDirectory(prefix="threadtower-run-") as directory:
        folder, room = Folder(Path(directory), []), MAX_FOLDER_BYTES
        for file in named + small:
            problem = f"a run may have {readable_size(MAX_FOLDER_BYTES)} of files."
            if file.size <= room:
                problem = await _copy(files, file, folder.path)
                room -= file.size
            if problem and file in named:
                folder.notes.append(f"{file.name} is not in the sandbox: {problem}")
        yield folder


def _is_named(file: StoredFile, code: str) -> bool:
    path = PurePosixPath(file.name)
    return file.name in code or (
        path.suffix == ".py" and bool(re.search(rf"\b{re.escape(path.stem)}\b", code))
    )


async def _copy(files: ThreadFiles, file: StoredFile, folder: Path) -> str:
    """Return what stood in the way, if anything did."""
    try:
        await asyncio.to_thread((folder / file.name).write_bytes, await files.read(file))
    except ToolError as error:
        return str(error)
    except OSError as error:
        return f"{error.strerror}."
    except UnicodeError:
        return "the bot's locale cannot spell its name."
    return ""
