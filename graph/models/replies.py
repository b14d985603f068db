"""Read a model's reply. The reply itself stays as it came, because providers want it back that way."""

import json
import re
import secrets
from typing import Any

from langchain_core.messages import AIMessage

from graph.models.prompt import Prompt
from graph.text import storable_json
from graph.text.framing import clean, estimate_tokens
from graph.tools.toolbox import wire_name

_THOUGHT = r"(?:\w+:)?(?:think|thinking|thought|reasoning|reflection|scratchpad)"
_OPENS = rf"<{_THOUGHT}>|\[THINK\]|◁think▷|<\|(?:begin_of_thought|START_THINKING|think)\|>|<\|channel>thought"
_CLOSES = rf"</{_THOUGHT}>|\[/THINK\]|◁/think▷|<\|(?:end_of_thought|END_THINKING|/think)\|>|<channel\|>"
_REASONING = re.compile(
    # Marked at both ends, or cut off before its end.
    rf"\A(?:\s*(?:{_OPENS}).*?(?:{_CLOSES}|\Z))+"
    # The chat template opened it. A mark in code, or in the middle of a sentence, is only spoken of.
    rf"|\A(?:(?!```|{_OPENS}).)*?(?:(?<![ `'\"])(?:{_CLOSES})(?![`'\"])|(?:{_CLOSES})(?=\n))"
    # The channels of gpt-oss, of which only the final one is the answer.
    r"|\A\s*(?:<\|start\|>assistant)?<\|channel\|>.*?(?:(?<=\|>)final<\|message\|>|\Z)"
    r"|\Aanalysis.*?assistantfinal",
    re.DOTALL | re.IGNORECASE,
)
_ANSWER_MARKS = re.compile(
    r"<\|(?:(?:begin|end)_of_solution|(?:START|END)_RESPONSE|return|end|im_end|eot_id)\|>"
)
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_CALL_IN_TEXT = re.compile(
    r"<(?:\w+:)?(?:tool_calls?|function_calls?|tool_use)>\s*[{\[<\w]|<function=|<invoke name=|\[TOOL_CALLS\]"
    r"|<\|(?:python_tag|tool_call\w*)\|?>|<\uff5c(?:tool\u2581call|DSML)|to=functions\."
)
_CALL_AS_JSON = re.compile(
    r'\A(?:```tool_\w+\s|\[?\s*\{\s*(?:"type":\s*"function",\s*)?"name":\s*"[\w.-]+",\s*"(?:arguments|parameters)":)'
)


def answer_text(reply: AIMessage) -> str:
    """What people may see of a reply: no reasoning, no commentary and no secrets."""
    text = _ANSWER_MARKS.sub("", _REASONING.sub("", _text(reply), count=1))
    return clean(text.strip() or _refusal(reply))


def is_cut_off(reply: AIMessage) -> bool:
    return _finish_reason(reply) in ("length", "max_tokens", "model_length")


def correction_for(reply: AIMessage) -> str | None:
    """What to tell the model, if its reply cannot be used."""
    if reply.invalid_tool_calls:
        return "Your tool call's arguments were not one valid JSON object. Make the call again."
    if reply.tool_calls:
        return None
    text = answer_text(reply)
    if _CALL_IN_TEXT.search(_CODE.sub("", text)) or _CALL_AS_JSON.match(text):
        return "You wrote a tool call as text, so nothing ran. Make a real call, or give your answer."
    return None if text else "Your reply was empty. Give your answer now."


def tokens_used(prompt: Prompt, reply: AIMessage) -> tuple[int, int]:
    """Input and output tokens, estimated if the server reports none that can be true."""
    if (usage := reply.usage_metadata) and usage["input_tokens"] > 0 and usage["output_tokens"] >= 0:
        # Gemini counts its thinking only in the total.
        read = usage["input_tokens"]
        return read, max(usage["output_tokens"], usage["total_tokens"] - read)
    return prompt.estimated_tokens(), estimate_tokens(f"{reply.text}{reply.tool_calls or ''}")


def made_safe(reply: AIMessage) -> AIMessage:
    """The reply in a form that a checkpoint can hold, and that a server takes back."""
    calls: dict[str, Any] = {}
    for call in reply.tool_calls:
        # Mistral takes only ids of nine letters or digits.
        call_id = call["id"] if call["id"] and call["id"] not in calls else secrets.token_hex(5)[:9]
        calls[call_id] = {**call, "id": call_id, "name": wire_name(call["name"])}
    parts = {
        "content": reply.content,
        "additional_kwargs": reply.additional_kwargs,
        "response_metadata": reply.response_metadata,
        "usage_metadata": reply.usage_metadata,
        "tool_calls": list(calls.values()),
        "invalid_tool_calls": reply.invalid_tool_calls,
        "id": reply.id,
    }
    return reply.model_copy(update=_plain(parts))


def _text(reply: AIMessage) -> str:
    if isinstance(reply.content, str):
        return reply.content
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in reply.content]
    return "".join(b["text"] for b in blocks if b.get("type") == "text" and b.get("phase") != "commentary")


def _refusal(reply: AIMessage) -> str:
    blocks = [block for block in reply.content if isinstance(block, dict)]
    for holder in (reply.additional_kwargs, *blocks):
        if refusal := holder.get("refusal"):
            return str(refusal)
    is_refused = _finish_reason(reply) in ("refusal", "content_filter")
    return "The model's provider declined to answer this." if is_refused else ""


def _finish_reason(reply: AIMessage) -> str:
    keys = ("normalized_finish_reason", "finish_reason", "stop_reason")
    return next((str(reason).lower() for key in keys if (reason := reply.response_metadata.get(key))), "")


def _plain(value: dict[str, Any]) -> dict[str, Any]:
    """Python's JSON allows NaN and integers of any size. Postgres and checkpoints do not."""
    plain: dict[str, Any] = json.loads(
        json.dumps(storable_json(value), default=str),
        parse_constant=str,
        parse_int=lambda digits: int(digits) if len(digits) < 20 and abs(int(digits)) < 2**63 else digits,
    )
    return plain
