"""Slack's mrkdwn and standard Markdown as trees, and what a person types as Slack's markup."""

import html
import re
import unicodedata
from datetime import UTC, datetime, tzinfo
from typing import Any
from urllib.parse import parse_qs, urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token

from bot.playground.slack import SlackStandIn
from bot.playground.slack.content import unescape

Node = str | list[Any]
"""Text, or `[tag, attributes, *children]`."""

_DEEPEST = 40
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_SPECIAL = r"<(?P<token>[^<>\n]+)>|:(?P<emoji>[a-z0-9_+-]+):"
_IN_MARKDOWN = re.compile(
    r"<(?P<token>[@#!][^<>\n]+)>|(?P<url>https?://[^\s<>]*[\w/])|:(?P<emoji>[a-z0-9_+-]+):", re.ASCII
)
_IN_MRKDWN = re.compile(
    rf"`(?P<code>[^`\n]+)`|{_SPECIAL}"
    r"|(?<![\w*~])(?P<mark>[*_~])(?P<marked>(?!\s)(?:<[^<>\n]+>|[^<\n]){1,500}?)(?<!\s)(?P=mark)(?!\w)"
)
_FENCE_OR_QUOTE = re.compile(r"\n?```\n?((?s:.+?))\n?```\n?|((?:^(?:>|&gt;).*\n?)+)", re.MULTILINE)
_MARKS = {"*": "strong", "_": "em", "~": "s"}
_DATE_FORMATS = {"date_num": "%Y-%m-%d", "time": "%H:%M", "time_secs": "%H:%M:%S"}

# Slack's names where they differ from Unicode's.
_EMOJI = {
    "+1": "👍", "-1": "👎", "thumbsup": "👍", "thumbsdown": "👎", "white_check_mark": "✅", "x": "❌",
    "warning": "⚠️", "hourglass_flowing_sand": "⏳", "no_entry_sign": "🚫", "double_vertical_bar": "⏸️",
    "black_square_for_stop": "⏹️", "octagonal_sign": "🛑", "question": "❓", "grey_question": "❔",
    "exclamation": "❗", "pencil2": "✏️", "wave": "👋", "tada": "🎉", "robot_face": "🤖", "mag": "🔍",
    "email": "✉️", "arrows_counterclockwise": "🔄", "repeat": "🔁", "arrow_right": "➡️", "bulb": "💡",
    "arrow_forward": "▶️", "leftwards_arrow_with_hook": "↩️", "arrow_right_hook": "↪️", "smile": "😄",
    "white_circle": "⚪", "red_circle": "🔴", "moneybag": "💰", "unlock": "🔓", "link": "🔗", "zap": "⚡",
    "hand": "✋", "gear": "⚙️", "information_source": "ℹ️", "stopwatch": "⏱️", "heart": "❤️",
}  # fmt: skip


def emoji(name: str) -> str:
    try:
        symbol = _EMOJI.get(name) or unicodedata.lookup(name.replace("_", " "))
    except KeyError:
        return f":{name}:"
    return symbol if name in _EMOJI or unicodedata.category(symbol[0]) == "So" else f":{name}:"


