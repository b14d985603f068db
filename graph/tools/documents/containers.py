"""Files that hold other files: archives, and emails with their attachments."""

import email
import email.policy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from email.message import Message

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
        place = f"page {first_page + len(pages)}." if document.pages else "not read."
        listing.append(f"{document.name}: {place} {document.gap}".rstrip())
        pages += [f"[{document.name}]\n{page}" for page in document.pages]
    starts = range(0, len(listing), _LISTED_PER_PAGE)
    contents = ["\n".join(listing[start : start + _LISTED_PER_PAGE]) for start in starts]
    unread = shorten(", ".join(document.name for document in documents if document.gap), 300)
    gap = f"In {name}, I can't read all of these files, or had to guess at them: {unread}." if unread else ""
    return Document(name, [*contents, *pages], f"It holds {len(documents):,} files, listed first.", gap)


def email_members(content: bytes) -> Iterator[tuple[str, bytes]]:
    """The message as text, and then its attachments."""
    message = email.message_from_bytes(content, policy=email.policy.default)
    text = "\n".join(f"{header}: {message[header]}" for header in _HEADERS if header in message)
    if body := message.get_body(("html", "plain")):
        words = body.get_content() if body.get_content_charset() else decode(_payload(body)).text
        text += f"\n\n{html_as_markdown(words) if body.get_content_subtype() == 'html' else words}"
    yield "message.txt", text.encode(errors="replace")
    for part in message.iter_attachments():
        if part.get_content_type() == "message/rfc822":
            yield "forwarded.eml", part.get_content().as_bytes()
        else:
            yield part.get_filename() or "attachment", _payload(part)


def _payload(part: Message) -> bytes:
    payload = part.get_payload(decode=True)
    return payload if isinstance(payload, bytes) else part.as_bytes()
