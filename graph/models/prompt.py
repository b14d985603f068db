"""What a model is sent, in a form that can still be cut down if it proves too long."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from graph.text.framing import Quote, abridge, defuse, estimate_tokens, material, render

_NEVER_CUT_BELOW_TOKENS = 150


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

    # `Model` sets these to suit its server.
    breakpoint: dict[str, Any] = field(default_factory=dict)
    forbid_calls: str | dict[str, str] | None = "none"
    has_system_role: bool = True
    user_may_follow_tool: bool = True

    @property
    def settings(self) -> dict[str, Any]:
        """What to pass to `bind_tools` beside the tools."""
        is_forbidden = self.tools and self.forbid_calls and not self.may_call_tools
        return {"tool_choice": self.forbid_calls} if is_forbidden else {}

    def messages(self) -> list[BaseMessage]:
        texts = [*map(render, self.opening), self.closing]
        if not self.has_system_role:
            texts.insert(0, self.system)
        # Servers without breakpoints match any prefix, and not all of them take a list of blocks.
        stable = self._history_length() if self.breakpoint else 0
        blocks = [_block(text) for text in texts[:stable]]
        # A cache matches only where an earlier call had a breakpoint: one question and one answer ago.
        for block in blocks[::-2][:2]:
            block |= self.breakpoint
        rest = "\n".join(texts[stable:]).strip()
        parts: list[str | dict[Any, Any]] = [*blocks, *([_block(rest)] if rest else []), *self.images]
        system = SystemMessage([_block(self.system) | self.breakpoint] if self.breakpoint else self.system)
        opening = HumanMessage(parts if blocks or self.images else rest)
        turns = self._in_turns([opening, *self.exchange])
        return [system, *turns] if self.has_system_role else turns

    def _in_turns(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        """Some chat templates refuse a user message that follows another, or that follows a result."""
        turns: list[BaseMessage] = []
        for message in messages:
            follows = turns[-1].type if turns and isinstance(message, HumanMessage) else None
            if follows == "human":
                before, text = turns.pop().content, str(message.text)
                message = HumanMessage(
                    f"{before}\n\n{text}" if isinstance(before, str) else [*before, _block(text)]
                )
            elif follows == "tool" and not self.user_may_follow_tool:
                turns.append(AIMessage("I have the results."))
            turns.append(message)
        return turns

    def _history_length(self) -> int:
        """How many quotes at the start will be the same in the next turn."""
        ends = (n for n, quoted in enumerate(self.opening, 1) if quoted["tag"] in ("said", "memory"))
        starts = (n for n, quoted in enumerate(self.opening) if quoted["tag"] in ("request", "task"))
        request = next(starts, len(self.opening))
        return max((end for end in ends if end <= request), default=0)

    def estimated_tokens(self) -> int:
        return sum(estimate_tokens(message.text) for message in self.messages()) + estimate_tokens(
            str(self.tools)
        )

    def without_images(self) -> "Prompt":
        if not self.images:
            return self
        notice = material("notice", "The thread has images, but this model cannot see them.")
        stable = self._history_length()
        return replace(self, images=(), opening=[*self.opening[:stable], notice, *self.opening[stable:]])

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


def _block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _halve(text: str) -> str:
    return abridge(text, max(_NEVER_CUT_BELOW_TOKENS, estimate_tokens(text) // 2))


def _halve_quote(quoted: Quote) -> Quote:
    return {**quoted, "text": _halve(quoted["text"])}


def _halve_result(message: BaseMessage) -> BaseMessage:
    text = _halve(message.text)
    # The cut can leave a tag alone on a line. Results of other types come with our own frame around them.
    return _with_text(message, defuse(text) if isinstance(message, ToolMessage) else text)


def _with_text(message: BaseMessage, text: str) -> BaseMessage:
    return message.model_copy(update={"content": text})
