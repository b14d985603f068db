"""The approval card: who asked, what exactly would run, who may decide, and what became of it."""

import difflib
import json
from typing import Any

from bot.notices.approval import ALLOWANCE, Approval, Proposal
from bot.views.blocks import (
    Block,
    Button,
    Message,
    actions,
    button,
    context,
    escape,
    labelled,
    largest_that_fits,
    literal,
    mention,
    notification,
    numbers,
    reveal_hidden,
    section,
    when,
)
from graph.text import shorten

_MOST_FIELDS = 15
_MOST_NAMES = 20
_VALUE_SIZES = (6000, 3000, 1500, 600, 200, 60)
_ROLES = {"requester": "the requester", "admins": "a workspace admin", "members": "any full member"}
_OUTCOMES = {
    "started": "⏳ Running…",
    "done": "✅ Done.",
    "failed": "⚠️ It failed.",
    "unknown": "⚠️ Outcome unknown.",
    "outdated": "↩️ Not done: things had changed.",
    "skipped": "🚫 Not done.",
}


def approval_card(approval: Approval, *, is_compact: bool = False) -> Message:
    state = "Approval needed" if approval.state == "pending" else approval.state.capitalize()
    blocks = largest_that_fits(
        lambda size: _draw(approval, size), _VALUE_SIZES[-1:] if is_compact else _VALUE_SIZES
    )
    return {"text": notification(f"{state}: {approval.proposal.tool}"), "blocks": blocks}


def argument_fields(proposal: Proposal) -> list[tuple[str, str]]:
    """Every argument in full, in the schema's order."""
    names = dict.fromkeys([*proposal.argument_schema.get("properties", ()), *proposal.arguments])
    return [
        (label(name), _readable(proposal.arguments[name])) for name in names if name in proposal.arguments
    ]


def label(name: str) -> str:
    return shorten(reveal_hidden(" ".join(name.split())), 60) or "(no name)"


def _readable(value: Any) -> str:
    if value == []:
        return "(none)"
    return reveal_hidden(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2))


def _draw(approval: Approval, size: int) -> list[Block]:
    proposal = approval.proposal
    fields, facts = argument_fields(proposal), reveal_hidden("\n".join(proposal.facts))
    is_cut = len(fields) > _MOST_FIELDS or any(len(text) > size for text in [facts, *(v for _, v in fields)])
    blocks = [section(f"{_headline(approval)}\n{_wish(approval)}")]
    if proposal.warning:
        blocks.append(literal(f"⚠️ {shorten(proposal.warning, 600)}"))
    if fields:
        blocks.append(labelled((name, shorten(value, size)) for name, value in fields[:_MOST_FIELDS]))
    if facts:
        blocks.append(literal(shorten(facts, size)))
    if proposal.editor and proposal.previous_arguments is not None:
        blocks.append(context(f"✏️ Revision {proposal.revision}, edited by {mention(proposal.editor)}."))
        blocks.append(labelled([("What changed", shorten(changes(proposal), size // 2))]))
    return blocks + (_invitation(approval, is_cut) if approval.state == "pending" else _aftermath(approval))


def _headline(approval: Approval) -> str:
    by = f" by {mention(approval.decided_by)}" if approval.decided_by else ""
    headline = {
        "pending": "✋ *Approval needed*",
        "approved": f"✅ *Approved* by {_names(approval.votes, 'and')}",
        "rejected": f"🚫 *Rejected*{by}",
        "withdrawn": f"⏹️ *Withdrawn*{by}",
        "expired": "⌛ *Expired* without approval",
        "impossible": "⚠️ *This cannot be approved*",
    }[approval.state]
    return f"{headline} · {when(approval.decided_at)}" if approval.decided_at else headline


def _wish(approval: Approval) -> str:
    proposal, asker = approval.proposal, mention(approval.requester)
    if proposal.tool == ALLOWANCE:
        return f"Should I go on with the request from {asker}?"
    wants = "wants" if approval.state == "pending" else "wanted"
    return (
        f"{asker} asked, and *{escape(' › '.join(proposal.path))}* {wants} to run `{escape(proposal.tool)}`."
    )


def _invitation(approval: Approval, is_cut: bool) -> list[Block]:
    policy, proposal = approval.policy, approval.proposal
    terms = f"Needs {policy.quorum} approvals, from" if policy.quorum > 1 else "Can be approved by"
    approvers = [who for who in policy.approvers if policy.allow_requester or who != "requester"]
    lines = [f"{terms} {_names(approvers, 'or')}."]
    if not policy.allow_requester:
        lines.append("Whoever asked for it or last edited it cannot approve.")
    lines.append(f"Expires {when(approval.expires_at)}.")

    blocks = []
    if proposal.escalation:
        blocks.append(literal(f"⚠️ {shorten(proposal.escalation, 600)}"))
    if approval.votes:
        blocks.append(
            section(
                f"Approved so far ({len(approval.votes)} of {policy.quorum}): {_names(approval.votes, 'and')}"
            )
        )
    value = numbers(approval.id, proposal.revision)
    buttons = [button("Approve", Button.APPROVE, value, style="primary")]
    if proposal.arguments:
        buttons.append(button("Edit", Button.EDIT, value))
    buttons.append(button("Reject", Button.REJECT, value, style="danger"))
    if is_cut:
        blocks.append(
            section("*This is too long to show here in full.* Read it with Show all before you decide.")
        )
        buttons.append(button("Show all", Button.SHOW_ALL, numbers(approval.id, 0)))
    return [*blocks, context(" ".join(lines)), actions(*buttons)]


def _aftermath(approval: Approval) -> list[Block]:
    if approval.outcome:
        outcome, report = _OUTCOMES[approval.outcome], shorten(reveal_hidden(approval.report or ""), 500)
        return [labelled([(outcome, report)]) if "\n" in report else literal(f"{outcome} {report}".strip())]
    escalation = approval.proposal.escalation if approval.state == "impossible" else None
    reason = " ".join(shorten(part, 1000) for part in (escalation, approval.reason) if part)
    return [labelled([("Reason", reason)])] if reason else []


def _names(ids: list[str], conjunction: str) -> str:
    names = [_ROLES.get(who) or mention(who) for who in ids[:_MOST_NAMES]]
    if len(ids) > _MOST_NAMES:
        names.append(f"{len(ids) - _MOST_NAMES} others")
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if len(names) > 1 else "".join(names)


def changes(proposal: Proposal) -> str:
    """The lines that the last edit took out and put in, under each argument's name."""
    before, after = proposal.previous_arguments or {}, proposal.arguments
    lines = []
    for name in dict.fromkeys([*before, *after]):
        if before.get(name) != after.get(name):
            old, new = (_readable(arguments.get(name, "")).splitlines() for arguments in (before, after))
            diff = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
            lines += [f"{label(name)}:", *(f"{line[0]} {line[1:]}" for line in diff if line[0] != "@")]
    return "\n".join(lines)
