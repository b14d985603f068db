"""Put the events of a streamed reply together, into the body that an unstreamed one would have had.

Each reader yields text as it is written, None when a tool call begins, and at last that body.
"""

from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

from langchain_core.utils._merge import merge_dicts

from graph.models.failures import Failure

Json = dict[str, Any]

BROKEN_OFF = "broke off its reply"


async def response_pieces(events: AsyncIterable[Json]) -> AsyncIterator[str | Json | None]:
    items, body, is_commentary = [], None, False
    async for event in events:
        match event.get("type"):
            case "response.output_item.added":
                is_commentary = event["item"].get("phase") == "commentary"
                if event["item"]["type"] == "function_call":
                    yield None
            case "response.output_text.delta" if not is_commentary:
                yield event["delta"]
            case "response.output_item.done":
                items.append(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                body = event["response"]
            case "error":
                raise Failure.inside_reply(event)
    if body is None:
        raise Failure(None, BROKEN_OFF)
    yield body | {"output": body.get("output") or items}  # Some servers do not repeat the items.


async def completion_pieces(events: AsyncIterable[Json]) -> AsyncIterator[str | Json | None]:
    message: Json = {}
    calls: list[Json] = []
    written = ""
    usage = finish_reason = None
    async for event in events:
        usage = event.get("usage") or usage
        for choice in event.get("choices") or ():
            finish_reason = choice.get("finish_reason") or finish_reason
            delta = choice.get("delta") or {}
            for piece in delta.pop("tool_calls", None) or ():
                yield None
                _add_to_calls(calls, piece)
            if text := text_in(delta.pop("content", None)):
                written += text
                yield text
            _add_to_message(message, delta)
    if not (finish_reason or usage):
        raise Failure(None, BROKEN_OFF)
    message |= {"content": written, "tool_calls": calls}
    yield {"choices": [{"message": message, "finish_reason": finish_reason or "stop"}], "usage": usage}


def text_in(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _add_to_message(message: Json, delta: Json) -> None:
    for key, piece in delta.items():
        if isinstance(piece, str | list) and message.get(key):
            message[key] += piece
        elif piece is not None:
            message[key] = piece


def _add_to_calls(calls: list[Json], piece: Json) -> None:
    """Gemini numbers no call, or all alike, so a new id also starts a new call."""
    index, call_id = piece.pop("index", None), piece.pop("id", None)
    function = piece.pop("function", None) or {}
    call = next((c for c in reversed(calls) if c["index"] == index and call_id in (None, "", c["id"])), None)
    if call is None or (index is None and not call_id and function.get("name")):
        calls.append(call := {"index": index, "id": call_id, "function": {"name": function.get("name")}})
    call["function"] = merge_dicts(call["function"], {"arguments": function.get("arguments")})
    call |= {key: value for key, value in piece.items() if value not in (None, [])}
