"""Read a model's reply. The reply itself stays as it came, because providers want it back that way."""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage

from graph.models.prompt import Prompt
from graph.text.framing import clean, estimate_tokens
from graph.text.secrets import without_unfinished_secret

_THOUGHT = r"(?:\w+:)?(?:think|thinking|thought|reasoning|reflection|scratchpad)"
_OPENS = rf"<{_THOUGHT}>|\[THINK\]|◁think▷|<\|(?:begin_of_thought|START_THINKING|think)\|>|<\|channel>thought"
_CLOSES = rf"</{_THOUGHT}>|\[/THINK\]|◁/think▷|<\|(?:end_of_thought|END_THINKING|/think)\|>|<channel\|>"
_REASONING = re.compile(
    # Marked at both ends, or cut off before its end.
    rf"(?:\s*(?:{_OPENS}).*?(?:{_CLOSES}|\Z))+"
    # The channels of gpt-oss, of which only the final one is the answer.
    r"|\s*(?:<\|start\|>assistant)?<\|channel\|>(?:(?:.*?\|>)?final<\|message\|>|.*)"
    r"|analysis.*?assistantfinal",
    re.DOTALL | re.IGNORECASE,
)
_CODE = r"```.*?```|`[^`\n]+`"
# A mark in code, or in the middle of a sentence, is only spoken of.
_LATER_REASONING = re.compile(
    rf"{_CODE}|(?P<block>^(?:{_OPENS}).*?(?:{_CLOSES})\s*)|(?:{_OPENS})[^\n]*?(?:{_CLOSES})"
    rf"""|(?<=[ '"])(?:{_CLOSES})(?=[ '",.])|(?P<end>{_CLOSES})""",
    re.DOTALL | re.IGNORECASE | re.MULTILINE,
)
_WRAPPED = re.compile(r"\A\s*<(answer|response|output)>(.*)</\1>\s*\Z", re.DOTALL)
_ANSWER_MARKS = re.compile(
    r"<\|(?:(?:begin|end)_of_solution|(?:START|END)_RESPONSE|return|end|im_end|eot_id)\|>"
)
_CALL_IN_TEXT = re.compile(
    r"<(?:\w+:)?(?:tool_calls?|function_calls?|tool_use)>\s*[{\[<\w]|<function=|<invoke name=|\[TOOL_CALLS\]"
    r"|<\|(?:python_tag|tool_call\w*)\|?>|<\uff5c(?:tool\u2581call|DSML)|to=functions\."
)
_CALL_AS_JSON = re.compile(
    r'\A(?:```tool_\w+\s|\[?\s*\{\s*(?:"type":\s*"function",\s*)?"name":\s*"[\w.-]+",\s*"(?:arguments|parameters)":)'
)
# From any of these on, it takes the rest of the reply to tell what will be shown.
_UNDECIDED = re.compile(
    rf"{_OPENS}|{_CALL_IN_TEXT.pattern}|<(?:\w+:)?(?:tool_calls?|function_calls?|tool_use|invoke)\b|\{{\{{note:"
    r"|\A(?:\[?\s*\{|```tool_|(?-i:analysis))",
    re.IGNORECASE,
)
_UNFINISHED_LINK = re.compile(r"(?:\[[^\[\]\n]*(?:\](?:\([^)\n]*)?)?|<[^\s<>|]+\|[^<>\n]*)\Z")
# Mentions, addresses and marks are written with these, so scripts without spaces need not wait for one.
_WORD_CHARACTERS = "".join(map(chr, range(0x21, 0x7F))) + "◁▷\uff5c\u2581"
_PLAIN_ENDING = re.compile(r"[\w'-]+[.,;!?]")


def answer_text(reply: AIMessage) -> str:
    """What people may see of a reply: no reasoning, no commentary and no secrets."""
    text = _ANSWER_MARKS.sub("", _without_reasoning(_text(reply)))
    return clean(text.strip() or _refusal(reply))


