"""Quote other people's words for a model, so that they cannot pass for the frame around them."""

import json
import re
from typing import TypedDict

from graph.text import storable
from graph.text.secrets import hide_secrets

_TAG = r"(?:said|memory|material|request|task|result)"
_BLANK = r"[\s\u200b-\u200f\u2060\ufeff]*"
# Wherever they stand: our closing tags, our opening tags with attributes, and the control tokens of local
# models' chat templates.
_FRAME = re.compile(rf"""<(?=\s*/\s*{_TAG}(?![\w-])|{_TAG}\s+\w+\s*=\s*\\?["']|\|\w+\|>)""", re.I)
# A bare opening tag is ours only on a line of its own. Elsewhere it is code, as in `#include <memory>`.
_BARE_TAG = re.compile(rf"<{_TAG}\s*>", re.I)
_BARE_LINE = re.compile(_BLANK + _BARE_TAG.pattern + _BLANK, re.I)


class Quote(TypedDict):
    """A plain dictionary, because it is stored in checkpoints."""

    tag: str
    text: str
    about: dict[str, str]


def quote(tag: str, text: str, **about: str) -> Quote:
    return {"tag": tag, "text": clean(text), "about": {key: clean(value) for key, value in about.items()}}


def material(kind: str, text: str, **about: str) -> Quote:
    return quote("material", text, kind=kind, **about)


def render(quoted: Quote) -> str:
    about = "".join(
        f" {key}={json.dumps(value, ensure_ascii=False)}" for key, value in quoted["about"].items()
    )
    return f"<{quoted['tag']}{defuse(about)}>\n{defuse(quoted['text'])}\n</{quoted['tag']}>"


def defuse(text: str) -> str:
    """Escape what could pass for our framing, and nothing else."""
    text = _FRAME.sub("&lt;", text)
    if not _BARE_TAG.search(text):
        return text
    lines = text.splitlines(keepends=True)
    return "".join(line.replace("<", "&lt;") if _BARE_LINE.fullmatch(line) else line for line in lines)


def clean(text: str) -> str:
    return hide_secrets(storable(text))


def estimate_tokens(text: str) -> int:
    """Four Latin characters, or one Chinese one, to a token. A tokenizer would suit only one model."""
    size = len(text.encode(errors="replace"))
    return (size + (size - len(text)) // 2) // 4 + 1


def abridge(text: str, tokens: int) -> str:
    """Keep the start and the end, where the subject and the conclusion usually are."""
    if (size := estimate_tokens(text)) <= tokens:
        return text
    keep = len(text) * tokens // size
    head, tail = text[: keep - keep // 3], text[len(text) - keep // 3 :]
    # Whole lines where they are short, since half a table's row can be misread.
    if (end := head.rfind("\n")) > len(head) // 2:
        head = head[:end]
    if 0 <= (start := tail.find("\n")) < len(tail) * 3 // 4:
        tail = tail[start + 1 :]
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters left out …]\n{tail}"
