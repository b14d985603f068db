"""What a message's text and blocks amount to: the words shown, the buttons, the people pinged."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt

Json = dict[str, Any]

_MENTION = re.compile(r"<(?:@|!subteam\^|!(?=here|channel|everyone|group))(\w+)(?:\|[^>]*)?>")
_BARE_BROADCAST = re.compile(r"(?<![\w@])@(here|channel|everyone)\b")
_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")
_OWN_BLOCKS = {"heading_open": "header", "hr": "divider", "table_open": "table"}


def nodes(value: Any) -> Iterator[Json]:
    """Every object inside `value`, in reading order."""
    if isinstance(value, dict):
        yield value
        value = value.values()
    for child in value:
        if isinstance(child, dict | list):
            yield from nodes(child)


def length(text: str) -> int:
    """Slack counts UTF-16 code units, so most emoji count as two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def expanded(blocks: list[Json]) -> list[str]:
    """The types of the blocks that Slack makes of these, once it has read their Markdown."""
    types = []
    for block in blocks:
        if block["type"] != "markdown":
            types.append(block["type"])
            continue
        tokens = [each for each in _MARKDOWN.parse(block["text"]) if each.level == 0 and each.nesting >= 0]
        for part, run in groupby(_OWN_BLOCKS.get(token.type, "") for token in tokens):
            types += run if part else ["rich_text"]
    return types


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def shown(value: Any) -> str:
    """The visible text of blocks, a line for each piece. Mentions and formatting marks are kept."""
    if isinstance(value, list):
        return "\n".join(filter(None, map(shown, value)))
    if not isinstance(value, dict):
        return ""
    match value.get("type"):
        case "mrkdwn" | "plain_text":
            return unescape(value["text"])
        case "markdown" | "raw_text":
            return str(value["text"])
        case "rich_text_section" | "rich_text_preformatted" | "rich_text_quote":
            return "".join(map(_inline, value["elements"]))
        case "plain_text_input":
            return str(value.get("initial_value", ""))
    return shown([child for key, child in value.items() if key != "confirm"])


def _inline(element: Json) -> str:
    match element["type"]:
        case "user":
            return f"<@{element['user_id']}>"
        case "channel":
            return f"<#{element['channel_id']}>"
        case "emoji":
            return f":{element['name']}:"
        case "broadcast":
            return f"@{element['range']}"
    return str(element.get("text") or element.get("url") or element.get("fallback") or "")


def buttons(blocks: list[Json]) -> Iterator[tuple[str, Json]]:
    """Each button's label, and the action that a click on it reports."""
    for block in blocks:
        for node in nodes(block):
            if node.get("type") == "button":
                faces = [node]
            elif node.get("type") == "feedback_buttons":
                faces = [node["positive_button"], node["negative_button"]]
            else:
                continue
            for face in faces:
                action = {"type": node["type"], "action_id": node["action_id"], "block_id": block["block_id"]}
                yield face["text"]["text"], action | {k: face[k] for k in ("text", "value") if k in face}


def pings(text: str, blocks: list[Json], *, link_names: bool = False) -> set[str]:
    """User and group ids, and "here", "channel" or "everyone". What Slack leaves open counts as a ping."""
    found = set(_MENTION.findall(text))
    if link_names:
        found.update(_BARE_BROADCAST.findall(text))
    for node in nodes(blocks):
        match node.get("type"):
            case "mrkdwn" | "markdown":
                found.update(_MENTION.findall(node["text"]))
                if not node.get("verbatim"):
                    found.update(_BARE_BROADCAST.findall(node["text"]))
            case "user" | "usergroup" as kind:
                found.add(node[f"{kind}_id"])
            case "broadcast":
                found.add(node["range"])
    return found


def has_link(text: str, blocks: list[Json]) -> bool:
    texts = [text, *(node["text"] for node in nodes(blocks) if node.get("type") in ("mrkdwn", "markdown"))]
    return any(re.search(r"https?://", each) for each in texts) or any(
        node.get("type") == "link" for node in nodes(blocks)
    )


def as_rich_text(text: str) -> list[Json]:
    """The blocks that Slack's composer sends beside a person's text."""
    elements: list[Json] = []
    pieces = _TOKEN.split(text)
    for words, target, label in zip(pieces[::3], [*pieces[1::3], ""], [*pieces[2::3], ""], strict=True):
        if words:
            elements.append({"type": "text", "text": unescape(words)})
        if target:
            elements.append(_element(target, label))
    section = {"type": "rich_text_section", "elements": elements}
    return [{"type": "rich_text", "block_id": "typed", "elements": [section]}] if elements else []


def _element(target: str, label: str | None) -> Json:
    if target.startswith("@"):
        return {"type": "user", "user_id": target[1:]}
    if target.startswith("#"):
        return {"type": "channel", "channel_id": target[1:]}
    if target.startswith("!subteam^"):
        return {"type": "usergroup", "usergroup_id": target.removeprefix("!subteam^")}
    if target in ("!here", "!channel", "!everyone"):
        return {"type": "broadcast", "range": target[1:]}
    return {"type": "link", "url": unescape(target)} | ({"text": unescape(label)} if label else {})
