"""Tell a file's type by its content, since names are often wrong or missing."""

from pathlib import Path

import filetype

# Only the types that we read or name. Others have signatures such as "BM", with which a text may begin.
_KNOWN = {"pdf", "rtf", "doc", "docx", "odt", "ppt", "pptx", "odp", "xls", "xlsx", "ods", "sqlite"}
_KNOWN |= {"png", "jpg", "gif", "webp", "heic", "avif", "tif", "zip", "gz"}
_MATCHERS = [matcher for matcher in filetype.types if matcher.extension in _KNOWN]


def file_type(content: Path | bytes) -> str | None:
    """The usual extension, such as "pdf", judged by the first 8 kB. None for text and anything unknown.

    An Office file whose parts are in an unusual order is "zip", and a text that begins with "GIF" is "gif".
    """
    match = filetype.match(content, _MATCHERS)
    return str(match.extension) if match else None
