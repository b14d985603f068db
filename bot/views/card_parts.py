"""The wording that approval cards, question cards, their modals and the Home tab share."""

import difflib
import json
from collections.abc import Sequence
from typing import Any

from bot.notices.cards import ALLOWANCE, Approval, Proposal
from bot.views.blocks import Block, Button, button, mention, numbers, reveal_hidden
from graph.text import shorten

_MOST_NAMES = 20
_ROLES = {"requester": "the requester", "admins": "a workspace admin", "members": "any full member"}


def argument_fields(proposal: Proposal) -> list[tuple[str, str]]:
    """Every argument in full, in the schema's order."""
    names = dict.fromkeys([*proposal.argument_schema.get("properties", ()), *proposal.arguments])
    return [(label(name), readable(proposal.arguments[name])) for name in names if name in proposal.arguments]


def answer_fields(card: Approval) -> list[tuple[str, str]]:
    if isinstance(card.answer, dict):
        return [(label(name), readable(value)) for name, value in card.answer.items()]
    return [] if card.answer is None else [("Answer", readable(card.answer))]


def option_button(card: Approval, index: int, text: str) -> Block:
    choice = button(text, Button.CHOOSE, numbers(card.id, card.proposal.revision, index))
    return choice | {"action_id": f"{Button.CHOOSE}:{index}"}  # Slack wants each one unique.


def label(name: str) -> str:
    return shorten(reveal_hidden(" ".join(name.split())), 60) or "(no name)"


def readable(value: Any) -> str:
    if value == []:
        return "(none)"
    if is_list_of_lines(value):
        return reveal_hidden("\n".join(value))
    return reveal_hidden(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2))


def is_list_of_lines(value: Any) -> bool:
    """Whether one item on each line says exactly what the list holds."""
    return isinstance(value, list) and all(
        isinstance(item, str) and [item.strip()] == item.splitlines() for item in value
    )


def gist(proposal: Proposal) -> str:
    """One line of plain text that tells this card from others like it."""
    if proposal.kind == "question":
        text = reveal_hidden(proposal.question)
    elif proposal.tool == ALLOWANCE:
        text = " ".join(proposal.facts[:1])
    else:
        fields = [f"{name}: {shorten(value, 80)}" for name, value in argument_fields(proposal)[:3]]
        text = " · ".join([proposal.tool, *fields])
    return shorten(" ".join(text.split()), 240)


def deciders(card: Approval) -> str:
    """Those who can approve or answer. The requester is left out if their vote would not count."""
    was_edited_by_another = card.requesters != {card.requester}
    counts = card.policy.allow_requester and (card.proposal.requester_counts or was_edited_by_another)
    return names([who for who in card.policy.approvers if counts or who != "requester"], "or")


def names(ids: Sequence[str], conjunction: str) -> str:
    shown = [_ROLES.get(who) or mention(who) for who in ids[:_MOST_NAMES]]
    if len(ids) > _MOST_NAMES:
        shown.append(f"{len(ids) - _MOST_NAMES} others")
    return f"{', '.join(shown[:-1])} {conjunction} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def changes(proposal: Proposal) -> str:
    """The lines that edits have taken out and put in since the first revision, under each argument's name."""
    before, after = proposal.previous_arguments or {}, proposal.arguments
    lines = []
    for name in dict.fromkeys([*before, *after]):
        if before.get(name) != after.get(name):
            old, new = (readable(arguments.get(name, "")).splitlines() for arguments in (before, after))
            diff = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
            lines += [f"{label(name)}:", *(f"{line[0]} {line[1:]}" for line in diff if line[0] != "@")]
    return "\n".join(lines) or "Nothing: it is as it was at first."
