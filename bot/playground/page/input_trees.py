"""A form's fields as trees. The stand-in checks what is entered, so the browser is given no rules."""

from collections.abc import Callable

from bot.playground.page.text import Node
from bot.playground.slack import Json
from bot.playground.slack.forms import TEXT_CHARS
from bot.playground.slack.records import prefilled

Words = Callable[[Json], list[Node]]
"""Draws one of Block Kit's text objects."""

_CHOICES = {"radio_buttons": "radio", "checkboxes": "checkbox", "multi_static_select": "checkbox"}


def field(block: Json, error: str | None, words: Words) -> Node:
    element = block["element"]
    attributes = {"name": block["block_id"], "aria-invalid": error and "true"}
    caption: list[Node] = [
        *words(block["label"]),
        ["small", {}, " (optional)" if block.get("optional") else ""],
    ]
    labelled: Node
    if element["type"] in _CHOICES:
        labelled = ["fieldset", {}, ["legend", {}, *caption], *_choices(element, attributes, words)]
    else:
        labelled = ["label", {}, ["span", {}, *caption], _control(element, attributes, words)]
    notes: list[Node] = [["small", {}, *words(block["hint"])]] if "hint" in block else []
    notes += [["p", {"class": "error", "role": "alert"}, error]] if error else []
    return ["div", {"key": block["block_id"], "class": "input"}, labelled, *notes]


def select(element: Json, attributes: Json, words: Words) -> Node:
    placeholder = words(element["placeholder"]) if "placeholder" in element else ["Choose…"]
    options = (
        ["option", {"value": o["value"], "selected": o["value"] == prefilled(element)}, *words(o["text"])]
        for o in element["options"]
    )
    return ["select", attributes, ["option", {"value": ""}, *placeholder], *options]


def _choices(element: Json, attributes: Json, words: Words) -> list[Node]:
    chosen = element.get("initial_options") or [element.get("initial_option")]
    attributes = attributes | {"type": _CHOICES[element["type"]]}
    return [
        [
            "label",
            {"class": "choice"},
            ["input", attributes | {"value": option["value"], "checked": option in chosen}],
            ["span", {}, *words(option["text"])],
            ["small", {}, *(words(option["description"]) if "description" in option else [])],
        ]
        for option in element["options"]
    ]


def _control(element: Json, attributes: Json, words: Words) -> Node:
    if element["type"] == "static_select":
        return select(element, attributes, words)
    value = prefilled(element) or ""
    attributes = attributes | {"placeholder": element.get("placeholder", {}).get("text")}
    match element["type"]:
        case "datepicker":
            attributes["type"] = "date"
        case "number_input":
            attributes["inputmode"] = "decimal"
        case _:  # Not `maxlength`, which cuts pasted text without a word.
            attributes["data-most"] = element.get("max_length", TEXT_CHARS)
    if element.get("multiline"):
        return ["textarea", attributes | {"rows": 7}, value]
    return ["input", attributes | {"value": value}]
