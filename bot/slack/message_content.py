"""Gather what a Slack message says, wherever in the message object Slack put it.

Any app can send nearly any shape, so no field is trusted to exist or to have its documented type.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from bot.slack.markup import escape, escape_but_for_mentions
from bot.slack.own_files import email_heading, kind_of
from graph.text import shorten

Json = dict[str, Any]

_MAX_DEPTH = 12
_EMAIL_PREVIEW_CHARS = 1000
_STYLE_MARKS = {"code": "`", "bold": "*", "italic": "_", "strike": "~"}
# Where the blocks that need no layout of their own keep their words, in reading order.
_WORDY_FIELDS = ("title", "subtitle", "label", "text", "body", "description", "fields", "details", "output")
_NESTING_FIELDS = ("elements", "tasks", "child_blocks", "sources", "actions", "accessory", "element")
_LABELLED = re.compile(r"<((?:!subteam\^|#)\w+)\|[^<>]+>")
_UNLABELLED = re.compile(r"<((?:!subteam\^|#)\w+)>")


def message_text(message: Json) -> str:
    """All that `message` says, once, in Slack's markup."""
    return _message(message, 0)


def files_in(message: Json) -> list[Json]:
    """The message's own files, then those of the messages it forwards."""
    holders = [message]
    for attachment in _objects(message.get("attachments")):
        holders += [attachment, *_forwarded(attachment)]
    files: dict[str, Json] = {}
    for holder in holders:
        for file in _objects(holder.get("files")):
            if _string(file.get("id")):
                files.setdefault(_string(file["id"]), file)
    return list(files.values())


def _message(message: Json, depth: int) -> str:
    if depth > _MAX_DEPTH:
        return ""
    text, blocks = _string(message.get("text")), _objects(message.get("blocks"))
    said = _with_labels(_lines(_block(each, depth) for each in blocks), text)
    # What a person types arrives twice over, and the blocks keep its layout better.
    typed = message.get("client_msg_id") and all(each.get("type") == "rich_text" for each in blocks)
    said = said if typed and said else _once(text, said)
    attachments = (_attachment(each, depth + 1) for each in _objects(message.get("attachments")))
    emails = (_email(file) for file in _objects(message.get("files")) if kind_of(file) == "email")
    return _lines([said, *(each for each in attachments if each != said), *emails])


def _email(file: Json) -> str:
    """What Slack shows of it in the channel. The whole email becomes a file of the thread."""
    start = shorten(_string(file.get("preview_plain_text") or file.get("plain_text")), _EMAIL_PREVIEW_CHARS)
    return _lines(["An email:", _quoted(escape(_lines([email_heading(file), start])))])


def _with_labels(from_blocks: str, text: str) -> str:
    """Blocks give a group or a channel by its id alone. The name is in the text."""
    labelled = {found[1]: found[0] for found in _LABELLED.finditer(text)}
    return _UNLABELLED.sub(lambda found: labelled.get(found[1], found[0]), from_blocks)


def _once(text: str, from_blocks: str) -> str:
    """`text` is usually a copy of the blocks or a short stand-in for them, but may say something else."""
    if _gist(text) in _gist(from_blocks):
        return from_blocks or text
    if _gist(from_blocks) in _gist(text):
        return text
    return _lines([text, from_blocks])


def _gist(text: str) -> str:
    """The letters and digits, without the labels, list numbers and emoji that two renderings differ in."""
    text = re.sub(r"<([^<>|]*)\|[^<>]*>", r"\1", text)
    text = re.sub(r"(?m)^[ \t]*\w{1,4}\. |&(?:amp|lt|gt);|:[a-z0-9_+-]+:", "", text)
    return re.sub(r"[\W_]", "", text)


def _attachment(attachment: Json, depth: int) -> str:
    title, address = _string(attachment.get("title")), _string(attachment.get("title_link"))
    forwarded = _lines(_message(each, depth) for each in _forwarded(attachment))
    blocks = _lines(_block(each, depth) for each in _objects(attachment.get("blocks")))
    fields = (
        ": ".join(filter(None, [_string(field.get("title")), _string(field.get("value"))]))
        for field in _objects(attachment.get("fields"))
    )
    body = _lines(
        [
            _string(attachment.get("pretext")),
            f"<{address}|{title}>" if title and address else title,
            _once(_string(attachment.get("text")), forwarded or blocks),
            *fields,
            _block(attachment.get("actions"), depth),
        ]
    ) or _string(attachment.get("fallback"))
    author = _string(attachment.get("author_name"))
    if forwarded or attachment.get("is_share") or attachment.get("is_msg_unfurl"):
        author_id = _string(attachment.get("author_id"))
        author = escape(author) or (f"<@{author_id}>" if author_id else "someone")
        return _lines([f"Forwarded from {author}:", _quoted(body)])
    return _lines([author, body, _string(attachment.get("footer"))])


def _forwarded(attachment: Json) -> list[Json]:
    return _objects([each.get("message") for each in _objects(attachment.get("message_blocks"))])


