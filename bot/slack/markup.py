"""Read Slack's markup: who a text mentions, and how it should look to a model."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime

_USER = re.compile(r"<@([A-Z0-9_]+)(?:\|[^<>]*)?>")
_CHANNEL = re.compile(r"<#([A-Z0-9_]+)(?:\|[^<>]*)?>")
_GROUP = re.compile(r"<!subteam\^(\w+)>")
_EVERYONE = re.compile(r"<!(?:here|channel|everyone|group)(?:\|[^<>]*)?>")
_GREETING = r"hi|hey|hello|thanks|thank you|thx|cc|fyi|ping|ok|okay|sorry"
_OPENS_WITH_A_NAME = re.compile(rf"[\s*_/]*(({_GREETING})[\s,:!*_]*)?<(@|!subteam\^)", re.IGNORECASE)
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}
_ENTITY = re.compile("|".join(_ENTITIES))
_MARKUP = re.compile(rf"<(?P<target>[^<>|\s]+|!date\^[^<>|]+)(?:\|(?P<label>[^<>]*))?>|{_ENTITY.pattern}")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?://)?", re.IGNORECASE)


def escape(text: str) -> str:
    """Plain text as Slack's markup: no link, mention or broadcast survives."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def escape_but_for_mentions(text: str) -> str:
    """As `escape`, but a mention of a person or a channel stays one."""
    return re.sub(r"&lt;([@#][A-Z0-9]+)&gt;", r"<\1>", escape(text))


def mentioned_users(text: str) -> list[str]:
    return list(dict.fromkeys(_USER.findall(text)))


def mentioned_channels(text: str) -> list[str]:
    return list(dict.fromkeys(_CHANNEL.findall(text)))


def unnamed_groups(text: str) -> list[str]:
    return list(dict.fromkeys(_GROUP.findall(text)))


def addresses_someone(text: str) -> bool:
    """A name further in may be whom the message is about, as in "email it to @Carl"."""
    return bool(_OPENS_WITH_A_NAME.match(text) or _EVERYONE.search(text))


def readable(text: str, names: Mapping[str, str]) -> str:
    """Turn Slack's markup into Markdown. `names` maps the ids of users, channels and groups to names."""

    def spelled_out(match: re.Match[str]) -> str:
        if match["target"] is None:
            return _ENTITIES[match[0]]
        target, label = _decoded(match["target"]), _decoded(match["label"] or "")
        if target[0] in "@#":
            return target[0] + (names.get(target[1:]) or label.lstrip("@#") or target[1:])
        if target[0] == "!":
            return _command(target[1:], label, names)
        return _link(target, label) or _decoded(match[0])

    # One pass, so that what a person typed as "&lt;" or "<@U1>" is not read a second time.
    return _MARKUP.sub(spelled_out, text)


def _decoded(text: str) -> str:
    return _ENTITY.sub(lambda match: _ENTITIES[match[0]], text)


def _command(command: str, label: str, names: Mapping[str, str]) -> str:
    kind, _, argument = command.partition("^")
    if kind == "subteam":
        return "@" + (names.get(argument) or label.lstrip("@") or argument)
    if kind == "date":
        return _date(argument.partition("^")[0]) or label
    if kind in ("here", "channel", "everyone", "group"):
        return "@" + kind
    return label or f"<!{command}>"


def _date(seconds: str) -> str | None:
    """The exact moment: the label is only a fallback, often "today", in a time zone nobody stated."""
    try:
        return datetime.fromtimestamp(int(seconds), UTC).strftime("%Y-%m-%d %H:%M UTC")
    except (ValueError, OverflowError, OSError):
        return None


def _link(address: str, label: str) -> str | None:
    scheme = _SCHEME.match(address)
    if not scheme:
        return None
    bare = address[scheme.end() :]
    # Slack links whatever looks like an address, such as "report.py"; the label is what was typed.
    if label in (address, bare):
        return label
    if not label:
        return bare if scheme[0] in ("mailto:", "tel:") else address
    return f"[{label}]({address})"
