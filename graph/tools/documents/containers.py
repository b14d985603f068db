"""Files that hold other files: archives, and emails with their attachments."""

import email
import email.policy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from email.message import MIMEPart

from graph.errors import ToolError
from graph.text import shorten
from graph.tools.documents.document import Document
from graph.tools.documents.web_pages import html_as_markdown
from graph.tools.files.decoding import decode

_LISTED_PER_PAGE = 60
_HEADERS = ("From", "To", "Cc", "Date", "Subject")


def read_members(
    name: str, members: Iterable[tuple[str, bytes]], read: Callable[[bytes, str], Document]
) -> Document:
    """A list of the files with the page on which each begins, and then the files."""
    documents: list[Document] = []
    for member, content in members:
        try:
            documents.append(read(content, member))
        except ToolError as error:
            documents.append(Document(member, [], gap=str(error) if content.strip() else ""))
    if len(documents) == 1 and (documents[0].pages or documents[0].gap):
        if not documents[0].pages:
            raise ToolError(f"{name} holds one file. {documents[0].gap}")
        return replace(documents[0], name=name)
    listing, pages = [], list[str]()
    first_page = -(-len(documents) // _LISTED_PER_PAGE) + 1
    for document in documents:
        place = f"page {first_page + len(pages)}." if document.pages else ""
        place = place or ("not read." if document.gap else "empty.")
        listing.append(f"{document.name}: {place} {document.gap}".rstrip())
        pages += [f"[{document.name}]\n{page}" for page in document.pages]
    starts = range(0, len(listing), _LISTED_PER_PAGE)
    contents = ["\n".join(listing[start : start + _LISTED_PER_PAGE]) for start in starts]
    unread = shorten(", ".join(document.name for document in documents if document.gap), 300)
    gap = f"In {name}, I can't read these files in full, or had to guess at them: {unread}." if unread else ""
    return Document(name, [*contents, *pages], f"It holds {len(documents):,} files, listed first.", gap)


def email_members(content: bytes) -> list[tuple[str, bytes]]:
    """The message as text, and then its attachments."""
    message = email.message_from_bytes(content, policy=email.policy.default)
    text = "\n".join(f"{header}: {message[header]}" for header in _HEADERS if header in message)
    attachments = []
    for part in _leaves(message):
        kind = part.get_content_type()
        if kind in ("text/plain", "text/html") and not part.get_filename():
            words = decode(_payload(part), part.get_content_charset("")).text
            text += f"\n\n{html_as_markdown(words) if kind == 'text/html' else words}"
        elif kind == "message/rfc822":
            attachments.append(("forwarded.eml", part.get_content().as_bytes()))
        else:
            attachments.append((part.get_filename() or f"attachment ({kind})", _payload(part)))
    return [("message.txt", text.encode(errors="replace")), *attachments]


def _leaves(part: MIMEPart) -> Iterator[MIMEPart]:
    """Every part with content, but only the fullest of those that say the same in several forms."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    children = list(part.iter_parts())
    if part.get_content_subtype() == "alternative" and len(children) > 1:
        has_html = part.get_body(("html",)) is not None
        children = [child for child in children if not has_html or child.get_content_type() != "text/plain"]
    for child in children:
        yield from _leaves(child)


def _payload(part: MIMEPart) -> bytes:
    payload = part.get_payload(decode=True)
    return payload if isinstance(payload, bytes) else part.as_bytes()
