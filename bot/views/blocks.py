"""The few Block Kit pieces that every view is made of.

Only our own wording goes into `section` and `context` as it is. Anyone else's goes through `escape`,
or into `literal`, which Slack never parses.
"""

import json
from collections.abc import Callable, Iterable
from datetime import datetime
from enum import StrEnum
from typing import Any, TypedDict

import regex

from bot.slack.markup import escape
from bot.slack.thread_ids import is_direct
from bot.views.pings import defuse

Block = dict[str, Any]
View = dict[str, Any]

INPUT_ID = "value"
"""The action id of every input."""
SECTION_CHARS = 3000
# Slack has been seen to refuse a message's blocks at about 13,200 characters of JSON.
_PAYLOAD_CHARS = 12_000
_HIDDEN = regex.compile(
    r"""
    (?: \t | \r?\n
      | (?<= [^\p{ASCII}\p{DI}] ) (?: \ufe0f\u200d? | [\u200c\u200d] )  # as emoji and several scripts need
    ) (*SKIP)(*FAIL)
    | [\p{Cc}\p{Cf}\p{DI}\p{Zl}\p{Zp}]
    """,
    regex.VERBOSE,
)


class MessageBody(TypedDict):
    text: str
    """What a notification shows."""
    blocks: list[Block]


class Button(StrEnum):
    """Action ids. Cards already posted carry them, so they never change."""

    APPROVE = "approve"
    EDIT = "edit"
    REJECT = "reject"
    CHOOSE = "choose"
    ANSWER = "answer"
    SKIP = "skip"
    SHOW_PRIVATELY = "show_privately"
    OPEN_LINK = "open_link"
    DISCONNECT = "disconnect"
    FORGET_CONSENTS = "forget_consents"
    SHOW_ALL = "show_all"
    DETAILS = "details"
    STOP = "stop"
    RETRY = "retry"
    RATE = "rate"
    RUN_ROUTINE = "run_routine"
    PAUSE_ROUTINE = "pause_routine"
    RESUME_ROUTINE = "resume_routine"
    ADOPT_ROUTINE = "adopt_routine"
    REMOVE_ROUTINE = "remove_routine"
    ALLOW_ROUTINE = "allow_routine"
    REVOKE_STANDING = "revoke_standing"


def numbers(*values: int) -> str:
    """A button carries only ids. Everything else is looked up when it is clicked."""
    return ":".join(map(str, values))


def numbers_in(value: str) -> list[int]:
    return [int(number) for number in value.split(":")]


def length_in_slack(text: str) -> int:
    """Slack counts UTF-16 code units."""
    return len(text.encode("utf-16-le")) // 2


def notification(text: str) -> str:
    """A message's `text` cannot be marked verbatim, so a bare @here is broken up too."""
    return defuse(escape(text), ())


def reveal_hidden(text: str) -> str:
    """Spell out characters that could hide or reorder what an approver reads."""
    return _HIDDEN.sub(lambda found: f"⟦U+{ord(found[0]):04X}⟧", text)


def mention(any_id: str) -> str:
    if any_id.startswith("B"):
        return "a bot"
    return f"<!subteam^{any_id}>" if any_id.startswith("S") else f"<@{any_id}>"


def in_channel(channel: str) -> str:
    return "in a direct message" if is_direct(channel) else f"in <#{channel}>"


def when(moment: datetime) -> str:
    """Shown in each reader's own time zone."""
    return f"<!date^{int(moment.timestamp())}^{{date_short_pretty}} at {{time}}|{moment:%Y-%m-%d %H:%M %Z}>"


def plain(text: str) -> Block:
    return {"type": "plain_text", "text": text}


def header(text: str) -> Block:
    return {"type": "header", "text": plain(text)}


def section(mrkdwn: str) -> Block:
    return {"type": "section", "text": {"type": "mrkdwn", "text": mrkdwn, "verbatim": True}}


def context(mrkdwn: str) -> Block:
    return {"type": "context", "elements": [{"type": "mrkdwn", "text": mrkdwn, "verbatim": True}]}


def literal(text: str, *, to: str | None = None) -> Block:
    greeting = [{"type": "user", "user_id": to}, _words(" ")] if to and not to.startswith("B") else []
    return {
        "type": "rich_text",
        "elements": [{"type": "rich_text_section", "elements": [*greeting, _words(text)]}],
    }


def preformatted(code: str) -> Block:
    return {"type": "rich_text", "elements": [{"type": "rich_text_preformatted", "elements": [_words(code)]}]}


def labelled(fields: Iterable[tuple[str, str]]) -> Block:
    """Each value sits in a box under its label, so it cannot pass for the card's own words."""
    elements = []
    for label, value in fields:
        elements.append(
            {"type": "rich_text_section", "elements": [_words(label) | {"style": {"bold": True}}]}
        )
        elements.append({"type": "rich_text_preformatted", "elements": [_words(value or " ")]})
    return {"type": "rich_text", "elements": elements}


def button(label: str, action: Button, value: str, *, style: str | None = None) -> Block:
    element = {"type": "button", "text": plain(label), "action_id": action.value, "value": value}
    return element | {"style": style} if style else element


def actions(*buttons: Block) -> Block:
    return {"type": "actions", "elements": list(buttons)}


def text_input(block_id: str, label: str, **element: object) -> Block:
    """A box of several lines. `typed_in` reads it back."""
    box = {"type": "plain_text_input", "action_id": INPUT_ID, "multiline": True, **element}
    return {"type": "input", "block_id": block_id, "label": plain(label), "element": box}


def typed_in(values: dict[str, Any]) -> str:
    """What was typed into a form whose one input is a `text_input`."""
    [block] = values.values()
    return str(block[INPUT_ID].get("value") or "").strip()


def modal(title: str, blocks: list[Block], **more: object) -> View:
    return {"type": "modal", "title": plain(title), "close": plain("Close"), "blocks": blocks, **more}


def largest_that_fits(draw: Callable[[int], list[Block]], sizes: Iterable[int]) -> list[Block]:
    """Draw a message at each size in turn, from the most generous down, until Slack would take it."""
    blocks: list[Block] = []
    for size in sizes:
        blocks = draw(size)
        if length_in_slack(json.dumps(blocks, ensure_ascii=False)) <= _PAYLOAD_CHARS:
            break
    return blocks


def _words(text: str) -> Block:
    return {"type": "text", "text": text}
