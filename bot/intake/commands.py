"""The few messages that the bot acts on by itself, without a model."""

import re

_TRIMMINGS = r"[\s*_`,:.!，：。！]*"
_STOP = re.compile(rf"{_TRIMMINGS}(please )?(stop|cancel|停止?|取消)(,? please)?{_TRIMMINGS}", re.I)
_HELP = re.compile(rf"({_TRIMMINGS}(help|帮助)[?？]?{_TRIMMINGS})?", re.I)
_NEW_CHAT = re.compile(
    r"[\s*_`]*(new (chat|topic|conversation)|start (afresh|fresh)|新对话)[*_`]*(\Z|[\n,:.!，：。！])", re.I
)
_VIEWING = re.compile(r"\s*\[sent while viewing .*\]\Z")


def is_stop(words: str) -> bool:
    return bool(_STOP.fullmatch(words))


def asks_for_help(words: str) -> bool:
    """So does a message with no words at all."""
    return bool(_HELP.fullmatch(without_viewing(words)))


def starts_afresh(words: str) -> bool:
    return bool(_NEW_CHAT.match(words))


def only_starts_afresh(words: str) -> bool:
    return bool(_NEW_CHAT.fullmatch(without_viewing(words)))


def without_viewing(words: str) -> str:
    """Without the note of what was open beside Slack's agent view, which only the model needs."""
    return _VIEWING.sub("", words).strip()
