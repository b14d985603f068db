"""`send_email`: real mail, sent only as its approval card showed it."""

import asyncio
from email.utils import parseaddr

from graph.config.schema import Config
from graph.environment import Environment
from graph.errors import PreviewOutdated, SetupError
from graph.thread.files import ThreadFiles
from graph.tools.email.draft import Draft, ascii_domain
from graph.tools.email.smtp import SmtpServer, check_smtp
from graph.tools.files.sizes import readable_size
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments, Preview

__all__ = ["check_smtp", "email_tools"]

_SCHEMA = {
    "type": "object",
    "properties": {
        "to": {"type": "string", "description": "Addresses, separated by commas."},
        "subject": {"type": "string"},
        "body": {"type": "string", "description": "The whole message, in plain text."},
        "attachments": {
            "type": "array",
            "items": {"type": "string"},
            "description": "Names of files in this thread.",
        },
    },
    "required": ["to", "subject", "body"],
    "additionalProperties": False,
}


def email_tools(config: Config, environment: Environment) -> list[Tool]:
    if not environment.smtp_url:
        return []
    server = SmtpServer.from_url(environment.smtp_url)
    sender_name, sender = _sender(environment.smtp_from)
    domains = config.email.allowed_domains
    allowed = {ascii_domain(domain) for domain in ([sender] if domains is None else domains)}

    async def preview(arguments: Arguments, files: ThreadFiles) -> Preview:
        draft = await Draft.checked(arguments, files)
        outside = ", ".join(sorted(draft.domains - allowed))
        return Preview(
            facts=tuple(f"Attaches {file.name} ({readable_size(file.size)})." for file in draft.attachments),
            pins={"attachments": draft.digests},
            escalation=f"This email goes outside the allowed domains, to {outside}." if outside else None,
        )

    async def send(arguments: Arguments, desk: ToolContext) -> str:
        draft = await Draft.checked(arguments, desk.files)
        if draft.digests != desk.pins.get("attachments", {}):
            raise PreviewOutdated("An attachment has changed since it was approved, so nothing was sent.")
        contents = [await desk.files.read(file) for file in draft.attachments]
        message = await asyncio.to_thread(draft.render, sender_name, sender, contents)
        refused = await server.send(sender, list(draft.recipients), message)
        accepted = ", ".join(address for address in draft.recipients if address not in refused)
        return f"The email was sent to {accepted}." + "".join(
            f" It was NOT sent to {address}, which the mail server refused: {reason}."
            for address, reason in refused.items()
        )

    description = (
        "Send an email. Call it with the finished text: a person is shown the email "
        "and approves it before it leaves, so do not ask for confirmation yourself."
    )
    return [Tool("send_email", description, _SCHEMA, send, preview=preview, evidence="to", risky=True)]


def _sender(setting: str | None) -> tuple[str, str]:
    name, address = parseaddr(setting or "")
    user, _, domain = address.rpartition("@")
    if not (user and domain and user.isascii() and name.isprintable()):
        raise SetupError("Set SMTP_FROM to the address that mail comes from, such as tower@example.com.")
    return name, f"{user}@{ascii_domain(domain)}"