def answer_so_far(text: str, *, begins_in_reasoning: bool = False) -> str:
    """As much of `answer_text` as is safe to show of a reply that has only been written up to here."""
    if begins_in_reasoning and not _end_of_reasoning(text):
        return ""
    if (answer := _without_reasoning(text)) != text:
        answer = re.sub(r"\A\s*<(answer|response|output)>", "", answer)
    answer = _ANSWER_MARKS.sub("", answer).lstrip()
    if undecided := _UNDECIDED.search(answer):
        answer = answer[: undecided.start()]
    while (shorter := _without_unfinished_end(answer)) != answer:
        answer = shorter
    return clean(answer.rstrip())


def began_in_reasoning(reply: AIMessage) -> bool | None:
    """Whether the reply marks only the end of its reasoning. None if it cannot tell."""
    if not (text := _text(reply)).strip() or is_cut_off(reply):
        return None
    return not _REASONING.match(text) and bool(_end_of_reasoning(text))


def written_text(content: Sequence[str | dict[str, Any]]) -> str:
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]
    return "".join(b["text"] for b in blocks if b.get("type") == "text" and b.get("phase") != "commentary")


def is_cut_off(reply: AIMessage) -> bool:
    """Whether the reply stopped before its end, at the output limit or at the provider's filter."""
    if _finish_reason(reply) == "content_filter":
        return bool(_text(reply))
    return _finish_reason(reply) in ("length", "max_tokens", "model_length")


def correction_for(reply: AIMessage) -> str | None:
    """What to tell the model, if its reply cannot be used."""
    if reply.invalid_tool_calls:
        return "Your tool call's arguments were not one valid JSON object. Make the call again."
    if reply.tool_calls:
        return (
            "Your tool call was cut off at the output limit. Make it shorter." if is_cut_off(reply) else None
        )
    text = answer_text(reply)
    if _CALL_IN_TEXT.search(re.sub(_CODE, "", text, flags=re.DOTALL)) or _CALL_AS_JSON.match(text):
        return "You wrote a tool call as text, so nothing ran. Make a real call, or give your answer."
    return None if text else "Your reply was empty. Give your answer now."


def tokens_used(prompt: Prompt, reply: AIMessage) -> tuple[int, int]:
    """Input and output tokens, estimated if the server reports none that can be true."""
    if (usage := reply.usage_metadata) and (read := usage["input_tokens"]) > 0:
        # Gemini counts its thinking only in the total.
        return read, max(0, usage["output_tokens"], usage["total_tokens"] - read)
    return prompt.estimated_tokens(), estimate_tokens(f"{reply.text}{reply.tool_calls or ''}")


def _without_unfinished_end(text: str) -> str:
    text = _UNFINISHED_LINK.sub("", without_unfinished_secret(text))
    before_last_word = text.rstrip(_WORD_CHARACTERS)
    return text if _PLAIN_ENDING.fullmatch(text, len(before_last_word)) else before_last_word


def _end_of_reasoning(text: str) -> re.Match[str] | None:
    # If the chat template opened the reasoning, the text has only its end.
    ends = (mark for mark in _LATER_REASONING.finditer(text) if mark["end"])
    return _REASONING.match(text) or next(ends, None)


def _without_reasoning(text: str) -> str:
    if found := _end_of_reasoning(text):
        text = _WRAPPED.sub(r"\2", text[found.end() :])
    return _LATER_REASONING.sub(lambda mark: "" if mark["block"] else mark[0], text)


def _text(reply: AIMessage) -> str:
    return reply.content if isinstance(reply.content, str) else written_text(reply.content)


def _refusal(reply: AIMessage) -> str:
    blocks = [block for block in reply.content if isinstance(block, dict)]
    for holder in (reply.additional_kwargs, *blocks):
        if refusal := holder.get("refusal"):
            return str(refusal)
    is_refused = _finish_reason(reply) in ("refusal", "content_filter")
    return "The model's provider declined to answer this." if is_refused else ""


def _finish_reason(reply: AIMessage) -> str:
    # LangChain calls a reason that it does not know "other".
    keys = ("normalized_finish_reason", "finish_reason", "stop_reason")
    reasons = (str(reply.response_metadata.get(key) or "other").lower() for key in keys)
    return next((reason for reason in reasons if reason not in ("other", "unknown")), "")
