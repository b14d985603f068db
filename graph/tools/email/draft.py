"""Check an email's arguments, and turn them into a message that says exactly the same."""

import mimetypes
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from email.header import Header
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, formataddr, make_msgid
from typing import Self

from graph.errors import InvalidArguments, ToolError
from graph.text import shorten, storable
from graph.thread.files import StoredFile, ThreadFiles
from graph.tools.files.sizes import MB, readable_size
from graph.turn import Arguments

MAX_RECIPIENTS = 100
MAX_SUBJECT_CHARS = 900
MAX_NAME_CHARS = 100
MAX_ATTACHED_BYTES = 25 * MB

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
# A comma inside quotes belongs to a name, as in "Member, Sample" <member@example.com>.
_RECIPIENT = re.compile(r'(?:"[^"]*"|[^,;，；、])+')
# Mail programs decode whatever follows this, and would show other text than was approved.
_ENCODED_WORD = "=?"
_POLICY = SMTP.clone(cte_type="7bit", refold_source="none")


@dataclass(frozen=True)
class Draft:
    recipients: dict[str, str]
    """Each address, with its display name or an empty one."""
    subject: str
    body: str
    attachments: list[StoredFile]

    @classmethod
    async def checked(cls, arguments: Arguments, files: ThreadFiles) -> Self:
        problems = {}
        try:
            recipients = _recipients(arguments["to"])
        except ToolError as error:
            problems["to"] = str(error)
        subject = storable(arguments["subject"])
        if _CONTROL.search(arguments["subject"]):
            problems["subject"] = "Write it on one line, without control characters."
        elif len(subject) > MAX_SUBJECT_CHARS:
            problems["subject"] = f"Keep it within {MAX_SUBJECT_CHARS} characters."
        try:
            attachments = await _attachments(arguments.get("attachments") or [], files)
        except ToolError as error:
            problems["attachments"] = str(error)
        if problems:
            raise InvalidArguments(problems)
        return cls(recipients, subject, storable(arguments["body"]), attachments)

    @property
    def domains(self) -> set[str]:
        return {ascii_domain(address) for address in self.recipients}

    @property
    def digests(self) -> dict[str, str]:
        return {file.name: file.sha256 for file in self.attachments}

    def render(self, sender_name: str, sender: str, contents: list[bytes]) -> bytes:
        message = EmailMessage(_POLICY)
        # Raw, because the usual setter would parse these values a second time.
        message.set_raw("From", formataddr((sender_name, sender)))
        message.set_raw("To", ",\n ".join(formataddr((name, to)) for to, name in self.recipients.items()))
        message.set_raw("Subject", _encoded_subject(self.subject))
        message["Date"] = format_datetime(datetime.now(UTC))
        message["Message-ID"] = make_msgid(domain=ascii_domain(sender))
        message.set_content(self.body, cte="quoted-printable")
        for file, content in zip(self.attachments, contents, strict=True):
            maintype, subtype = _media_type(file.name).split("/")
            message.add_attachment(content, maintype=maintype, subtype=subtype, filename=file.name)
        return message.as_bytes()


def ascii_domain(address: str) -> str:
    """The domain of an address, or a bare domain, in the one spelling that DNS knows."""
    from email_validator import EmailNotValidError, validate_email

    domain = address.rpartition("@")[2].strip().lower()
    try:
        return validate_email(f"user@{domain}", check_deliverability=False).ascii_domain
    except EmailNotValidError:
        return domain  # An operator may name a host that is not public, such as localhost.


def _recipients(text: str) -> dict[str, str]:
    if _CONTROL.search(text):
        raise ToolError("Write the addresses on one line, separated by commas.")
    entries = [entry.strip() for entry in _RECIPIENT.findall(text) if entry.strip()]
    if not 1 <= len(entries) <= MAX_RECIPIENTS:
        raise ToolError(f"Give between 1 and {MAX_RECIPIENTS} addresses.")
    return dict(map(_recipient, entries))


def _recipient(entry: str) -> tuple[str, str]:
    from email_validator import EmailNotValidError, validate_email

    invalid = f"{shorten(entry, 80)!r} is not a valid address."
    try:
        parsed = validate_email(
            entry,
            check_deliverability=False,
            test_environment=True,  # Allows the reserved domain `.test`, for trying things out.
            allow_display_name=True,
            allow_smtputf8=False,
        )
    except EmailNotValidError as error:
        raise ToolError(f"{invalid} {error}") from None
    # Some servers relay someone%outside.org@example.com to outside.org, past the allowed domains.
    if re.search("[%!]", parsed.local_part) or _ENCODED_WORD in entry:
        raise ToolError(f"{invalid} Mail servers give a special meaning to %, ! and =?.")
    name = parsed.display_name or ""
    if len(name) > MAX_NAME_CHARS:
        raise ToolError(f"{invalid} Keep the name within {MAX_NAME_CHARS} characters.")
    return f"{parsed.local_part}@{parsed.ascii_domain}", name


async def _attachments(names: list[str], files: ThreadFiles) -> list[StoredFile]:
    attachments = [await files.named(name) for name in dict.fromkeys(names)]
    for file in attachments:
        if _ENCODED_WORD in file.name or _CONTROL.search(file.name):
            raise ToolError(f"Mail programs would garble the name {file.name!r}. Share it under another.")
    if (size := sum(file.size for file in attachments)) > MAX_ATTACHED_BYTES:
        raise ToolError(
            f"They come to {readable_size(size)}, and the limit is {readable_size(MAX_ATTACHED_BYTES)}."
        )
    return attachments


def _encoded_subject(subject: str) -> str:
    if subject.isascii() and _ENCODED_WORD not in subject:
        return subject
    return Header(subject, "utf-8", header_name="Subject").encode()


def _media_type(name: str) -> str:
    media_type, compression = mimetypes.guess_type(name)
    # MIME forbids base64 for these types, and only base64 keeps a file byte for byte.
    if not media_type or compression or media_type.startswith(("message/", "multipart/")):
        return "application/octet-stream"
    return media_type
