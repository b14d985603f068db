"""From the graph's question to a card's proposal, and from the closed card to the graph's reply."""

from dataclasses import asdict

from bot.notices.cards import Approval, Proposal
from graph.text import storable_json
from graph.turn import Question, Reply


def proposal_for(question: Question) -> Proposal:
    schema, review = question.schema or {}, question.review
    fields: dict[str, object] = {"path": question.path, "rule": question.rule, "warning": question.warning}
    if review:
        fields |= {"kind": "review", "tool": review.tool, "arguments": review.arguments}
        fields |= {"facts": [question.text] if question.text else [], "is_editable": review.is_editable}
    else:
        rules = schema.get("properties", {}).items()
        defaults = {name: rule["default"] for name, rule in rules if rule is not True and "default" in rule}
        fields |= {"kind": "question", "tool": question.source, "question": question.text}
        fields |= {"options": question.options, "only_options": question.only_options, "arguments": defaults}
        fields |= {"private": question.private and asdict(question.private)}
    return Proposal.model_validate(storable_json(fields | {"argument_schema": schema}))


def reply_from(card: Approval, names: dict[str, str]) -> Reply:
    """`names` holds the voters and whoever decided."""
    voters = " and ".join(names[voter] for voter in card.votes)
    match card.state:
        case "answered":
            return Reply("answered", card.answer, voters)
        case "approved":
            return Reply("answered", card.proposal.arguments, voters)
        case "rejected":
            return Reply("declined", by=names[card.decided_by or ""], reason=card.reason or "")
        case "expired":
            return Reply("unanswered", reason="Nobody decided before the card expired.")
        case _:
            return Reply("unanswered", reason=card.reason or "")


def as_answer(proposal: Proposal, text: str) -> str | None:
    """What typed words mean as an answer. None if the question does not take them."""
    if proposal.kind != "question" or proposal.is_form or proposal.private:
        return None
    for option in sorted(proposal.options, key=lambda option: option != text):
        if option.casefold().strip(" .!") == text.casefold().strip(" .!"):
            return option
    return None if proposal.only_options else text
