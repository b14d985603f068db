"""A real SMTP server on a free loopback port, with the faults that real ones have."""

import asyncio
import base64
import email
import email.policy
from contextlib import asynccontextmanager

from aiosmtpd.smtp import SMTP, AuthResult


class Mailbox:
    def __init__(self):
        self.url = ""
        self.messages = []
        """Each message taken, as an `EmailMessage`."""
        self.envelopes = []
        """For each message, `mail_from`, `rcpt_tos` and the raw `content`."""
        self.sign_ins = []
        """What each XOAUTH2 sign-in sent."""
        self._refused = set()
        self._rejection = None
        self._drops = False
        self._release = asyncio.Event()
        self._release.set()

    def hold(self):
        """Take messages, but confirm none until the returned event is set."""
        self._release.clear()
        return self._release

    def refuse(self, address):
        self._refused.add(address)

    def reject_messages(self, reply="554 5.7.1 Message looks like spam"):
        self._rejection = reply

    def drop_after_data(self, drops=True):
        """Take messages, then hang up without confirming."""
        self._drops = drops

    async def auth_XOAUTH2(self, server, arguments):  # noqa: N802
        self.sign_ins.append(base64.b64decode(arguments[1]).decode())
        return AuthResult(success=True)

    async def handle_MAIL(self, server, session, envelope, address, options):  # noqa: N802
        if address in self._refused:
            return "553 5.7.1 Not owned by this user"
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address in self._refused:
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self._rejection:
            return self._rejection
        self.envelopes.append(envelope)
        content = envelope.content.replace(b"\r\n", b"\n")
        self.messages.append(email.message_from_bytes(content, policy=email.policy.default))
        await self._release.wait()
        if self._drops:
            server.transport.abort()
        return "250 OK"


@asynccontextmanager
async def smtp_server(*, scheme="smtp", tls=None, login=None, size_limit=64 * 1024 * 1024):
    """Yield a `Mailbox`. `tls` is the server's SSL context, and `login` the (user, password) it demands."""
    mailbox, sessions = Mailbox(), []

    def authenticate(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login.decode(), given.password.decode()) == login, handled=False)

    def open_session():
        session = SMTP(
            mailbox,
            hostname="localhost",
            data_size_limit=size_limit,
            tls_context=tls if scheme == "smtp+starttls" else None,
            require_starttls=scheme == "smtp+starttls",
            authenticator=authenticate,
            auth_required=login is not None,
            auth_require_tls=scheme == "smtp+starttls",
        )
        sessions.append(session)
        return session

    loop = asyncio.get_running_loop()
    server = await loop.create_server(open_session, "127.0.0.1", 0, ssl=tls if scheme == "smtps" else None)
    mailbox.url = f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        yield mailbox
    finally:
        server.close()
        for session in sessions:
            if session.transport:
                session.transport.abort()
        await server.wait_closed()
