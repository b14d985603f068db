"""An SMTP server on loopback that keeps what it is given and passes nothing on."""

import asyncio
import email
import email.policy
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from aiosmtpd.smtp import SMTP, Envelope, Session


@dataclass(frozen=True)
class Mail:
    sender: str
    recipients: tuple[str, ...]
    subject: str
    body: str
    attachments: tuple[tuple[str, bytes], ...]
    received: datetime


class Mailbox:
    def __init__(self) -> None:
        self.url = ""
        self.mails: list[Mail] = []
        self.on_change: Callable[[], None] = lambda: None

    async def __aenter__(self) -> Self:
        self._server = await asyncio.get_running_loop().create_server(
            lambda: SMTP(self, hostname="localhost", data_size_limit=0, enable_SMTPUTF8=True), "127.0.0.1", 0
        )
        self.url = f"smtp://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._server.close()

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:  # noqa: N802
        self.mails.append(await asyncio.to_thread(_read, envelope))
        self.on_change()
        return "250 OK"


def _read(envelope: Envelope) -> Mail:
    message = email.message_from_bytes(envelope.original_content or b"", policy=email.policy.default)
    body = message.get_body(("plain", "html"))
    attachments = (
        (part.get_filename() or "attachment", data)
        for part in message.iter_attachments()
        if isinstance(data := part.get_payload(decode=True), bytes)
    )
    return Mail(
        sender=str(message.get("From", envelope.mail_from)),
        recipients=tuple(envelope.rcpt_tos),
        subject=str(message.get("Subject", "")),
        body=body.get_content().replace("\r\n", "\n") if body else "",
        attachments=tuple(attachments),
        received=datetime.now(UTC),
    )
