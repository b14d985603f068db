"""The part of an approval card that offers a standing approval, or shows what became of one."""

from datetime import timedelta

from bot.notices.cards import Approval, Standing
from bot.slack.markup import escape
from bot.views.blocks import Block, Button, actions, button, mention, numbers, section, when
from graph.text import shorten


def offer(approval: Approval, terms: Standing) -> tuple[Block, Block]:
    """The terms, and the button that votes for them."""
    quorum = approval.policy.quorum
    lines = [
        f"*Allow for this routine* approves this, and lets routine {terms.routine_id} repeat it unasked.",
        *_scope(approval, terms),
        f"• *Limit:* {_uses(terms)}, for {_span(terms.lasts)} from the approval.",
    ]
    if quorum > 1:
        votes = len(set(terms.votes) & set(approval.votes))  # An edit clears the card's votes.
        lines.append(f"It needs {quorum} approvers to choose it, and has {votes}.")
    value = numbers(approval.id, approval.proposal.revision)
    return section("\n".join(lines)), button("Allow for this routine", Button.ALLOW_ROUTINE, value)


def record(approval: Approval) -> list[Block]:
    if not ((terms := approval.standing) and terms.grant_id and terms.until):
        return []
    count = f"use {terms.use} of {terms.most_uses}" if terms.use else f"up to {_uses(terms)}"
    lines = [f"🔁 *Standing approval* for routine {terms.routine_id}: {count}, until {when(terms.until)}."]
    lines += _scope(approval, terms)
    if terms.ended_because:
        why = f"{mention(terms.ended_by)} revoked it." if terms.ended_by else escape(terms.ended_because)
        return [section("\n".join([*lines, f"*It has ended.* {why}"]))]
    if terms.use == terms.most_uses:
        return [section("\n".join(lines))]
    revoke = button("Revoke", Button.REVOKE_STANDING, numbers(approval.id), style="danger")
    return [section("\n".join(lines)), actions(revoke)]


def _scope(approval: Approval, terms: Standing) -> list[str]:
    proposal = approval.proposal
    names = dict.fromkeys([*proposal.argument_schema.get("properties", ()), *proposal.arguments])
    fixed = _names([name for name in names if name not in terms.may_vary])
    varying = _names([name for name in names if name in terms.may_vary])
    return [f"• *Fixed, exactly as on this card:* {fixed}", f"• *May vary:* {varying}"]


def _names(names: list[str]) -> str:
    return escape(shorten(", ".join(f"`{name}`" for name in names), 1000)) or "nothing"


def _uses(terms: Standing) -> str:
    return f"{terms.most_uses:,} more use{'s' * (terms.most_uses != 1)}"


def _span(span: timedelta) -> str:
    count, unit = (span / timedelta(days=1), "day") if span.days else (span / timedelta(hours=1), "hour")
    return f"{count:.4g} {unit}{'s' * (count != 1)}"
