"""Read the arguments of a Web API call, and refuse those that Slack would."""

import json
from bisect import bisect_left, bisect_right
from decimal import Decimal, InvalidOperation
from typing import Any

from bot.playground.slack.block_kit import MARKDOWN_TOTAL, accept_message_blocks
from bot.playground.slack.content import length
from bot.playground.slack.records import Json, Message, Refusal


def message_content(given: Json) -> tuple[str, list[Json]]:
    text, blocks = given.get("text") or "", structure(given, "blocks", "invalid_blocks_format") or []
    if markdown := given.get("markdown_text"):
        if text or blocks:
            raise Refusal("markdown_text_conflict")
        if length(markdown) > MARKDOWN_TOTAL:
            raise Refusal("msg_too_long")
        blocks = [{"type": "markdown", "text": markdown}]
    if not text and not blocks:
        raise Refusal("no_text")
    return text, accept_message_blocks(blocks)


def within_bounds(messages: list[Message], given: Json) -> list[Message]:
    after, before = (bisect_left, bisect_right) if flag(given, "inclusive") else (bisect_right, bisect_left)
    start = after(messages, _moment(given, "oldest", 0), key=lambda message: Decimal(message.ts))
    end = before(messages, _moment(given, "latest", 10**12), key=lambda message: Decimal(message.ts))
    return messages[start:end]


def metadata_in(given: Json) -> Json | None:
    match structure(given, "metadata", "invalid_metadata_format"):
        case None:
            return None
        case {"event_type": str(kind), "event_payload": dict(payload)}:
            return {"event_type": kind, "event_payload": payload}
    raise Refusal("invalid_metadata_format")


def structure(given: Json, key: str, error: str = "invalid_arguments") -> Any:
    """Forms and query strings carry lists and objects as JSON text."""
    value = given.get(key)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise Refusal(error) from None


def flag(given: Json, key: str, default: bool = False) -> bool:
    return given.get(key, default) in (True, "1", "true", "True")


def _moment(given: Json, key: str, default: int) -> Decimal:
    try:
        return Decimal(str(given.get(key) or default))
    except InvalidOperation:
        raise Refusal(f"invalid_ts_{key}") from None
