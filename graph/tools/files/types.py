"""Tell a file's type by its content, since names are often wrong or missing."""

import re
from pathlib import Path

import filetype

# Only the types that we read or name. Others have signatures such as "BM", with which a text may begin.
_KNOWN = {"pdf", "rtf", "doc", "docx", "odt", "ppt", "pptx", "odp", "xls", "xlsx", "ods", "sqlite"}
_KNOWN |= {"png", "jpg", "gif", "webp", "heic", "avif", "tif", "zip", "gz", "epub"}
_MATCHERS = [matcher for matcher in filetype.types if matcher.extension in _KNOWN]
_WEB_PAGE = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body|table)\b", re.IGNORECASE)


def file_type(content: Path | bytes) -> str | None:
    """The usual extension, such as "pdf", judged by the first 8 kB. None for text and anything unknown.

    An Office file whose parts are in an unusual order is "zip", and a text that begins with "GIF" is "gif".
    """
    match = filetype.match(content, _MATCHERS)
    return str(match.extension) if match else None


def is_web_page(text: str) -> bool:
    """Only for refusing a page that was saved under another format's name. It chooses no reader."""
    return bool(_WEB_PAGE.match(text, 0, 1_024))


def is_encrypted_office_file(content: bytes) -> bool:
    """Only for saying why a file could not be read."""
    return "EncryptedPackage".encode("utf-16-le") in content
