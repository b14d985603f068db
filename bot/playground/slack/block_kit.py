"""Block Kit validation: the blocks, fields and limits that each surface accepts."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from bot.playground.slack.content import Json, expanded, length, nodes, shown
from bot.playground.slack.records import Refusal

MESSAGE_PAYLOAD = 13_200  # Characters. Observed, not documented.
MESSAGE_BLOCKS = 50
MARKDOWN_TOTAL = 12_000
TABLE_TOTAL = 10_000
VIEW_BYTES = 250_000

Check = Callable[[Any, str], None]
"""Takes a value and its JSON pointer."""


class _Invalid(Exception):
    def __init__(self, problem: str, at: str) -> None:
        super().__init__(f"{problem} [json-pointer:{at}]")


def _string(most: int = 1_000_000, least: int = 1) -> Check:
    def check(value: Any, at: str) -> None:
        if not isinstance(value, str) or not least <= length(value) <= most:
            raise _Invalid(f"must be a string of {least} to {most} characters", at)

    return check


def _integer(least: int, most: int) -> Check:
    def check(value: Any, at: str) -> None:
        if type(value) is not int or not least <= value <= most:
            raise _Invalid(f"must be an integer from {least} to {most}", at)

    return check


def _one_of(*allowed: object) -> Check:
    def check(value: Any, at: str) -> None:
        if value not in allowed:
            raise _Invalid(f"must be one of {allowed}", at)

    return check


def _many(each: Check, most: int = 10_000, least: int = 1) -> Check:
    def check(value: Any, at: str) -> None:
        if not isinstance(value, list) or not least <= len(value) <= most:
            raise _Invalid(f"must be a list of {least} to {most} items", at)
        for index, item in enumerate(value):
            each(item, f"{at}/{index}")

    return check


def _shape(required: dict[str, Check], **optional: Check) -> Check:
    known = required | optional

    def check(value: Any, at: str) -> None:
        if not isinstance(value, dict):
            raise _Invalid("must be an object", at)
        if missing := required.keys() - value.keys():
            raise _Invalid(f"missing required field: {min(missing)}", at)
        for key, item in value.items():
            if key in known:
                known[key](item, f"{at}/{key}")
            elif key != "type":
                raise _Invalid(f"invalid additional property: {key}", at)

    return check


def _by_type(**kinds: Check) -> Check:
    def check(value: Any, at: str) -> None:
        kind = value.get("type") if isinstance(value, dict) else None
        if not isinstance(kind, str) or kind not in kinds:
            raise _Invalid(f"unsupported type: {kind}", at)
        kinds[kind](value, at)

    return check


_FLAG = _one_of(True, False)
_ID = _string(255)


def _plain(most: int) -> Check:
    return _by_type(plain_text=_shape({"text": _string(most)}, emoji=_FLAG))


def _text(most: int) -> Check:
    return _by_type(plain_text=_plain(most), mrkdwn=_shape({"text": _string(most)}, verbatim=_FLAG))


_BUTTON = _shape(
    {"text": _plain(75)},
    action_id=_ID,
    value=_string(2000),
    url=_string(3000),
    style=_one_of("primary", "danger"),
    accessibility_label=_string(75),
)
_OPTION = _shape({"text": _plain(75), "value": _string(150)}, description=_plain(75))
_FIELD = {"action_id": _ID, "focus_on_load": _FLAG}
_SELECT = _shape({"options": _many(_OPTION, 100)}, initial_option=_OPTION, placeholder=_plain(150), **_FIELD)
_TEXT_INPUT = _shape(
    {},
    initial_value=_string(3000, least=0),
    multiline=_FLAG,
    min_length=_integer(0, 3000),
    max_length=_integer(1, 3000),
    placeholder=_plain(150),
    **_FIELD,
)
_CHOICE = _shape({"text": _text(75), "value": _string(150)}, description=_text(75))
_INPUT = _by_type(
    plain_text_input=_TEXT_INPUT,
    static_select=_SELECT,
    multi_static_select=_shape(
        {"options": _many(_OPTION, 100)}, initial_options=_many(_OPTION), placeholder=_plain(150), **_FIELD
    ),
    radio_buttons=_shape({"options": _many(_CHOICE, 10)}, initial_option=_CHOICE, **_FIELD),
    checkboxes=_shape({"options": _many(_CHOICE, 10)}, initial_options=_many(_CHOICE), **_FIELD),
    datepicker=_shape({}, initial_date=_string(10, least=10), placeholder=_plain(150), **_FIELD),
    number_input=_shape(
        {"is_decimal_allowed": _FLAG},
        initial_value=_string(),
        min_value=_string(),
        max_value=_string(),
        placeholder=_plain(150),
        **_FIELD,
    ),
)
_THUMB = _shape({"text": _plain(75), "value": _string(2000)}, accessibility_label=_string(75))
_FEEDBACK = _shape({"positive_button": _THUMB, "negative_button": _THUMB}, action_id=_ID)

_STYLE = _shape({}, bold=_FLAG, italic=_FLAG, strike=_FLAG, code=_FLAG)
_INLINE = _many(
    _by_type(
        text=_shape({"text": _string()}, style=_STYLE),
        link=_shape({"url": _string(3000)}, text=_string(), unsafe=_FLAG, style=_STYLE),
        user=_shape({"user_id": _ID}, style=_STYLE),
        usergroup=_shape({"usergroup_id": _ID}, style=_STYLE),
        channel=_shape({"channel_id": _ID}, style=_STYLE),
        broadcast=_shape({"range": _one_of("here", "channel", "everyone")}),
        emoji=_shape({"name": _ID}, unicode=_ID),
        date=_shape(
            {"timestamp": _integer(0, 2**40), "format": _string()}, fallback=_string(), url=_string()
        ),
    )
)
_PARAGRAPH = _shape({"elements": _INLINE})
_BORDERED = _shape({"elements": _INLINE}, border=_integer(0, 1))
_LIST = _shape(
    {"style": _one_of("bullet", "ordered"), "elements": _many(_by_type(rich_text_section=_PARAGRAPH))},
    indent=_integer(0, 8),
    offset=_integer(0, 1_000_000),
    border=_integer(0, 1),
)
_RICH_PART = _by_type(
    rich_text_section=_PARAGRAPH,
    rich_text_preformatted=_BORDERED,
    rich_text_quote=_BORDERED,
    rich_text_list=_LIST,
)
_RICH_TEXT = _shape({"elements": _many(_RICH_PART)}, block_id=_ID)
_CELL = _by_type(raw_text=_shape({"text": _string()}), rich_text=_RICH_TEXT)
_COLUMN = _shape({}, align=_one_of("left", "center", "right"), is_wrapped=_FLAG)
_CONTROL = _by_type(button=_BUTTON, static_select=_SELECT)

_EVERYWHERE = {
    "section": _shape(
        {}, text=_text(3000), fields=_many(_text(2000), 10), accessory=_CONTROL, expand=_FLAG, block_id=_ID
    ),
    "context": _shape({"elements": _many(_text(3000), 10)}, block_id=_ID),
    "header": _shape({"text": _plain(150)}, block_id=_ID),
    "divider": _shape({}, block_id=_ID),
    "actions": _shape({"elements": _many(_CONTROL, 25)}, block_id=_ID),
    "rich_text": _RICH_TEXT,
    "input": _shape(
        {"label": _plain(2000), "element": _INPUT},
        hint=_plain(2000),
        optional=_FLAG,
        dispatch_action=_FLAG,
        block_id=_ID,
    ),
}
_MESSAGE_ONLY = {
    "markdown": _shape({"text": _string()}, block_id=_ID),
    "table": _shape({"rows": _many(_many(_CELL, 20), 100)}, column_settings=_many(_COLUMN, 20), block_id=_ID),
    "context_actions": _shape({"elements": _many(_by_type(feedback_buttons=_FEEDBACK), 5)}, block_id=_ID),
}
_MESSAGE = _many(_by_type(**_EVERYWHERE, **_MESSAGE_ONLY), MESSAGE_BLOCKS, least=0)
_VIEW_BLOCKS = _many(_by_type(**_EVERYWHERE), 100, least=0)
_VIEW_FIELDS = {"private_metadata": _string(3000, least=0), "callback_id": _ID, "external_id": _ID}
_VIEWS = {
    "home": _shape({"blocks": _VIEW_BLOCKS}, **_VIEW_FIELDS),
    "modal": _shape(
        {"title": _plain(24), "blocks": _VIEW_BLOCKS},
        submit=_plain(24),
        close=_plain(24),
        clear_on_close=_FLAG,
        notify_on_close=_FLAG,
        **_VIEW_FIELDS,
    ),
}
_INTERACTIVE = {"button", "static_select", "multi_static_select", "radio_buttons", "checkboxes"}
_INTERACTIVE |= {"plain_text_input", "number_input", "datepicker", "feedback_buttons"}


def accept_message_blocks(blocks: Any) -> list[Json]:
    """The blocks as Slack would store them, or a `Refusal`."""
    if not isinstance(blocks, list):
        raise Refusal("invalid_blocks_format")
    try:
        _MESSAGE(blocks, "/blocks")
        _check_relations(blocks, "/blocks")
        if sum(length(block["text"]) for block in blocks if block["type"] == "markdown") > MARKDOWN_TOTAL:
            raise Refusal("msg_blocks_too_long", f"markdown blocks exceed {MARKDOWN_TOTAL} characters")
        types = expanded(blocks)
        if len(types) > MESSAGE_BLOCKS:
            raise _Invalid(f"no more than {MESSAGE_BLOCKS} items allowed, once expanded", "/blocks")
        if types.count("table") > 1:
            raise _Invalid("only_one_table_allowed", "/blocks")
        rows = [row for block in blocks if block["type"] == "table" for row in block["rows"]]
        if sum(length(shown(cell)) for row in rows for cell in row) > TABLE_TOTAL:
            raise _Invalid(f"tables exceed {TABLE_TOTAL} characters", "/blocks")
    except _Invalid as problem:
        raise Refusal("invalid_blocks", str(problem)) from None
    if length(_compact(blocks)) > MESSAGE_PAYLOAD:
        raise Refusal("msg_blocks_too_long", f"blocks exceed {MESSAGE_PAYLOAD} characters of JSON")
    return with_ids(blocks)


def accept_view(view: Any, surface: str) -> Json:
    """The modal or Home view as Slack would store it, or a `Refusal`."""
    try:
        _by_type(**{surface: _VIEWS[surface]})(view, "/view")
        _check_relations(view["blocks"], "/view/blocks")
        if surface == "modal" and "submit" not in view and any(b["type"] == "input" for b in view["blocks"]):
            raise _Invalid("a modal with inputs must define `submit`", "/view")
    except _Invalid as problem:
        raise Refusal("invalid_arguments", str(problem)) from None
    if len(_compact(view).encode(errors="replace")) > VIEW_BYTES:
        raise Refusal("view_too_large")
    return {**view, "blocks": with_ids(view["blocks"])}


def with_ids(blocks: list[Json]) -> list[Json]:
    """Slack names the blocks and controls that came without an id, and drops a Markdown block's."""
    named = []
    for index, original in enumerate(blocks):
        block = {"block_id": f"auto{index}", **original}
        if block["type"] == "markdown":
            del block["block_id"]
        for position, control in enumerate(_controls(block)):
            control.setdefault("action_id", f"auto{index}.{position}")
        named.append(block)
    return named


def _check_relations(blocks: list[Json], at: str) -> None:
    _check_unique("block_id", blocks, at)
    for index, block in enumerate(blocks):
        here = f"{at}/{index}"
        if block["type"] == "section" and not block.keys() & {"text", "fields"}:
            raise _Invalid("a section needs text or fields", here)
        controls = _controls(block)
        _check_unique("action_id", controls, here)
        for control in controls:
            if "initial_option" in control and control["initial_option"] not in control["options"]:
                raise _Invalid("initial_option must be one of the options", here)
            if any(option not in control["options"] for option in control.get("initial_options", ())):
                raise _Invalid("initial_options must be among the options", here)
            if length(control.get("initial_value", "")) > control.get("max_length", 3000):
                raise _Invalid("initial_value is longer than max_length", here)


def _check_unique(key: str, items: list[Json], at: str) -> None:
    for value, count in Counter(item[key] for item in items if key in item).items():
        if count > 1:
            raise _Invalid(f'`{key}` "{value}" already exists', at)


def _controls(block: Json) -> list[Json]:
    return [node for node in nodes(block) if node.get("type") in _INTERACTIVE]


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
