"""A run's record as labelled texts, which Details and `threadtower trace` both show, and usage as tables."""

from collections.abc import Iterator, Mapping
from datetime import UTC
from decimal import Decimal

from bot.notices.cards import Approval
from bot.notices.receipt import Receipt, Usage
from bot.views.blocks import Block, context, header, labelled, mention, reveal_hidden, section
from bot.views.card_parts import argument_fields, label
from bot.views.progress import duration, in_tree_order
from graph.text import shorten
from graph.text.text_table import in_columns

_TEXT_CHARS = 2000
_MOST_IN_HOME = 5


def receipt_fields(receipt: Receipt) -> list[tuple[str, str]]:
    fields = [(f"Run {receipt.run_id}", "\n".join(_summary(receipt)))]
    fields += [("Request", shorten(receipt.request, _TEXT_CHARS))] if receipt.request else []
    for depth, step in in_tree_order(receipt.steps):
        name = f"{'› ' * depth}{label(step.name)}"
        state = f"{step.state}, {duration(step.started_at, step.ended_at)}" if step.ended_at else "unfinished"
        fields.append((f"{name} ({state})", step.detail))
        fields += [(f"{name} returned", step.result)] if step.result else []
    fields += [_card(card, receipt.names) for card in receipt.approvals]
    if receipt.ending:
        fields.append(("Answer" if receipt.state == "done" else "Why", shorten(receipt.ending, _TEXT_CHARS)))
    if receipt.usage:
        lines = [f"{who}: {_in_words(used)}" for who, used in receipt.usage.items()]
        lines += [f"In all: {_in_words(sum(receipt.usage.values(), Usage()))}"] * (len(lines) > 1)
        fields.append(("Usage", "\n".join(lines)))
    return [(name, reveal_hidden(text)) for name, text in fields]


def people_in(receipt: Receipt) -> set[str]:
    deciders = (who for card in receipt.approvals for who in (*card.votes, card.decided_by))
    return set(filter(None, [receipt.asker, receipt.stopped_by, *deciders]))


def usage_table(heading: str, usage: Mapping[str, Usage]) -> str:
    total = sum(usage.values(), Usage())
    rows = [
        [
            label(key),
            *(
                f"{count:,}"
                for count in (used.calls, used.input_tokens, used.cached_tokens, used.output_tokens)
            ),
            _money(used.cost),
        ]
        for key, used in [*usage.items(), ("In all", total)]
    ]
    table = in_columns([[heading, "Calls", "Input", "Cached", "Output", "Cost"], *rows])
    if total.unpriced_tokens:
        table += f"\nThe cost leaves out {total.unpriced_tokens:,} tokens of models that had no price."
    return table


def week_section(
    days: Mapping[str, Usage], models: Mapping[str, Usage], people: Mapping[str, Usage]
) -> list[Block]:
    title = header("Everyone's usage in the last seven days")
    if not days:
        return [title, context("No model was called.")]
    by_model = [f"{label(name)}: {_in_words(used)}" for name, used in [*models.items()][:_MOST_IN_HOME]]
    by_person = [f"{mention(who)}: {_in_words(used)}" for who, used in [*people.items()][:_MOST_IN_HOME]]
    return [
        title,
        labelled([("By day", usage_table("Day (UTC)", days)), ("The most used models", "\n".join(by_model))]),
        section("\n".join(["*Who used the most*", *by_person])),
        context("Only admins see this."),
    ]


def _summary(receipt: Receipt) -> Iterator[str]:
    began = f"{receipt.started_at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    yield f"Asked by {_named(receipt.asker, receipt.names)}, and begun {began}"
    by = f" by {_named(receipt.stopped_by, receipt.names)}" if receipt.stopped_by else ""
    after = f" after {duration(receipt.started_at, receipt.ended_at)}" if receipt.ended_at else ""
    yield f"{receipt.state.capitalize()}{by}{after}"
    yield from (f"Config {config}" for config in receipt.configs)


def _card(card: Approval, names: Mapping[str, str]) -> tuple[str, str]:
    proposal = card.proposal
    deciders = card.votes if card.state in ("approved", "answered") else filter(None, [card.decided_by])
    by = ", ".join(_named(who, names) for who in deciders)
    lines = [
        card.state.capitalize() + (f" by {by}" if by else "") + (f": {card.reason}" if card.reason else "")
    ]
    if proposal.kind == "question":
        return "Question", shorten("\n".join([*lines, proposal.question]), _TEXT_CHARS)
    lines += [f"Edited by {_named(proposal.editor, names)}"] if proposal.editor else []
    lines += [f"Outcome: {card.outcome}"] if card.outcome else []
    lines += [f"{name}: {value}" for name, value in argument_fields(proposal)]
    return f"Approval {card.id}, for {label(proposal.tool)}", shorten("\n".join(lines), _TEXT_CHARS)


def _named(who: str, names: Mapping[str, str]) -> str:
    return who if names.get(who, who) == who else f"{label(names[who])} ({who})"


def _in_words(used: Usage) -> str:
    tokens = f"{used.input_tokens:,} tokens in ({used.cached_tokens:,} cached), {used.output_tokens:,} out"
    cost = (
        "no price"
        if used.cost is None
        else f"cost {'at least ' * bool(used.unpriced_tokens)}{_money(used.cost)}"
    )
    return f"{used.calls:,} call{'s' * (used.calls != 1)}, {tokens}, {cost}"


def _money(cost: Decimal | None) -> str:
    """With no currency, since a price names none."""
    return "-" if cost is None else f"{cost:,.4f}"
