"""Refuse a ZIP-based file, such as xlsx or DOCX, that would unpack to more than can be read."""

import zipfile
import zlib
from pathlib import Path
from typing import IO

from graph.errors import ToolError

MAX_UNPACKED_BYTES = 1024 * 1024 * 1024
MAX_MEMBERS = 10_000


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
