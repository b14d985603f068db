"""Tell what a file is by its content, since names are often wrong or missing, and parse it."""

import re
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from graph.errors import ToolError
from graph.tools.documents.document import Document, paginate
from graph.tools.documents.docx_reader import read_docx
from graph.tools.files.decoding import decode
from graph.tools.files.images import image_type

_READABLE = "I can read PDF, DOCX, Markdown, text and source code."
_WORD_SUFFIXES = (".docx", ".docm", ".dotx")
_TABLE_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".parquet")
_OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_WEB_PAGE = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)")
# The header of a PDF may come after some stray bytes.
_HEAD_BYTES = 1024


def parse(path: Path, name: str) -> Document:
    """Raises a `ToolError` that names the file and the cause."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    suffix = PurePosixPath(name).suffix.lower()
    if not head:
        raise ToolError(f"{name} is empty.")
    if head.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in head):
        from graph.tools.documents.pdf import read_pdf

        return read_pdf(path, name)
    if head.startswith(b"PK\x03\x04") and (suffix in _WORD_SUFFIXES or _holds_word_document(path)):
        return read_docx(path, name)
    if cause := _why_unreadable(path, head, suffix):
        raise ToolError(f"{name} {cause}")
    return _read_text(path, name)


def _holds_word_document(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return any(member.startswith("word/document") for member in archive.namelist())
    except BadZipFile:
        return False


def _why_unreadable(path: Path, head: bytes, suffix: str) -> str | None:
    if head.startswith(_OLD_OFFICE) and "EncryptedPackage".encode("utf-16-le") in path.read_bytes():
        return "is encrypted. Share a copy that opens without a password."
    if suffix in _TABLE_SUFFIXES:
        return "holds tables, so it is queried with SQL and not read as a document."
    if head.startswith(_OLD_OFFICE):
        return "is in an old Office format that I can't read. Save it as DOCX or PDF."
    if head.startswith(b"{\\rtf"):
        return "is in Rich Text Format, which I can't read. Save it as DOCX or PDF."
    if image_type(head):
        return f"is a picture, not a document. {_READABLE}"
    if suffix in (".pdf", *_WORD_SUFFIXES):
        if _WEB_PAGE.match(head):
            return "is really a web page, such as a sign-in page saved in its place. Share the file itself."
        return f"is corrupt, or not really a {suffix[1:].upper()} file. Save it again and share the new copy."
    return None


def _read_text(path: Path, name: str) -> Document:
    decoded = decode(path.read_bytes())
    text = decoded.text
    if decoded.is_binary:
        raise ToolError(f"{name} is in a format that is not supported, or is corrupt. {_READABLE}")
    if not text.strip():
        raise ToolError(f"{name} is empty.")
    pages = paginate(text.replace("\r\n", "\n").replace("\r", "\n"))
    return Document(name, pages, gap=f"{name}: {decoded.warning}" if decoded.warning else "")
