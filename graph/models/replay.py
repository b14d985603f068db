"""Keep a reply whole, and send it back: as it came to the model that wrote it, and plain to any other."""

import json
import secrets
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.messages.tool import invalid_tool_call

from graph.models.replies import answer_text
from graph.text import storable_json
from graph.tools.toolbox import wire_name

# Responses and Anthropic repeat each call as a block of content, with its id under these keys.
_ID_KEYS = {"function_call": "call_id", "tool_use": "id"}


def storable_reply(reply: AIMessage, author: str) -> AIMessage:
    """The reply in a form that a checkpoint can hold, and that the server takes back."""
    parts = _plain(
        {
            "id": reply.id,
            "content": reply.content,
            "additional_kwargs": reply.additional_kwargs,
            "response_metadata": reply.response_metadata | {"written_by": author},
            "usage_metadata": reply.usage_metadata,
            "tool_calls": reply.tool_calls,
            "invalid_tool_calls": reply.invalid_tool_calls,
        }
    )
    ids = set()
    for call in parts["tool_calls"]:
        if not call["id"] or call["id"] in ids:
            call["id"] = secrets.token_hex(5)[:9]
        ids.add(call["id"])
        call["name"] = wire_name(call["name"])
    content = parts["content"] if isinstance(parts["content"], list) else []
    blocks = [block for block in content if isinstance(block, dict) and block.get("type") in _ID_KEYS]
    for block, call in zip(blocks, parts["tool_calls"], strict=False):
        block |= {"name": call["name"], _ID_KEYS[block["type"]]: call["id"]}
        try:
            json.loads(block.get("arguments") or block.get("partial_json") or "{}", strict=False)
        except ValueError:  # In a stream, LangChain completes unfinished arguments by guessing.
            parts["invalid_tool_calls"].append(invalid_tool_call(name=call["name"], id=call["id"]))
    return reply.model_copy(update=parts)


def replayed(exchange: Sequence[BaseMessage], author: str | None) -> list[BaseMessage]:
    """Replies that `author` did not write lose their opaque fields, and get ids that every server takes."""
    messages, new_ids = [], dict[str | None, str]()
    for position, message in enumerate(exchange):
        if isinstance(message, AIMessage):
            new_ids, writer = {}, message.response_metadata.get("written_by", "")
            if writer != author and (writer or message.tool_calls):
                # Mistral takes exactly nine letters or digits.
                new_ids = {call["id"]: f"c{position:04}{n:04}" for n, call in enumerate(message.tool_calls)}
                calls = [
                    ToolCall(name=c["name"], args=c["args"], id=new_ids[c["id"]]) for c in message.tool_calls
                ]
                message = AIMessage(answer_text(message), tool_calls=calls)
        elif isinstance(message, ToolMessage) and message.tool_call_id in new_ids:
            message = message.model_copy(update={"tool_call_id": new_ids[message.tool_call_id]})
        messages.append(message)
    return messages


def _plain(value: dict[str, Any]) -> dict[str, Any]:
    """Python's JSON allows NaN and integers of any size. Postgres and checkpoints do not."""
    plain: dict[str, Any] = json.loads(
        json.dumps(storable_json(value), default=str),
        parse_constant=str,
        parse_int=lambda digits: int(digits) if len(digits) < 20 and abs(int(digits)) < 2**63 else digits,
    )
    return plain
