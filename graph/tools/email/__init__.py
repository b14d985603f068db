"""`send_email`: real mail, sent only as its approval card showed it."""

import asyncio
from contextlib import nullcontext, suppress

from graph.config.schema import Config
from graph.environment import Environment
from graph.errors import InvalidArguments, PreviewOutdated, ToolError
from graph.thread.files import ThreadFiles
from graph.tools.email.addresses import ascii_domain, read_address
from graph.tools.email.draft import EmailDraft
from graph.tools.email.smtp import SmtpServer, check_smtp
from graph.tools.files.sizes import readable_size
from graph.tools.tool import Tool, ToolContext
from graph.tools.workers.fair_share import FairShare
from graph.turn import Arguments, Preview

__all__ = ["check_smtp", "email_tools"]

_SCHEMA = {
    "type": "object",
    "properties": {
        "to": {"type": "string", "description": "Addresses, or colleagues as <@U123>, separated by commas."},
        "cc": {"type": "string", "description": "Who gets a copy, written like `to`."},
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
# The mail library takes a message whole, and encoding needs several times its size in memory.
_messages_with_attachments = FairShare(3)


def email_tools(config: Config, environment: Environment) -> list[Tool]:
    if not environment.smtp_url:
        return []
    server = SmtpServer.from_environment(environment)
    sender_name, sender = server.sender_name, server.sender
    domains = config.email.allowed_domains
    allowed = {ascii_domain(domain) for domain in ([sender] if domains is None else domains)}

    async def preview(arguments: Arguments, files: ThreadFiles) -> Preview:
        colleagues: dict[str, str] = {}
        facts: dict[str, str] = {}

        async def look_up(person: str) -> str:
            if environment.look_up_email is None:
                raise ToolError("Mentions cannot be looked up here. Ask for the address.")
            name, colleagues[person] = await environment.look_up_email(person)
            facts[person] = f"Goes to {name} at {colleagues[person]}."
            return colleagues[person]

        draft = await EmailDraft.checked(arguments, files, look_up)
        await _check_size(draft, server)
        attached = [f"Attaches {file.name} ({readable_size(file.size)})." for file in draft.attachments]
        outside = ", ".join(sorted(draft.domains - allowed))
        return Preview(
            facts=(*facts.values(), *attached),
            # A card that the first release made must still match its preview.
            pins={"attachments": draft.digests} | ({"colleagues": colleagues} if colleagues else {}),
            escalation=f"This email goes outside the allowed domains, to {outside}." if outside else None,
        )

    async def send(arguments: Arguments, context: ToolContext) -> str:
        async def as_approved(person: str) -> str:
            if address := context.pins.get("colleagues", {}).get(person):
                return str(address)
            raise PreviewOutdated("A recipient's address was not on the card, so nothing was sent.")

        draft = await EmailDraft.checked(arguments, context.files, as_approved)
        if draft.digests != context.pins.get("attachments", {}):
            raise PreviewOutdated("An attachment has changed since it was approved, so nothing was sent.")
        async with _messages_with_attachments.slot() if draft.attachments else nullcontext():
            contents = [await context.files.read(file) for file in draft.attachments]
            message = await asyncio.to_thread(draft.render, sender_name, sender, contents, _reply_to(context))
            refused = await server.send(draft.recipients, message)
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


async def _check_size(draft: EmailDraft, server: SmtpServer) -> None:
    size, limit = draft.encoded_size(server.sender_name, server.sender), await server.size_limit()
    if limit and size > limit:
        problem = (
            f"Encoded for mail, the email comes to {readable_size(size)}, "
            f"and the mail server's limit is {readable_size(limit)}. Send less."
        )
        raise InvalidArguments({"attachments" if draft.attachments else "body": problem})


def _reply_to(context: ToolContext) -> str:
    """A profile without a usable address is no reason to hold the email back."""
    with suppress(ToolError):
        return read_address(context.asker.email or "")[0]
    return ""
