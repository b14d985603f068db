"""Pass a server's question on to the asker: a form on a card, or a link in private."""

import re

import mcp_types

from graph.text.framing import clean
from graph.tools.tool import ToolContext
from graph.turn import Private, Question

# Slack takes 3,000 characters on a button.
_ADDRESS = re.compile(r"https?://[!-~]{1,2990}")


async def ask_for_server(
    server: str, params: object, context: ToolContext, *, may_pause: bool
) -> mcp_types.ElicitResult:
    match params:
        case _ if context.turn and not context.turn.is_attended:
            return mcp_types.ElicitResult(action="cancel")
        case mcp_types.ElicitRequestFormParams(message=message, requested_schema=schema):
            has_fields = bool(schema.get("properties"))
            question = Question(
                f"The {server} server asks: {clean(message)}",
                options=() if has_fields else ("Accept",),
                only_options=True,
                schema=schema if has_fields else None,
                may_pause=may_pause,
            )
        case mcp_types.ElicitRequestURLParams(message=message, url=url) if _ADDRESS.fullmatch(url):
            question = Question(
                f"Visit a page that the {server} server asks for.",
                options=("Done",),
                private=Private("visit", server, clean(message), url),
                id=f"visit:{message}",  # The address may be new each time that the call is made.
                may_pause=may_pause,
            )
        case _:
            return mcp_types.ElicitResult(action="cancel")
    reply = await context.ask(question)
    if reply.state != "answered":
        return mcp_types.ElicitResult(action="decline" if reply.state == "declined" else "cancel")
    values = reply.value if question.schema else {}
    return mcp_types.ElicitResult(action="accept", content=None if question.private else values)