def _block(block: Any, depth: int) -> str:
    """The words in a block, an element, a text object or a list of them."""
    if depth > _MAX_DEPTH:
        return ""
    if isinstance(block, list):
        return _lines(_block(each, depth + 1) for each in block)
    if not isinstance(block, dict):
        return escape(_string(block))
    match block.get("type"):
        case "mrkdwn":
            return _string(block.get("text"))
        case "markdown":
            return escape_but_for_mentions(_string(block.get("text")))
        case "plain_text":
            # Its entities are already Slack's, but its brackets are never mentions.
            return _string(block.get("text")).replace("<", "&lt;").replace(">", "&gt;")
        case "rich_text_section":
            return _spans(block).removesuffix("\n")
        case "rich_text_quote":
            return _quoted(_spans(block))
        case "rich_text_preformatted":
            return f"```\n{_spans(block)}\n```"
        case "rich_text_list":
            return _list(block, depth)
        case "table" | "data_table":
            return _lines([_block(block.get("caption"), depth + 1), _table(block, depth)])
        case "raw_number":
            return escape(_string(block.get("text")) or _string(block.get("value")))
        case "image":
            description = escape(_string(block.get("alt_text")))
            return _lines([_block(block.get("title"), depth + 1), description and f"[image: {description}]"])
        case "data_visualization":
            return _lines([_block(block.get("title"), depth + 1), *_points(block.get("chart"))])
        case "task_card" if status := escape(_string(block.get("status"))):
            return f"[{status}] {_block(block | {'status': None}, depth + 1)}"
        case "checkboxes" | "radio_buttons":
            return _choices(block, depth)
        case "static_select":
            return _block(block.get("initial_option"), depth + 1)
        case "button" | "url" if address := _string(block.get("url")):
            return f"<{escape(address)}|{_block(block.get('text'), depth + 1)}>"
        case "button" | "context_actions":
            return ""
    fields = (*_WORDY_FIELDS, *_NESTING_FIELDS)
    return _lines(_block(block[field], depth + 1) for field in fields if field in block)


def _list(block: Json, depth: int) -> str:
    indent = "    " * min(_count(block.get("indent")), _MAX_DEPTH)
    items = enumerate(_objects(block.get("elements")), start=_count(block.get("offset")) + 1)
    ordered = block.get("style") == "ordered"
    return _lines(
        f"{indent}{f'{number}.' if ordered else '•'} {_block(item, depth + 1)}" for number, item in items
    )


def _choices(block: Json, depth: int) -> str:
    chosen = [*_objects(block.get("initial_options")), block.get("initial_option")]
    return _lines(
        f"[{'x' if option in chosen else ' '}] {_block(option, depth + 1)}"
        for option in _objects(block.get("options"))
    )


def _points(chart: Any) -> Iterator[str]:
    for drawn in _objects([chart]):
        for series in [{"data": drawn.get("segments")}, *_objects(drawn.get("series"))]:
            for point in _objects(series.get("data")):
                label = f"{_string(series.get('name'))} {_string(point.get('label'))}".strip()
                yield escape(f"{label}: {_string(point.get('value'))}")


def _table(block: Json, depth: int) -> str:
    rows = block.get("rows")
    cells = [
        [_block(cell, depth + 1).replace("\n", " ") for cell in row]
        for row in (rows if isinstance(rows, list) else [])
        if isinstance(row, list)
    ]
    if cells:
        cells.insert(1, ["---"] * len(cells[0]))
    return _lines(f"| {' | '.join(map(_as_cell, row))} |" for row in cells)


def _as_cell(text: str) -> str:
    """A bar would begin another column, unless it is part of a link."""
    return re.sub(r"(<[^<>]*>)|\|", lambda found: found[1] or "\\|", text)


def _spans(block: Json) -> str:
    return "".join(_styled(_span(span), span.get("style")) for span in _objects(block.get("elements")))


def _span(span: Json) -> str:
    def field(name: str) -> str:
        return escape(_string(span.get(name)))

    match span.get("type"):
        case "user":
            return f"<@{field('user_id')}>"
        case "channel":
            return f"<#{field('channel_id')}>"
        case "usergroup":
            return f"<!subteam^{field('usergroup_id')}>"
        case "broadcast":
            return f"<!{field('range')}>"
        case "emoji":
            return f":{field('name')}:"
        case "date":
            return f"<!date^{field('timestamp')}^{field('format')}|{field('fallback')}>"
    if address := field("url").replace("|", "%7C"):
        return f"<{address}|{field('text')}>" if field("text") else f"<{address}>"
    return field("text") or field("value") or field("label") or field("file_id")


def _styled(text: str, style: Any) -> str:
    words = text.strip()
    if not words or not isinstance(style, dict):
        return text
    marks = "".join(mark for name, mark in _STYLE_MARKS.items() if style.get(name))
    return text.replace(words, marks[::-1] + words + marks, 1)


def _quoted(text: str) -> str:
    return _lines(f"&gt; {line}" for line in text.splitlines())


def _lines(texts: Iterable[str]) -> str:
    return "\n".join(text for text in texts if text)


def _objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _string(value: Any) -> str:
    return str(value) if isinstance(value, str | int | float) else ""


def _count(value: Any) -> int:
    return value if isinstance(value, int) and value > 0 else 0
