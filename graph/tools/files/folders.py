"""List the files in an operator's folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from graph.text import storable

# Hidden files, which include .git and .env, and what Office, Windows and macOS leave beside documents.
_IGNORED = (".", "~$", "Thumbs.db", "desktop.ini", "__MACOSX")


@dataclass(frozen=True)
class FolderFile:
    path: Path
    name: str
    """The path below the folder."""
    stamp: tuple[int, ...] = ()
    """Changes whenever the file's content or permissions do."""
    problem: str = ""
    """Why it must not or cannot be opened."""


def list_folder(folder: Path) -> list[FolderFile]:
    """Every file at any depth, by name. Raises `OSError` only if the folder itself cannot be listed."""
    root = Path(os.path.realpath(folder))
    return sorted(_walk(root, "", (root,)), key=lambda file: file.name)


def _walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[FolderFile]:
    for entry in list(os.scandir(folder)):
        if entry.name.startswith(_IGNORED) or entry.name.endswith("~"):
            continue
        path, name = folder / entry.name, prefix + storable(entry.name)
        try:
            if entry.is_symlink():
                path = Path(os.path.realpath(path, strict=True))
                if not path.is_relative_to(above[0]):
                    yield FolderFile(path, name, problem=f"{name} is a link that leads out of the folder.")
                    continue
            if entry.is_file():
                status = entry.stat()
                yield FolderFile(path, name, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
            elif entry.is_dir() and path not in above:
                yield from _walk(path, f"{name}/", (*above, path))
        except OSError as error:
            yield FolderFile(path, name, problem=f"{name} cannot be opened: {error.strerror}.")
