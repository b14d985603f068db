"""A call's result as text. Nothing in it is refused, since the call has been made by then."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any


def as_one_text(result: dict[str, Any]) -> dict[str, Any]:
    """Takes and returns a result as it is on the wire."""
    if result.get("resultType", "complete") != "complete":
        return result
    content, structured = result.get("content") or [], result.get("structuredContent")
    parts = [_block_text(block) for block in (content if isinstance(content, list) else [content])]
    if structured is not None and not _repeats(parts, structured):
        parts.append(json.dumps(structured, ensure_ascii=False))
    text = {"type": "text", "text": "\n".join(parts)}
    return {"resultType": "complete", "content": [text], "isError": bool(result.get("isError"))}


def _block_text(block: object) -> str:
    match block:
        case {"text": str(text)} | {"resource": {"text": str(text)}} | str(text):
            return text
        case {"type": "resource_link", "name": name, "uri": uri}:
            return f"{name}: {uri}"
        case {"type": kind} if kind != "text":
            return f"[The result's {kind} is left out: only text is passed on.]"
    return json.dumps(block, ensure_ascii=False)


def _repeats(parts: list[str], structured: object) -> bool:
    """Most servers send the same value both ways, and wrap one that is no object as `result`."""
    values = [structured]
    if isinstance(structured, dict) and list(structured) == ["result"]:
        values.append(structured["result"])
    forms: list[Sequence[object]] = [parts, [_parsed(part) for part in parts]]
    return bool(parts) and any(value in form or value == form for value in values for form in forms)


def _parsed(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