class Text:
    def __init__(self, slack: SlackStandIn, zone: tzinfo = UTC) -> None:
        self._slack, self._zone = slack, zone

    def date(self, seconds: float, template: str) -> str:
        moment = datetime.fromtimestamp(seconds, self._zone)
        return re.sub(
            r"\{(\w+)\}", lambda part: moment.strftime(_DATE_FORMATS.get(part[1], "%b %d")), template
        )

    def typed(self, text: str) -> str:
        """What Slack's composer makes of typing: escapes, with names and addresses as tokens."""
        tokens = {f"@{user.name}": str(user) for user in self._slack.users.values()}
        tokens |= {f"#{c.name}": str(c) for c in self._slack.channels.values() if not c.partner}
        tokens = {name.lower(): token for name, token in tokens.items()}
        names = "|".join(map(re.escape, sorted(tokens, key=len, reverse=True)))
        pattern = (
            r"(?P<url>https?://(?:(?!&[lg]t;)[^\s|`])*[\w/])"
            r"|(?P<address>\b[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)"
            rf"|(?<!\w)(?:{names})(?!\w)"
        )

        def tokenise(match: re.Match[str]) -> str:
            if match["address"]:
                return f"<mailto:{match[0]}|{match[0]}>"
            return f"<{match[0]}>" if match["url"] else tokens[match[0].lower()]

        return re.sub(pattern, tokenise, html.escape(text, quote=False), flags=re.IGNORECASE | re.ASCII)

    def as_typed(self, text: str) -> str:
        """The reverse of `typed`, for editing a message."""

        def words(token: re.Match[str]) -> str:
            target, _, label = token[1].partition("|")
            return self._name(target[0], target[1:]) if target.startswith(("@", "#")) else label or target

        return unescape(re.sub(r"<([^<>]+)>", words, text))

    def plain(self, text: str, *, with_emoji: bool = True) -> str:
        text = unescape(text)
        return re.sub(r":([a-z0-9_+-]+):", lambda name: emoji(name[1]), text) if with_emoji else text

    def mrkdwn(self, text: str) -> list[Node]:
        nodes: list[Node] = []
        position = 0
        for match in _FENCE_OR_QUOTE.finditer(text):
            nodes += self._inline(text[position : match.start()])
            if match[1]:
                nodes.append(["pre", {}, unescape(match[1])])
            else:
                quoted = re.sub(r"^(?:>|&gt;) ?", "", match[2].rstrip("\n"), flags=re.MULTILINE)
                nodes.append(["blockquote", {}, *self._inline(quoted)])
            position = match.end()
        return nodes + self._inline(text[position:])

    def markdown(self, text: str) -> list[Node]:
        root: list[Any] = []
        parents = [root]
        for block in _MARKDOWN.parse(text):
            for token in (block.children or []) if block.type == "inline" else [block]:
                if token.hidden:
                    continue
                if token.type == "text" and parents[-1][:1] == ["a"] and len(parents) > 1:
                    parents[-1].append(token.content)  # A link's label holds no other link.
                elif token.nesting == 0:
                    parents[-1] += self._leaf(token)
                elif token.nesting < 0:
                    parents.pop()
                elif len(parents) > _DEEPEST:
                    parents.append(parents[-1])
                else:
                    parents[-1].append(element := self._opening(token))
                    parents.append(element)
        return root

    def link(self, url: str, *label: Node) -> list[Any]:
        """Links into the stand-in stay in the page. Only web and mail addresses lead anywhere else."""
        if url.startswith(self._slack.url):
            parts = urlsplit(url)
            if place := re.fullmatch(r"/archives/(\w+)(?:/p(\d+)(\d{6}))?", parts.path):
                ts = f"{place[2]}.{place[3]}" if place[2] else ""
                thread = parse_qs(parts.query).get("thread_ts", [ts])[0]
                return ["a", {"href": f"#{place[1]}/{thread}/{ts}"}, *label]
        if re.match(r"https?://|mailto:", url, re.IGNORECASE):
            return [
                "a",
                {"href": url, "title": url, "target": "_blank", "rel": "noopener noreferrer"},
                *label,
            ]
        return ["span", {}, *label]

    def mention(self, sign: str, target: str) -> Node:
        tag, link = ("a", {"href": f"#{target}"}) if target in self._slack.channels else ("span", {})
        return [tag, link | {"class": "mention"}, self._name(sign, target)]

    def _name(self, sign: str, target: str) -> str:
        known = self._slack.channels.get(target) if sign == "#" else self._slack.users.get(target)
        return sign + (known.name if known else target)

    def _inline(self, text: str, pattern: re.Pattern[str] = _IN_MRKDWN) -> list[Node]:
        literal = unescape if pattern is _IN_MRKDWN else str
        nodes: list[Node] = []
        position = 0
        for match in pattern.finditer(text):
            nodes.append(literal(text[position : match.start()]))
            if match["token"]:
                nodes.append(self._token(match["token"]))
            elif match["emoji"]:
                nodes.append(emoji(match["emoji"]))
            elif pattern is _IN_MARKDOWN:
                nodes.append(self.link(match["url"], match["url"]))
            elif match["code"]:
                nodes.append(["code", {}, unescape(match["code"])])
            else:
                nodes.append([_MARKS[match["mark"]], {}, *self._inline(match["marked"])])
            position = match.end()
        return [node for node in (*nodes, literal(text[position:])) if node]

    def _token(self, token: str) -> Node:
        target, _, label = unescape(token).partition("|")
        if moment := re.fullmatch(r"!date\^(\d{1,10})\^([^^]+)(?:\^.*)?", target):
            return self.date(int(moment[1]), moment[2])
        if target.startswith(("@", "#")):
            return self.mention(target[0], target[1:])
        if re.fullmatch(r"!(here|channel|everyone|subteam\^\w+)", target):
            return self.mention("@", target[1:].removeprefix("subteam^"))
        if re.match(r"[a-z][a-z0-9+.-]*:", target, re.IGNORECASE):
            return self.link(target, label or target)
        return f"<{unescape(token)}>"

    def _opening(self, token: Token) -> list[Any]:
        if token.type == "link_open":
            return self.link(str(token.attrs["href"]))
        attributes = {"start": token.attrs["start"]} if "start" in token.attrs else {}
        if "style" in token.attrs:
            attributes["class"] = str(token.attrs["style"]).removeprefix("text-align:")
        return [token.tag, attributes]

    def _leaf(self, token: Token) -> list[Node]:
        match token.type:
            case "fence" | "code_block":
                return [["pre", {}, token.content.removesuffix("\n")]]
            case "code_inline":
                return [["code", {}, token.content]]
            case "softbreak" | "hardbreak" | "hr":
                return [[token.tag, {}]]
            case "image":
                return [self.link(str(token.attrs["src"]), token.content or "image")]
        return self._inline(token.content, _IN_MARKDOWN)
