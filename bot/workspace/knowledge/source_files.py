"""Read the files of a knowledge folder."""

import asyncio
import hashlib
from collections.abc import Mapping
from pathlib import Path

from bot.workspace.knowledge.passages import Passage, passages_of
from graph.errors import SetupError, ToolError
from graph.tools.documents import load_document
from graph.tools.files.folders import FolderFile, list_folder

MAX_FILE_MB = 200
# Raise the number when parsing or splitting changes, so that every file is indexed again.
_INDEX_VERSION = 2


async def files_of(source: str, folders: Mapping[str, Path]) -> list[FolderFile]:
    try:
        return await asyncio.to_thread(_own_files, source, folders)
    except OSError as error:
        raise SetupError(
            f"knowledge.{source}.path: cannot read the folder {folders[source]} ({error.strerror}). "
            "A relative path starts at the folder of the config file."
        ) from error


def _own_files(source: str, folders: Mapping[str, Path]) -> list[FolderFile]:
    """Without those of a source that lies inside this one, which may be offered in fewer places."""
    files, root = list_folder(folders[source]), folders[source].resolve()
    for other in map(Path.resolve, folders.values()):
        if root in other.parents:
            files = [file for file in files if not file.path.is_relative_to(other)]
    return files


def digest_of(file: FolderFile) -> str:
    """Raises a `ToolError` that names the file if it cannot be opened."""
    if file.problem:
        raise ToolError(file.problem)
    try:
        if file.path.stat().st_size > MAX_FILE_MB * 10**6:
            raise ToolError(f"{file.name} is over the limit of {MAX_FILE_MB} MB. Split it.")
        with file.path.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256")
    except OSError as error:
        raise ToolError(f"{file.name} cannot be opened: {error.strerror}.") from error
    digest.update(f"{_INDEX_VERSION}/{file.name}".encode())
    return digest.hexdigest()


async def read_passages(file: FolderFile) -> list[Passage]:
    document = await load_document(file.path, file.name)
    return await asyncio.to_thread(passages_of, file.name, document.pages)


async def check_source(source: str, folders: Mapping[str, Path]) -> tuple[int, list[str]]:
    """How many files can be read, and what is wrong with the others or missing from these."""
    readable, problems = 0, []
    for file in await files_of(source, folders):
        try:
            await asyncio.to_thread(digest_of, file)
            if gap := (await load_document(file.path, file.name)).gap:
                problems.append(gap)
            readable += 1
        except ToolError as error:
            problems.append(str(error))
    return readable, problems
