"""Choose a file's reader by its type, or by its name if the type is unclear. It runs in a worker."""

from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import anydoc

from graph.errors import ToolError
from graph.text import storable
from graph.tools.documents.containers import email_members, read_members
from graph.tools.documents.document import PICTURE, Document, describe_gap, paginate
from graph.tools.documents.docx_reader import read_docx
from graph.tools.documents.pdf import read_pdf
from graph.tools.documents.slides import read_pptx
from graph.tools.documents.web_pages import html_as_markdown
from graph.tools.files.archives import unpack
from graph.tools.files.decoding import decode
from graph.tools.files.images import IMAGE_TYPES
from graph.tools.files.types import file_type, is_encrypted_office_file, is_web_page

_READABLE = "I can read PDF, Word, PowerPoint, OpenDocument, RTF, HTML, emails, text, code and ZIPs of them."
_READERS = {"pdf": read_pdf, "docx": read_docx, "pptx": read_pptx}
_WORD_VARIANTS = {"docm": "docx", "dotx": "docx"}
_CONVERTED = ("doc", "ppt", "odt", "odp", "rtf", "epub")
_TABLES = ("xlsx", "xlsm", "xls", "ods", "parquet", "sqlite")
_ARCHIVES = ("zip", "gz", "tar")
_MAX_NESTING = 2
_SCRIPTED_PAGE_CHARS = 200
_ENCRYPTED = "is encrypted. Share a copy that opens without a password."
_WEB_PAGE = "is really a web page, such as a sign-in page saved in its place. Share the file itself."


def parse(path: Path, name: str) -> Document:
    """Raises a `ToolError` that names the file and the cause."""
    document = _read(path.read_bytes(), name)
    return replace(document, pages=[storable(page) for page in document.pages], gap=storable(document.gap))


def _read(content: bytes, name: str, depth: int = 0) -> Document:
    if not content or content.isspace():
        raise ToolError(f"{name} is empty.")
    try:
        document = _read_by_type(content, name, depth)
    except RecursionError:
        raise ToolError(f"{name} has parts nested too deeply to read. Share it as PDF.") from None
    text = "".join(document.pages)
    if not text.replace(PICTURE, "").strip():
        raise ToolError(f"{name} has no text in it{', only pictures' if PICTURE in text else ''}.")
    return document


def _read_by_type(content: bytes, name: str, depth: int) -> Document:
    suffix, kind = PurePosixPath(name).suffix.lower().lstrip("."), file_type(content)
    # The first bytes may show only an Office file's container, and the old ones are much alike.
    if kind == "zip" and suffix in (*_READERS, *_WORD_VARIANTS, *_CONVERTED, *_TABLES):
        kind = _WORD_VARIANTS.get(suffix, suffix)
    elif kind in ("xls", "ppt") and suffix in ("doc", "ppt"):
        kind = suffix
    if kind in _READERS:
        return _READERS[kind](content, name)
    if kind in _CONVERTED:
        return _convert(content, name)
    if kind in _ARCHIVES or suffix in ("tar", "eml"):
        if depth == _MAX_NESTING:
            raise ToolError(f"{name} is packed too deeply. Share it by itself.")
        members = email_members(content) if suffix == "eml" and not kind else unpack(content, name)
        return read_members(name, members, partial(_read, depth=depth + 1))
    decoded = decode(content)
    if decoded.is_binary and suffix in ("doc", "ppt"):
        return _convert(content, name)
    if suffix == "pdf" and not kind and not is_web_page(decoded.text):
        return read_pdf(content, name)  # Stray bytes may come before its header.
    if decoded.is_binary or kind in _TABLES:
        raise ToolError(f"{name} {_why_unreadable(content, kind, suffix)}")
    text = decoded.text.replace("\r\n", "\n").replace("\r", "\n")
    guess = f"{name}: {decoded.warning}" if decoded.warning else ""
    if suffix in _READERS:
        raise ToolError(
            f"{name} {_WEB_PAGE if is_web_page(text) else _why_unreadable(content, kind, suffix)}"
        )
    # In an archive, HTML is a project's source.
    if not depth and suffix in ("html", "htm", "xhtml"):
        return _read_html(text, name, guess)
    return Document(name, paginate(text), gap=guess)


def _read_html(html: str, name: str, guess: str) -> Document:
    text = html_as_markdown(html)
    gaps = [guess, describe_gap(name, text)]
    if len(text) < _SCRIPTED_PAGE_CHARS and "<script" in html.lower():
        gaps.append(f"{name} has little text, and I can't see what its scripts would show.")
    return Document(name, paginate(text), "This is the text of its HTML.", " ".join(filter(None, gaps)))


def _convert(content: bytes, name: str) -> Document:
    try:
        text = anydoc.to_markdown_bytes(content, ocr="reject")
    except anydoc.EncryptedError:
        raise ToolError(f"{name} {_ENCRYPTED}") from None
    except anydoc.ConvertError:
        raise ToolError(f"{name} is corrupt, or too large in this format. Save it as DOCX or PDF.") from None
    gap = (
        f"In the format of {name}, I may miss pictures, comments, page headers and ticks, and a raised digit"
        " reads as a plain one. If those matter, share it as DOCX, PPTX or PDF."
    )
    return Document(name, paginate(text), "These are not its own page numbers.", gap)


def _why_unreadable(content: bytes, kind: str | None, suffix: str) -> str:
    if is_encrypted_office_file(content):
        return _ENCRYPTED
    if kind in IMAGE_TYPES:
        return f"is a picture, not a document. {_READABLE}"
    if kind in _TABLES or suffix in _TABLES:
        return "holds tables, so it is queried with SQL and not read as a document."
    if suffix in (*_READERS, *_CONVERTED):
        return f"is corrupt, or not really a {suffix.upper()} file. Save it again and share the new copy."
    return f"is in a format that is not supported, or is corrupt. {_READABLE}"
