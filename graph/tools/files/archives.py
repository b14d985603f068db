"""Open archives, and refuse one that would unpack to more than can be read. An xlsx or a DOCX is one too."""

import gzip
import io
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from graph.errors import ToolError
from graph.tools.files.decoding import decode
from graph.tools.files.sizes import MB
from graph.tools.files.types import file_type

MAX_UNPACKED_BYTES = 1024 * MB
MAX_DOCUMENT_BYTES = 300 * MB
MAX_MEMBERS = 10_000
_CLUTTER = {"__MACOSX", ".DS_Store", ".git", "__pycache__"}
_HAS_UTF8_NAME = 0x800


def check_archive(archive: Path | IO[bytes], name: str, limit: int = MAX_UNPACKED_BYTES) -> None:
    """Raise a `ToolError` that names the file unless it is a sound ZIP within `limit`. This blocks."""
    try:
        with zipfile.ZipFile(archive) as opened:
            members = opened.infolist()
            if len(members) > MAX_MEMBERS:
                raise ToolError(f"{name} holds more than {MAX_MEMBERS:,} parts, which is the limit.")
            if (size := sum(member.file_size for member in members)) > limit:
                raise ToolError(
                    f"{name} unpacks to {size / 2**20:,.0f} MB, over the limit of {limit / 2**20:,.0f} MB."
                    " Share a smaller part of it."
                )
            # A member that understates its size is cut off there, and so fails its checksum.
            if opened.testzip() is not None:
                raise zipfile.BadZipFile
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OSError):
        raise ToolError(f"{name} is corrupt or cut short. Save it again and share the new copy.") from None
    except RuntimeError:
        raise ToolError(f"{name} is protected by a password. Share a copy without one.") from None


def unpack(content: bytes, name: str, limit: int = MAX_DOCUMENT_BYTES) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file in a ZIP, a tar or a gzip file. This is for a worker to call."""
    kind = file_type(content)
    members = (
        _tar_members(content, name, limit) if kind in ("gz", None) else _zip_members(content, name, limit)
    )
    try:
        for member, data in members:
            if _CLUTTER.isdisjoint(PurePosixPath(member).parts):
                yield member, data
    except (tarfile.TarError, zlib.error, EOFError, OSError):
        raise ToolError(f"{name} is corrupt or cut short. Save it again and share the new copy.") from None


def _zip_members(content: bytes, name: str, limit: int) -> Iterator[tuple[str, bytes]]:
    check_archive(io.BytesIO(content), name, limit)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member in archive.infolist():
            # Without the flag, a name is in the encoding of the computer that packed it.
            is_marked = member.flag_bits & _HAS_UTF8_NAME
            path = member.filename if is_marked else decode(member.orig_filename.encode("cp437")).text
            if not member.is_dir():
                yield path, archive.read(member)


def _tar_members(content: bytes, name: str, limit: int) -> Iterator[tuple[str, bytes]]:
    """A gzip file holds either a tar file or one file of any other kind."""
    too_large = ToolError(
        f"{name} unpacks to over the limit of {limit // MB:,} MB. Share a smaller part of it."
    )
    if file_type(content) == "gz":
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit + 1)
        if len(content) > limit:
            raise too_large
        if not tarfile.is_tarfile(io.BytesIO(content)):
            yield PurePosixPath(name).stem, content
            return
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        for count, member in enumerate(archive):
            if count == MAX_MEMBERS:
                raise ToolError(f"{name} holds more than {MAX_MEMBERS:,} parts, which is the limit.")
            if (limit := limit - member.size) < 0:
                raise too_large
            if member.isfile() and (file := archive.extractfile(member)):
                yield member.name, file.read()
