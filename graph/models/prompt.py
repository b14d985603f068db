"""What a model is sent, in a form that can still be cut down if it proves too long."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from graph.text.framing import Quote, abridge, defuse, estimate_tokens, material, render

_NEVER_CUT_BELOW_TOKENS = 150
# Mistral takes exactly nine letters or digits. The transcript keeps the long id, which approvals go by.
_OWN_ID = re.compile(r"\Acall_[0-9a-f]{15}(?=[0-9a-f]{9}\Z)")


@dataclass(frozen=True)
class Prompt:
    """Ordered from what never changes to what always does, so that providers can cache the start."""

    system: str
    opening: Sequence[Quote]
    closing: str = ""
    """Our own words, after the quotes."""
    images: Sequence[dict[str, Any]] = ()
    exchange: Sequence[BaseMessage] = ()
    """The calls and results of this task so far."""
    tools: Sequence[dict[str, Any]] = ()
    may_call_tools: bool = True
    """False for the call that concludes a task. It still lists the tools, as some providers insist."""

    @property
    def settings(self) -> dict[str, Any]:
        """What to pass to `bind_tools` beside the tools."""
        return {"tool_choice": "none"} if self.tools and not self.may_call_tools else {}

    def messages(self) -> list[BaseMessage]:
        text = "\n".join([*map(render, self.opening), self.closing]).strip()
        parts: list[str | dict[Any, Any]] = [{"type": "text", "text": text}, *self.images]
        exchange = map(_with_wire_ids, self.exchange)
        return [SystemMessage(self.system), HumanMessage(parts if self.images else text), *exchange]

    def estimated_tokens(self) -> int:
        return sum(estimate_tokens(message.text) for message in self.messages()) + estimate_tokens(
            str(self.tools)
        )

    def without_images(self) -> "Prompt":
        if not self.images:
            return self
        notice = material("notice", "The thread has images, but this model cannot see them.")
        return replace(self, images=(), opening=[notice, *self.opening])

    def with_correction(self, correction: str) -> "Prompt":
        # Some chat templates refuse two user messages in a row.
        if not self.exchange:
            return replace(self, closing=f"{self.closing}\n{correction}".strip())
        *earlier, last = self.exchange
        return replace(self, exchange=[*earlier, _with_text(last, f"{last.text}\n\n{correction}")])

    def halved(self) -> "Prompt":
        """Drop the older half of the conversation and shorten long texts. The request stays whole."""
        said = [index for index, quoted in enumerate(self.opening) if quoted["tag"] == "said"]
        dropped = set(said[1 : (len(said) + 1) // 2])
        opening = [
            quoted if quoted["tag"] in ("request", "task") else _halve_quote(quoted)
            for index, quoted in enumerate(self.opening)
            if index not in dropped
        ]
        exchange = [m if isinstance(m, AIMessage) else _halve_result(m) for m in self.exchange]
        shorter = replace(self, opening=opening, exchange=exchange)
        if shorter.estimated_tokens() > 0.9 * self.estimated_tokens():
            return shorter.without_images()
        return shorter


def _halve(text: str) -> str:
    return abridge(text, max(_NEVER_CUT_BELOW_TOKENS, estimate_tokens(text) // 2))


def _halve_quote(quoted: Quote) -> Quote:
    return {**quoted, "text": _halve(quoted["text"])}


def _halve_result(message: BaseMessage) -> BaseMessage:
    text = _halve(message.text)
    # The cut can leave a tag alone on a line. Results of other types come with our own frame around them.
    return _with_text(message, defuse(text) if isinstance(message, ToolMessage) else text)


def _with_wire_ids(message: BaseMessage) -> BaseMessage:
    if isinstance(message, ToolMessage):
        return message.model_copy(update={"tool_call_id": _OWN_ID.sub("", message.tool_call_id)})
    if isinstance(message, AIMessage) and message.tool_calls:
        calls = [{**call, "id": _OWN_ID.sub("", str(call["id"]))} for call in message.tool_calls]
        return message.model_copy(update={"tool_calls": calls})
    return message


def _with_text(message: BaseMessage, text: str) -> BaseMessage:
    return message.model_copy(update={"content": text})
