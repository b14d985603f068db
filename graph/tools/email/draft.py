"""Check an email's arguments, and turn them into a message that says exactly the same."""

import math
import mimetypes
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.header import Header
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, formataddr, make_msgid
from typing import Self

from graph.errors import InvalidArguments, PreviewOutdated, ToolError
from graph.text import storable
from graph.thread.files import StoredFile, ThreadFiles
from graph.tools.email.addresses import (
    CONTROL,
    ENCODED_WORD,
    MAX_RECIPIENTS,
    AddressOf,
    ascii_domain,
    read_recipients,
)
from graph.tools.files.sizes import MB, readable_size
from graph.turn import Arguments

MAX_SUBJECT_CHARS = 900
MAX_ATTACHED_BYTES = 25 * MB

_POLICY = SMTP.clone(cte_type="7bit", refold_source="none")


@dataclass(frozen=True)
class EmailDraft:
    to: dict[str, str]
    """Each address, with its display name or an empty one."""
    subject: str
    body: str
    attachments: list[StoredFile]
    cc: dict[str, str] = field(default_factory=dict)

    @classmethod
    async def checked(cls, arguments: Arguments, files: ThreadFiles, address_of: AddressOf) -> Self:
        problems: dict[str, str] = {}

        @contextmanager
        def checking(name: str) -> Iterator[None]:
            try:
                yield
            except PreviewOutdated:
                raise
            except ToolError as error:
                problems[name] = str(error)

        with checking("to"):
            if not (to := await read_recipients(arguments["to"], address_of)):
                raise ToolError("Give at least one address.")
        with checking("cc"):
            cc = await read_recipients(arguments.get("cc") or "", address_of)
        with checking("subject"):
            subject = _subject(arguments["subject"])
        with checking("attachments"):
            attachments = await _attachments(arguments.get("attachments") or [], files)
        if not problems and len(to | cc) > MAX_RECIPIENTS:
            problems["cc"] = f"Give at most {MAX_RECIPIENTS} addresses, counting those in `to`."
        if problems:
            raise InvalidArguments(problems)
        return cls(to, subject, storable(arguments["body"]), attachments, cc)

    @property
    def recipients(self) -> list[str]:
        return list(self.to | self.cc)

    @property
    def domains(self) -> set[str]:
        return {ascii_domain(address) for address in self.recipients}

    @property
    def digests(self) -> dict[str, str]:
        return {file.name: file.sha256 for file in self.attachments}

    def encoded_size(self, sender_name: str, sender: str) -> int:
        """Worked out without reading the attachments. Base64 writes each 57 bytes as a line of 78."""
        without_contents = self.render(sender_name, sender, [b""] * len(self.attachments))
        return len(without_contents) + sum(math.ceil(file.size / 57) * 78 for file in self.attachments)

    def render(self, sender_name: str, sender: str, contents: list[bytes], reply_to: str = "") -> bytes:
        message = EmailMessage(_POLICY)
        # Raw, because the usual setter would parse these values a second time.
        message.set_raw("From", formataddr((sender_name, sender)))
        for header, people in (("To", self.to), ("Cc", self.cc)):
            if people:
                message.set_raw(header, ",\n ".join(formataddr((name, to)) for to, name in people.items()))
        if reply_to:
            message.set_raw("Reply-To", reply_to)
        message.set_raw("Subject", _encoded_subject(self.subject))
        message["Date"] = format_datetime(datetime.now(UTC))
        message["Message-ID"] = make_msgid(domain=ascii_domain(sender))
        message.set_content(self.body, cte="quoted-printable")
        for file, content in zip(self.attachments, contents, strict=True):
            maintype, subtype = _media_type(file.name).split("/")
            message.add_attachment(content, maintype=maintype, subtype=subtype, filename=file.name)
        return message.as_bytes()


def _subject(text: str) -> str:
    if CONTROL.search(text):
        raise ToolError("Write it on one line, without control characters.")
    # Spaces of every kind count as nothing, and so do invisible characters.
    if all(unicodedata.category(character) in ("Zs", "Cf", "Cc") for character in text):
        raise ToolError("Write a subject.")
    if len(text) > MAX_SUBJECT_CHARS:
        raise ToolError(f"Keep it within {MAX_SUBJECT_CHARS} characters.")
    return storable(text)


async def _attachments(names: list[str], files: ThreadFiles) -> list[StoredFile]:
    attachments = [await files.named(name) for name in dict.fromkeys(names)]
    for file in attachments:
        if ENCODED_WORD in file.name or CONTROL.search(file.name):
            raise ToolError(f"Mail programs would garble the name {file.name!r}. Share it under another.")
    if (size := sum(file.size for file in attachments)) > MAX_ATTACHED_BYTES:
        raise ToolError(
            f"They come to {readable_size(size)}, and the limit is {readable_size(MAX_ATTACHED_BYTES)}."
        )
    return attachments


def _encoded_subject(subject: str) -> str:
    if subject.isascii() and ENCODED_WORD not in subject:
        return subject
    return Header(subject, "utf-8", header_name="Subject").encode()


def _media_type(name: str) -> str:
    media_type, compression = mimetypes.guess_type(name)
    # MIME forbids base64 for these types, and only base64 keeps a file byte for byte.
    if not media_type or compression or media_type.startswith(("message/", "multipart/")):
        return "application/octet-stream"
    return media_type
