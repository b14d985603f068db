"""Hand a message to the mail server, and say truthfully what became of it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from email.utils import parseaddr
from typing import Self
from urllib.parse import unquote, urlsplit

from aiosmtplib import (
    SMTP,
    SMTPAuthenticationError,
    SMTPDataError,
    SMTPException,
    SMTPRecipientRefused,
    SMTPResponseException,
    SMTPSenderRefused,
)

from graph.environment import Environment, OAuthClient
from graph.errors import OutcomeUnknown, SetupError, ToolError
from graph.text import shorten
from graph.text.secrets import conceal_password, redact
from graph.tools.email.access_token import NoAccessToken, fetch_access_token
from graph.tools.email.addresses import ascii_domain

_DEFAULT_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
_REPLY_SECONDS = 20
# Servers scan a message before they confirm it, and giving up early leaves its fate unknown.
_CONFIRMATION_SECONDS = 120
_GOODBYE_SECONDS = 2
# An edited card is checked within the three seconds that Slack allows a form.
_SIZE_QUESTION_SECONDS = 2


@dataclass
class SmtpServer:
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    sender_name: str
    sender: str
    oauth: OAuthClient | None
    _size_limit: int | None = None

    @classmethod
    def from_environment(cls, environment: Environment) -> Self:
        with suppress(ValueError):
            parts = urlsplit((environment.smtp_url or "").strip())
            # An unescaped / ? or # in the password would make the user name look like the host.
            is_bare = parts.path in ("", "/") and not (parts.query or parts.fragment)
            if parts.scheme in _DEFAULT_PORTS and parts.hostname and is_bare:
                password = unquote(parts.password or "")
                conceal_password(password)
                conceal_password(parts.password)
                port = parts.port or _DEFAULT_PORTS[parts.scheme]
                user, (name, sender) = unquote(parts.username or ""), _sender(environment.smtp_from)
                return cls(
                    parts.scheme, parts.hostname, port, user, password, name, sender, environment.smtp_oauth
                )
        raise SetupError(
            "SMTP_URL must look like smtp+starttls://user:password@host:587 (or smtp:// or smtps://), "
            "with any special characters in the password percent-encoded."
        )

    async def size_limit(self) -> int:
        """The most bytes that the server takes in a message, or 0 if it does not say."""
        if self._size_limit is None:
            with suppress(SMTPException, OSError, ValueError):
                async with asyncio.timeout(_SIZE_QUESTION_SECONDS), self.session(sign_in=False) as smtp:
                    await smtp.ehlo()
                    self._size_limit = int(smtp.esmtp_extensions.get("size") or 0)
        return self._size_limit or 0

    async def send(self, recipients: list[str], message: bytes) -> dict[str, str]:
        """Return the recipients that the server refused, each with its reason. The rest were accepted."""
        refused = {}
        try:
            async with self.session() as smtp:
                await smtp.mail(self.sender)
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
            self._size_limit = None  # It may have been lowered.
            raise ToolError(f"Nothing was sent. {_explain(error)}") from None
        return refused

    @asynccontextmanager
    async def session(self, *, sign_in: bool = True) -> AsyncIterator[SMTP]:
        smtp = SMTP(
            hostname=self.host,
            port=self.port,
            use_tls=self.scheme == "smtps",
            # None means "where it is offered". Relays often sign their own certificates, and an
            # unverified one still does better than the plain text that smtp:// would accept.
            start_tls=None if self.scheme == "smtp" else self.scheme == "smtp+starttls",
            validate_certs=self.scheme != "smtp",
            timeout=_REPLY_SECONDS,
        )
        try:
            await smtp.connect()
            if sign_in and self.oauth:
                await smtp.auth_xoauth2(self.user or self.sender, await fetch_access_token(self.oauth))
            elif sign_in and self.user:
                await smtp.login(self.user, self.password)
            yield smtp
            with suppress(SMTPException, OSError):
                await smtp.quit(timeout=_GOODBYE_SECONDS)
        finally:
            smtp.close()


async def check_smtp(environment: Environment) -> str | None:
    """Go as far as naming the sender, but send nothing. Returns any warning, or raises `SetupError`."""
    server = SmtpServer.from_environment(environment)
    try:
        async with server.session() as smtp:
            await smtp.mail(server.sender)
            try:
                await smtp.rcpt(server.sender)
            except SMTPRecipientRefused as error:
                # Postfix judges the sender only now. Any other refusal may just mean it has no mailbox.
                if "sender" in error.message.lower():
                    raise SMTPSenderRefused(error.code, error.message, server.sender) from None
            is_encrypted = smtp.get_transport_info("ssl_object") is not None
    except (SMTPException, OSError) as error:
        names = (
            "SMTP_FROM, and the account in SMTP_URL" if isinstance(error, SMTPSenderRefused) else "SMTP_URL"
        )
        raise SetupError(f"{_explain(error)} Check {names}.") from None
    if (server.user or server.oauth) and not is_encrypted:
        return (
            "The mail server offers no STARTTLS, so the password travels unencrypted: "
            "use smtps:// or smtp+starttls:// in SMTP_URL, on a port that has it."
        )
    return None


def _sender(setting: str | None) -> tuple[str, str]:
    name, address = parseaddr(setting or "")
    user, _, domain = address.rpartition("@")
    if not (user and domain and user.isascii() and name.isprintable()):
        raise SetupError("Set SMTP_FROM to the address that mail comes from, such as tower@example.com.")
    return name, f"{user}@{ascii_domain(domain)}"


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
    if isinstance(error, NoAccessToken):
        return f"SMTP_OAUTH_TOKEN_URL gave no access token: {_reason(error)}."
    if isinstance(error, SMTPSenderRefused):
        return f"The mail server refused the sender {error.sender}: {_reason(error)}."
    if isinstance(error, SMTPAuthenticationError):
        return f"The mail server refused the user name or password: {_reason(error)}."
    if isinstance(error, SMTPResponseException):
        return f"The mail server answered: {_reason(error)}."
    return f"The connection to the mail server failed: {_reason(error)}."


def _reason(error: Exception) -> str:
    text = f"{error.code} {error.message}" if isinstance(error, SMTPResponseException) else str(error)
    return shorten(redact(" ".join(text.split())), 300).rstrip(".")
