"""The Edit, Reject and Answer modals, and how what people typed is read back."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from bot.notices.cards import Approval
from bot.slack.markup import escape
from bot.views.blocks import (
    INPUT_ID,
    Block,
    Button,
    View,
    context,
    length_in_slack,
    literal,
    modal,
    numbers,
    plain,
    reveal_hidden,
    text_input,
)
from bot.views.card_parts import gist, is_list_of_lines, label
from graph.errors import InvalidArguments
from graph.text import shorten

_INPUT_CHARS = 3000
_MOST_INPUTS = 45
_MOST_OPTIONS, _OPTION_CHARS = 100, 75
_HINTS = {"lines": "One on each line.", "json": "A number, or any other JSON value."}

Form = Literal["text", "number", "lines", "choice", "json"]


@dataclass(frozen=True)
class Field:
    name: str
    block_id: str
    form: Form
    choices: list[Any]
    shown: str
    """The present value, as the modal holds it."""
    is_required: bool
    description: str

    @property
    def fits(self) -> bool:
        return length_in_slack(self.shown) <= _INPUT_CHARS


def editor(approval: Approval) -> View:
    fields = _fields(approval)
    blocks = [
        context(
            f"Saving makes a new revision of `{escape(approval.proposal.tool)}`, and clears its approvals."
        )
    ]
    blocks += [
        _input(field, may_be_empty=not field.shown) if field.fits else _too_long(field) for field in fields
    ]
    if not any(field.fits for field in fields):
        return modal("Edit", blocks[1:])
    return _form("Edit", "Save", Button.EDIT, approval, blocks)


def edited_arguments(approval: Approval, values: dict[str, Any]) -> dict[str, Any]:
    """Whatever the person did not or could not change stays exactly as it was."""
    arguments, problems = dict(approval.proposal.arguments), {}
    for field in _fields(approval):
        if field.block_id not in values:
            continue
        answer = values[field.block_id][INPUT_ID]
        text = (answer.get("selected_option") or answer).get("value") or ""
        if text.strip() == field.shown.strip():
            continue
        if not text and not field.is_required:
            arguments.pop(field.name, None)
            continue
        try:
            arguments[field.name] = _value(field, text)
        except ValueError:
            problems[field.name] = (
                "Write a number, such as 1200 or 12.5, with no unit or separator."
                if field.form == "number"
                else "This is not valid JSON. Write a number as 12.5, and text in double quotes."
            )
    if problems:
        raise InvalidArguments(problems)
    return arguments


def answer_form(card: Approval) -> View:
    blocks = [literal(shorten(reveal_hidden(card.proposal.question), _INPUT_CHARS).strip() or "(no text)")]
    if card.proposal.is_form:
        blocks += [_input(field) if field.fits else _too_long(field) for field in _fields(card)]
    else:
        blocks.append(text_input("answer", "Answer"))
    return _form("Answer", "Send", Button.ANSWER, card, blocks)


def errors_by_field(
    card: Approval | None, values: dict[str, Any], problems: dict[str, str]
) -> dict[str, str]:
    """A problem with no input of its own is shown on the first. The form stays open, with what was typed."""
    inputs = {
        field.name: field.block_id for field in (_fields(card) if card else ()) if field.block_id in values
    }
    errors: dict[str, str] = {}
    for name, problem in problems.items():
        block_id = inputs.get(name) or min(values, key=lambda block_id: (len(block_id), block_id))
        text = problem if name in inputs or not name else f"{label(name)}: {problem}"
        errors[block_id] = shorten(f"{errors.get(block_id, '')} {text}".strip(), 500)
    return errors


def rejection(approval: Approval) -> View:
    reason = text_input("reason", "Reason")
    reason |= {"optional": True, "hint": plain("The agent is told, and the card shows it.")}
    subject = literal(f"You are rejecting: {gist(approval.proposal)}")
    return _form("Reject", "Reject", Button.REJECT, approval, [subject, reason])


def _form(title: str, submit: str, callback: Button, approval: Approval, blocks: list[Block]) -> View:
    card = numbers(approval.id, approval.proposal.revision)
    return modal(
        title,
        blocks,
        submit=plain(submit),
        close=plain("Cancel"),
        callback_id=callback.value,
        private_metadata=card,
    )


def _fields(approval: Approval) -> list[Field]:
    schema, arguments = approval.proposal.argument_schema, approval.proposal.arguments
    properties = schema.get("properties", {})
    names = list(dict.fromkeys([*properties, *arguments]))[:_MOST_INPUTS]
    required = schema.get("required", ())
    return [
        _field(
            name,
            f"field:{number}",
            _rules(properties.get(name), schema),
            arguments.get(name),
            name in required,
        )
        for number, name in enumerate(names)
    ]


def _rules(part: object, schema: dict[str, Any]) -> dict[str, Any]:
    """A field's own rules, seen through the optional and named types that pydantic writes."""
    rules = part if isinstance(part, dict) else {}
    alternatives = [rule for rule in rules.get("anyOf", ()) if rule != {"type": "null"}]
    if len(alternatives) == 1 and isinstance(alternatives[0], dict):
        rules = alternatives[0] | rules
    named = schema.get("$defs", {}).get(str(rules.get("$ref")).removeprefix("#/$defs/"))
    return named | rules if isinstance(named, dict) else rules


