"""Hand a message to the mail server, and say truthfully what became of it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from aiosmtplib import (
    SMTP,
    SMTPAuthenticationError,
    SMTPDataError,
    SMTPException,
    SMTPRecipientRefused,
    SMTPResponseException,
)

from graph.errors import OutcomeUnknown, SetupError, ToolError
from graph.text import shorten
from graph.text.secrets import conceal_password, redact

_DEFAULT_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
_REPLY_SECONDS = 20
# Servers scan a message before they confirm it, and giving up early leaves its fate unknown.
_CONFIRMATION_SECONDS = 120
_GOODBYE_SECONDS = 2


@dataclass(frozen=True)
class SmtpServer:
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)

    @classmethod
    def from_url(cls, url: str) -> Self:
        with suppress(ValueError):
            parts = urlsplit(url.strip())
            # An unescaped / ? or # in the password would make the user name look like the host.
            is_bare = parts.path in ("", "/") and not (parts.query or parts.fragment)
            if parts.scheme in _DEFAULT_PORTS and parts.hostname and is_bare:
                password = unquote(parts.password or "")
                conceal_password(password)
                conceal_password(parts.password)
                port = parts.port or _DEFAULT_PORTS[parts.scheme]
                return cls(parts.scheme, parts.hostname, port, unquote(parts.username or ""), password)
        raise SetupError(
            "SMTP_URL must look like smtp+starttls://user:password@host:587 (or smtp:// or smtps://), "
            "with any special characters in the password percent-encoded."
        )

    async def send(self, sender: str, recipients: list[str], message: bytes) -> dict[str, str]:
        """Return the recipients that the server refused, each with its reason. The rest were accepted."""
        refused = {}
        try:
            async with self.session() as smtp:
                await smtp.mail(sender)
                for address in recipients:
                    try:
                        await smtp.rcpt(address)
                    except SMTPRecipientRefused as error:
                        refused[address] = _reason(error)
                if len(refused) == len(recipients):
                    reasons = "; ".join(f"{address} ({reason})" for address, reason in refused.items())
                    raise ToolError(f"Nothing was sent. The mail server refused {reasons}.")
                await _hand_over(smtp, message)
        except (SMTPException, OSError) as error:
            raise ToolError(f"Nothing was sent. {_explain(error)}") from None
        return refused

    @asynccontextmanager
    async def session(self) -> AsyncIterator[SMTP]:
        smtp = SMTP(
            hostname=self.host,
            port=self.port,
            use_tls=self.scheme == "smtps",
            start_tls=self.scheme == "smtp+starttls",
            timeout=_REPLY_SECONDS,
        )
        try:
            await smtp.connect()
            if self.user:
                await smtp.login(self.user, self.password)
            yield smtp
            with suppress(SMTPException, OSError):
                await smtp.quit(timeout=_GOODBYE_SECONDS)
        finally:
            smtp.close()


async def check_smtp(url: str) -> None:
    """Connect and sign in, but send nothing. Raises `SetupError` with the cause."""
    try:
        async with SmtpServer.from_url(url).session() as smtp:
            await smtp.noop()
    except (SMTPException, OSError) as error:
        raise SetupError(f"{_explain(error)} Check SMTP_URL.") from None


async def _hand_over(smtp: SMTP, message: bytes) -> None:
    try:
        await smtp.data(message, timeout=_CONFIRMATION_SECONDS)
    except (SMTPException, OSError) as error:
        if isinstance(error, SMTPDataError) and error.code >= 400:
            raise
        raise OutcomeUnknown(
            "The mail server did not confirm the email after it was handed over. "
            "It may have been sent, so ask a recipient before sending it again."
        ) from None


def _explain(error: Exception) -> str:
    if isinstance(error, SMTPAuthenticationError):
        return f"The mail server refused the user name or password: {_reason(error)}."
    if isinstance(error, SMTPResponseException):
        return f"The mail server answered: {_reason(error)}."
    return f"The connection to the mail server failed: {_reason(error)}."


def _reason(error: Exception) -> str:
    text = f"{error.code} {error.message}" if isinstance(error, SMTPResponseException) else str(error)
    return shorten(redact(" ".join(text.split())), 300).rstrip(".")
