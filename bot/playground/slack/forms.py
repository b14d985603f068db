"""Fill in a modal's inputs, with the checks that Slack makes before the app hears of it."""

import re
from collections.abc import Mapping
from datetime import date

from bot.playground.slack.content import length
from bot.playground.slack.records import Json, Value, View, prefilled

TEXT_CHARS = 3000


class InvalidFields(ValueError):
    def __init__(self, errors: dict[str, str]) -> None:
        super().__init__(" ".join(errors.values()))
        self.errors = errors
        """By block id."""


def fill(view: View, values: Mapping[str, Value]) -> Json:
    """The modal's state, with `values` (by label or block id) in place of what was prefilled."""
    state, errors, unused = {}, {}, dict(values)
    for block in view.inputs:
        element, label = block["element"], block["label"]["text"]
        value = unused.pop(block["block_id"], unused.pop(label, prefilled(element))) or None
        try:
            if value is None and not block.get("optional"):
                raise ValueError("is required")
            state[block["block_id"]] = {element["action_id"]: _entry(element, value)}
        except ValueError as problem:
            errors[block["block_id"]] = f"{label} {problem}."
    if unused:
        raise LookupError(f"The modal has no field {list(unused)}, only {list(view.fields)}.")
    if errors:
        raise InvalidFields(errors)
    return state


def _entry(element: Json, value: Value | None) -> Json:
    given = [value] if isinstance(value, str) else value or []
    text = given[0] if given else None
    entry: Json
    match element["type"]:
        case "checkboxes" | "multi_static_select":
            entry = {"selected_options": [_option(element, each) for each in given]}
        case "radio_buttons" | "static_select":
            entry = {"selected_option": _option(element, text) if text else None}
        case "datepicker":
            entry = {"selected_date": _date(text) if text else None}
        case "number_input":
            entry = {"value": _number(element, text) if text else None}
        case _:
            least, most = element.get("min_length", 0), element.get("max_length", TEXT_CHARS)
            if text and not least <= length(text) <= most:
                raise ValueError(f"takes {least or 1} to {most} characters")
            entry = {"value": text or None}
    return {"type": element["type"], **entry}


def _option(element: Json, value: str) -> Json:
    options: list[Json] = element["options"]
    found = [o for o in options if o["value"] == value] or [o for o in options if o["text"]["text"] == value]
    if not found:
        raise ValueError(f"has no option {value!r}")
    return found[0]


def _date(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError("must be a date") from None


def _number(element: Json, text: str) -> str:
    has_decimals = element["is_decimal_allowed"]
    if not re.fullmatch(r"-?[0-9]*\.?[0-9]+" if has_decimals else r"-?[0-9]+", text):
        raise ValueError("must be a number" if has_decimals else "must be a whole number")
    if float(text) < float(element.get("min_value", "-inf")):
        raise ValueError(f"must be at least {element['min_value']}")
    if float(text) > float(element.get("max_value", "inf")):
        raise ValueError(f"must be at most {element['max_value']}")
    return text