def _field(name: str, block_id: str, rules: dict[str, Any], value: Any, is_required: bool) -> Field:
    description = rules.get("description") or ""
    choices = [True, False] if rules.get("type") == "boolean" else rules.get("enum", [])
    form: Form
    if 0 < len(choices) <= _MOST_OPTIONS and (value is None or value in choices):
        form, shown = "choice", "" if value is None else str(choices.index(value))
    elif rules.get("type") == "string" and isinstance(value, str | None):
        form, shown = "text", value or ""
    elif rules.get("type") in ("integer", "number") and isinstance(value, int | float | None):
        form, shown = "number", "" if value is None else json.dumps(value)
    elif rules.get("type") == "array" and _holds_lines(rules.get("items"), value):
        form, shown = "lines", "\n".join(value or ())
    else:
        form, shown = "json", "" if value is None else json.dumps(value, ensure_ascii=False, indent=2)
    return Field(name, block_id, form, choices, shown, is_required, description)


def _holds_lines(items: object, value: Any) -> bool:
    if not (isinstance(items, dict) and items.get("type") == "string" and isinstance(value, list | None)):
        return False
    return is_list_of_lines(value or [])


def _value(field: Field, text: str) -> Any:
    match field.form:
        case "text":
            return text
        case "lines":
            return [line.strip() for line in text.splitlines() if line.strip()]
        case "choice":
            return field.choices[int(text)]
        case "json" | "number":
            value = json.loads(text)
            json.dumps(value, allow_nan=False)  # Python reads NaN and Infinity, which are not JSON
            return value


def _input(field: Field, *, may_be_empty: bool = False) -> Block:
    element: Block = {"action_id": INPUT_ID}
    if field.form == "choice":
        options = [
            {"text": plain(shorten(str(choice), _OPTION_CHARS) or "(empty)"), "value": str(number)}
            for number, choice in enumerate(field.choices)
        ]
        element |= {"type": "static_select", "options": options}
        if field.shown:
            element["initial_option"] = options[int(field.shown)]
    else:
        is_long = field.form == "lines" or "\n" in field.shown or len(field.shown) > 60
        element |= {"type": "plain_text_input", "multiline": is_long or field.name in ("body", "sql", "code")}
        if field.shown:
            element["initial_value"] = field.shown
    block = {
        "type": "input",
        "block_id": field.block_id,
        "label": plain(label(field.name)),
        "optional": may_be_empty or not field.is_required,
        "element": element,
    }
    hint = f"{field.description} {_HINTS.get(field.form, '')}".strip()
    return block | {"hint": plain(shorten(hint, 300))} if hint else block


def _too_long(field: Field) -> Block:
    return literal(
        f"{label(field.name)} has {len(field.shown):,} characters, more than the {_INPUT_CHARS:,} that Slack "
        "lets you edit, so it stays as it is. To change it, reject the request and say what should differ."
    )
