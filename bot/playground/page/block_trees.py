"""Block Kit as trees. To draw a new kind of block, add a case to `Blocks.draw`."""

import json
from collections.abc import Mapping

from bot.playground.page.input_trees import field, select
from bot.playground.page.text import Node, Text, emoji
from bot.playground.slack import Json

_STYLES = {"code": "code", "bold": "strong", "italic": "em", "strike": "s"}


class Blocks:
    def __init__(self, text: Text) -> None:
        self._text = text

    def draw_all(self, blocks: list[Json], errors: Mapping[str, str] | None = None) -> list[Node]:
        return [
            field(block, (errors or {}).get(block["block_id"]), self._words)
            if block["type"] == "input"
            else self.draw(block, block.get("block_id", ""))
            for block in blocks
        ]

    def draw(self, item: Json, block_id: str = "") -> Node:
        """A block, or an element of the block that `block_id` names."""

        def inside(key: str = "elements") -> list[Node]:
            value = item.get(key, [])
            return [self.draw(child, block_id) for child in (value if isinstance(value, list) else [value])]

        match item["type"]:
            case "section":
                fields = [["div", {"class": "fields"}, *inside("fields")]] if "fields" in item else []
                return [
                    "div",
                    {"class": "section"},
                    ["div", {}, *inside("text"), *fields],
                    *inside("accessory"),
                ]
            case "context" | "actions" | "context_actions" | "rich_text" as kind:
                return ["div", {"class": kind}, *inside()]
            case "header":
                return ["h3", {}, *inside("text")]
            case "divider":
                return ["hr", {}]
            case "markdown":
                return ["div", {"class": "markdown"}, *self._text.markdown(item["text"])]
            case "table":
                return self._table(item)
            case "mrkdwn" | "plain_text":
                return ["div", {"class": "words"}, *self._words(item)]
            case "rich_text_section":
                return ["div", {"class": "words"}, *inside()]
            case "rich_text_preformatted":
                return ["pre", {}, *inside()]
            case "rich_text_quote":
                return ["blockquote", {"class": "words"}, *inside()]
            case "rich_text_list":
                attributes = {"class": f"indent-{item.get('indent', 0)}", "start": item.get("offset", 0) + 1}
                tag = "ol" if item["style"] == "ordered" else "ul"
                return [tag, attributes, *(["li", {}, entry] for entry in inside())]
            case "button":
                return self._button(item, item, block_id, self._label(item["text"]))
            case "feedback_buttons":
                thumbs = zip((item["positive_button"], item["negative_button"]), "👍👎", strict=True)
                return ["div", {"class": "thumbs"}, *(self._button(item, f, block_id, s) for f, s in thumbs)]
            case "static_select":
                return select(item, {"data-action": json.dumps(_action(item, block_id))}, self._words)
        return self._styled(item)

    def _styled(self, element: Json) -> Node:
        node: Node
        match element["type"]:
            case "text" | "raw_text":
                node = element["text"]
            case "link":
                node = self._text.link(element["url"], element.get("text") or element["url"])
            case "user" | "usergroup" | "channel" as kind:
                node = self._text.mention("#" if kind == "channel" else "@", element[f"{kind}_id"])
            case "broadcast":
                node = self._text.mention("@", element["range"])
            case "emoji":
                node = emoji(element["name"])
            case "date":
                node = self._text.date(element["timestamp"], element["format"])
            case kind:
                source = json.dumps(element, indent=2, ensure_ascii=False)
                summary = f"The playground cannot draw “{kind}” yet"
                return ["details", {"class": "unknown"}, ["summary", {}, summary], ["pre", {}, source]]
        for style, tag in _STYLES.items():
            if element.get("style", {}).get(style):
                node = [tag, {}, node]
        return node

    def _words(self, text: Json) -> list[Node]:
        return self._text.mrkdwn(text["text"]) if text["type"] == "mrkdwn" else [self._label(text)]

    def _label(self, text: Json) -> str:
        return self._text.plain(text["text"], with_emoji=text.get("emoji", True))

    def _button(self, element: Json, face: Json, block_id: str, caption: str) -> Node:
        action = _action(element, block_id) | {key: face[key] for key in ("text", "value") if key in face}
        attributes = {
            "class": f"button {face.get('style', '')}",
            "aria-label": face.get("accessibility_label") or self._label(face["text"]),
            "data-action": json.dumps(action),
        }
        if "url" in face:  # Slack opens the address, and reports the click as well.
            tag, link, _ = self._text.link(face["url"], caption)
            return [tag, link | attributes, caption]
        # The key keeps the focus from passing to a different button that takes this one's place.
        return ["button", attributes | {"type": "button", "key": attributes["data-action"]}, caption]

    def _table(self, block: Json) -> Node:
        alignments = dict(enumerate(column.get("align") for column in block.get("column_settings", [])))

        def row(cells: list[Json], tag: str) -> Node:
            return [
                "tr",
                {},
                *([tag, {"class": alignments.get(i)}, self.draw(c)] for i, c in enumerate(cells)),
            ]

        head, *body = block["rows"]
        return ["table", {}, ["thead", {}, row(head, "th")], ["tbody", {}, *(row(r, "td") for r in body)]]


def _action(element: Json, block_id: str) -> Json:
    return {"type": element["type"], "action_id": element.get("action_id"), "block_id": block_id}
