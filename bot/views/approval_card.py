"""The approval card: who asked, what exactly would run, who may decide, and what became of it."""

from bot.notices.cards import ALLOWANCE, Approval
from bot.slack.markup import escape
from bot.views import standing_card
from bot.views.blocks import (
    Block,
    Button,
    MessageBody,
    actions,
    button,
    context,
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
from bot.views.card_parts import argument_fields, changes, deciders, names
from bot.views.question_card import question_blocks
from graph.text import shorten

_MOST_FIELDS = 15
_REPORT_CHARS = 500
_REASON_CHARS = 1000
_VALUE_SIZES = (6000, 3000, 1500, 600, 200, 60)
_OUTCOMES = {
    "started": "⏳ Running…",
    "done": "✅ Done.",
    "failed": "⚠️ It failed.",
    "unknown": "⚠️ Outcome unknown.",
    "outdated": "↩️ Not done: things had changed.",
    "skipped": "🚫 Not done.",
}


def approval_card(approval: Approval, *, is_compact: bool = False) -> MessageBody:
    proposal, state = approval.proposal, approval.state.capitalize()
    if proposal.kind == "question":
        opening = {"pending": "Question", "rejected": "Skipped"}.get(approval.state, state)
        draw, text = question_blocks, f"{opening}: {shorten(proposal.question, 200)}"
    else:
        subject = "more tokens" if proposal.tool == ALLOWANCE else proposal.tool
        draw, text = _draw, f"{'Approval needed' if approval.state == 'pending' else state}: {subject}"
    sizes = _VALUE_SIZES[-1:] if is_compact else _VALUE_SIZES
    return {"text": notification(text), "blocks": largest_that_fits(lambda size: draw(approval, size), sizes)}


def _draw(approval: Approval, size: int, /) -> list[Block]:
    proposal = approval.proposal
    fields, facts = argument_fields(proposal), reveal_hidden("\n".join(proposal.facts))
    is_cut = len(fields) > _MOST_FIELDS or any(len(text) > size for text in [facts, *(v for _, v in fields)])
    is_cut |= len(approval.report or "") > _REPORT_CHARS or len(approval.reason or "") > _REASON_CHARS
    blocks = [section(f"{_headline(approval)}\n{_who_wants_what(approval)}")]
    if proposal.warning:
        blocks.append(literal(f"⚠️ {shorten(proposal.warning, 600)}"))
    if fields:
        blocks.append(labelled((name, shorten(value, size)) for name, value in fields[:_MOST_FIELDS]))
    if facts:
        blocks.append(literal(shorten(facts, size)))
    if proposal.editor and proposal.previous_arguments is not None:
        blocks.append(context(f"✏️ Revision {proposal.revision}, edited by {mention(proposal.editor)}."))
        blocks.append(labelled([("What changed", shorten(changes(proposal), size // 2))]))
        is_cut |= len(changes(proposal)) > size // 2
    if approval.state == "pending":
        return blocks + _how_to_decide(approval, is_cut)
    show_all = button("Show all", Button.SHOW_ALL, numbers(approval.id, 0))
    return [
        *blocks,
        *_outcome_or_reason(approval),
        *standing_card.record(approval),
        *([actions(show_all)] if is_cut else []),
    ]


def _headline(approval: Approval) -> str:
    by = f" by {mention(approval.decided_by)}" if approval.decided_by else ""
    votes = f"with {len(approval.votes)} of {approval.policy.quorum} approvals"
    earlier = ", in advance" if approval.standing and approval.standing.is_use else ""
    headline = {
        "pending": "✋ *Approval needed*",
        "approved": f"✅ *Approved* by {names(approval.votes, 'and')}{earlier}",
        "rejected": f"🚫 *Rejected*{by}",
        "withdrawn": f"⏹️ *Withdrawn*{by}",
        "expired": f"⌛ *Expired* {votes if approval.votes else 'without approval'}",
        "impossible": "⚠️ *This cannot be approved*",
    }[approval.state]
    return f"{headline} · {when(approval.decided_at)}" if approval.decided_at else headline


def _who_wants_what(approval: Approval) -> str:
    proposal, asker = approval.proposal, mention(approval.requester)
    if proposal.tool == ALLOWANCE:
        return f"Should I go on with the request from {asker}?"
    wants = "wants" if approval.state == "pending" else "wanted"
    agent = f"*{escape(' › '.join(proposal.path))}*" if proposal.path else "the team"
    return f"{asker} asked, and {agent} {wants} to run `{escape(proposal.tool)}`."


def _how_to_decide(approval: Approval, is_cut: bool) -> list[Block]:
    policy, proposal = approval.policy, approval.proposal
    terms = f"Needs {policy.quorum} approvals, from" if policy.quorum > 1 else "Can be approved by"
    lines = [f"{terms} {deciders(approval)}."]
    if not policy.allow_requester:
        lines.append("Whoever asked for it or last edited it cannot approve.")
    lines.append(f"Expires {when(approval.expires_at)}.")

    blocks = []
    if proposal.escalation:
        blocks.append(literal(f"⚠️ {shorten(proposal.escalation, 600)}"))
    if approval.votes:
        blocks.append(
            section(
                f"Approved so far ({len(approval.votes)} of {policy.quorum}): {names(approval.votes, 'and')}"
            )
        )
    value = numbers(approval.id, proposal.revision)
    buttons = [button("Approve", Button.APPROVE, value, style="primary")]
    if approval.standing:
        offer, allow = standing_card.offer(approval, approval.standing)
        blocks.append(offer)
        buttons.append(allow)
    if proposal.arguments and proposal.is_editable:
        buttons.append(button("Edit", Button.EDIT, value))
    buttons.append(button("Reject", Button.REJECT, value, style="danger"))
    if is_cut:
        blocks.append(
            section("*This is too long to show here in full.* Read it with Show all before you decide.")
        )
        buttons.append(button("Show all", Button.SHOW_ALL, numbers(approval.id, 0)))
    return [*blocks, context(" ".join(lines)), actions(*buttons)]


def _outcome_or_reason(approval: Approval) -> list[Block]:
    if approval.outcome:
        outcome, report = (
            _OUTCOMES[approval.outcome],
            shorten(reveal_hidden(approval.report or ""), _REPORT_CHARS),
        )
        return [labelled([(outcome, report)]) if "\n" in report else literal(f"{outcome} {report}".strip())]
    escalation = approval.proposal.escalation if approval.state == "impossible" else None
    reason = " ".join(shorten(part, _REASON_CHARS) for part in (escalation, approval.reason) if part)
    return [labelled([("Reason", reason)])] if reason else []
