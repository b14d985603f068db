"""The question card: who asks whom, the ways to answer, and the answer."""

from bot.notices.cards import Approval
from bot.slack.markup import escape
from bot.views.blocks import (
    Block,
    Button,
    actions,
    button,
    context,
    labelled,
    length_in_slack,
    literal,
    mention,
    numbers,
    reveal_hidden,
    section,
    when,
)
from bot.views.card_parts import answer_fields, deciders, names, option_button
from bot.views.private_card import private_blocks
from graph.text import shorten

_MOST_BUTTONS = 20
_MOST_FIELDS = 15
# Slack takes 75 characters on a button, but shows only about this many.
_LABEL_CHARS = 36


def question_blocks(card: Approval, size: int, /) -> list[Block]:
    if card.proposal.private:
        return private_blocks(card, card.proposal.private)
    proposal, answer = card.proposal, answer_fields(card)
    text = reveal_hidden(proposal.question)
    is_listed = len(proposal.options) > _MOST_BUTTONS or not all(map(_fits_a_button, proposal.options))
    if is_listed and card.state == "pending":
        text += f"\n\n{listed_options(card)}"
    blocks = [section(_headline(card)), literal(shorten(text, size).strip() or "(no text)")]
    if proposal.warning and card.state == "pending":
        blocks.append(literal(f"⚠️ {shorten(proposal.warning, 600)}"))
    if answer:
        blocks.append(labelled((name, shorten(value, size)) for name, value in answer[:_MOST_FIELDS]))
    if card.reason:
        blocks.append(labelled([("Reason", shorten(card.reason, 1000))]))
    buttons = []
    if card.state == "pending":
        blocks.append(context(_terms(card)))
        buttons = _ways_to_answer(card, is_listed=is_listed)
    if len(answer) > _MOST_FIELDS or any(len(part) > size for part in [text, *(v for _, v in answer)]):
        buttons.append(button("Show all", Button.SHOW_ALL, numbers(card.id, 0)))
    return [*blocks, actions(*buttons)] if buttons else blocks


def listed_options(card: Approval) -> str:
    options = enumerate(card.proposal.options, 1)
    return "\n".join(f"{number}. {reveal_hidden(option)}" for number, option in options)


def _headline(card: Approval) -> str:
    agent = f"*{escape(' › '.join(card.proposal.path))}*" if card.proposal.path else "Tower"
    if card.state == "pending":
        return f"❓ *Question* from {agent}, about the request from {mention(card.requester)}"
    by = f" by {mention(card.decided_by)}" if card.decided_by else ""
    headline = {
        "answered": f"✅ *Answered* by {names(card.votes, 'and')}",
        "rejected": f"⏭️ *Skipped*{by}",
        "withdrawn": f"⏹️ *Withdrawn*{by}",
        "expired": "⌛ *Expired* with no final answer" if card.votes else "⌛ *Expired* with no answer",
    }.get(card.state, "⚠️ *This cannot be answered*")
    return f"{headline} · {when(card.decided_at or card.expires_at)}\n{agent} asked:"


def _terms(card: Approval) -> str:
    policy, proposal = card.policy, card.proposal
    if policy.quorum > 1:
        lines = [f"Needs the same answer {policy.quorum} times, from {deciders(card)}."]
    elif policy.approvers == ("requester",):
        lines = ["Only the person who asked can answer."]
    else:
        lines = [f"Can be answered by {deciders(card)}."]
    if card.votes:
        lines.append(f"So far ({len(card.votes)} of {policy.quorum}): {names(card.votes, 'and')}.")
    if policy.leaves_it_to(card.requester) and not proposal.is_form:
        lines.append("A reply in this thread counts as the answer.")
    return " ".join([*lines, f"Expires {when(card.expires_at)}."])


def _ways_to_answer(card: Approval, *, is_listed: bool) -> list[Block]:
    proposal, value = card.proposal, numbers(card.id, card.proposal.revision)
    buttons = []
    for index, option in enumerate(proposal.options[:_MOST_BUTTONS]):
        text = f"{index + 1}. {' '.join(reveal_hidden(option).split())}" if is_listed else option
        buttons.append(option_button(card, index, shorten(text, _LABEL_CHARS)))
    if not proposal.options:
        buttons.append(button("Answer", Button.ANSWER, value, style="primary"))
    elif not proposal.only_options or len(proposal.options) > _MOST_BUTTONS:
        buttons.append(button("Something else", Button.ANSWER, value))
    return [*buttons, button("Skip", Button.SKIP, value)]


def _fits_a_button(option: str) -> bool:
    is_plain = option == " ".join(reveal_hidden(option).split()) and option not in ("Skip", "Something else")
    return is_plain and 0 < length_in_slack(option) <= _LABEL_CHARS
