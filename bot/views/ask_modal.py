"""The modal of the "Ask about this" shortcut, and how its answer is read back."""

from typing import Any

from pydantic import BaseModel

from bot.slack.app_names import ASK_SHORTCUT
from bot.views.blocks import SECTION_CHARS, View, context, modal, plain, section, text_input, typed_in

_DEFAULT_QUESTION = "Explain this message."
# Slack counts some characters twice.
_PIECE_CHARS = SECTION_CHARS // 2
_MOST_CHARS = 40_000


class Subject(BaseModel):
    """The message that is asked about. Its text is too long for a modal's metadata, and is in the blocks."""

    channel: str
    root: str | None
    """None if the bot cannot answer there, and so answers in a direct message."""
    author: str
    request_ts: str
    """Chosen as the modal opens, so that submitting it twice makes one request."""


def ask_modal(subject: Subject, text: str) -> View:
    starts = range(0, min(len(text), _MOST_CHARS), _PIECE_CHARS)
    quoted = [section(text[at : at + _PIECE_CHARS]) | {"block_id": f"quoted-{at}"} for at in starts]
    question = text_input("question", "Your question", placeholder=plain(_DEFAULT_QUESTION))
    where = (
        "Your question and my answer go in this message's thread, where everyone can read them."
        if subject.root
        else "I can't answer in this conversation, so I'll send you a direct message. "
        "I will see only the text below."
    )
    return modal(
        "Ask about this message",
        [question | {"optional": True}, context(where), *quoted],
        submit=plain("Ask"),
        callback_id=ASK_SHORTCUT,
        private_metadata=subject.model_dump_json(),
    )


def read_ask_modal(view: dict[str, Any]) -> tuple[Subject, str, str]:
    """The subject, its text in Slack's markup, and the question as it was typed."""
    quoted = (block for block in view["blocks"] if block.get("block_id", "").startswith("quoted-"))
    return (
        Subject.model_validate_json(view["private_metadata"]),
        "".join(block["text"]["text"] for block in quoted),
        typed_in(view["state"]["values"]) or _DEFAULT_QUESTION,
    )
