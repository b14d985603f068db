"""Read a reply while it is being written."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.tracers.context import register_configure_hook

from graph.models.replies import answer_so_far, written_text
from graph.turn import Follow

# The chat templates of these families may open the reasoning, so that the reply marks only its end.
_MAY_BEGIN_IN_REASONING = re.compile(
    r"think|reason|distill|deepseek|\br1\b|qwq|qwen-?3|glm|minimax|kimi|nemotron|exaone|olmo|step-?3",
    re.IGNORECASE,
)

_listener: ContextVar[Any] = ContextVar("draft_listener", default=None)
register_configure_hook(_listener, inheritable=False)


def current_listener() -> "DraftListener | None":
    """For a client that hands its text over itself, and not through LangChain's callbacks."""
    listener: DraftListener | None = _listener.get()
    return listener


def may_begin_in_reasoning(model_name: str) -> bool:
    return bool(_MAY_BEGIN_IN_REASONING.search(model_name))


class DraftListener(AsyncCallbackHandler):
    """Only collects the pieces. They are cleaned when someone reads, which is far less often."""

    run_inline = True

    def __init__(self, follow: Follow, *, begins_in_reasoning: bool) -> None:
        self._follow = follow
        self._begins_in_reasoning = begins_in_reasoning
        self._pieces: list[str] = []
        self._phases: dict[object, str | None] = {}
        self._is_discarded = self._was_read = False

    def add(self, text: str) -> None:
        if not self._pieces:
            self._follow(self.read)
        self._pieces.append(text)

    def discard(self) -> None:
        self._is_discarded = True

    def read(self) -> str:
        self._was_read = True
        if self._is_discarded:
            return ""
        return answer_so_far("".join(self._pieces), begins_in_reasoning=self._begins_in_reasoning)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """A model that is called in this block streams. If the block fails, its text is taken back."""
        token = _listener.set(self)
        try:
            yield
        except BaseException:
            self.discard()
            raise
        else:
            # However long the rest of the run takes, a reply that is already whole needs no draft.
            if not self._was_read:
                self.discard()
        finally:
            _listener.reset(token)

    def tap_output_aiter(self, run_id: object, output: Any) -> Any:
        """LangChain streams a call for a handler that has these two methods."""
        return output

    tap_output_iter = tap_output_aiter

    async def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        """Without this, LangChain would write the whole prompt out for `on_llm_start`."""

    async def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        message: AIMessageChunk = chunk.message
        if message.tool_call_chunks:
            self.discard()
        elif text := self._text_of(message):
            self.add(text)

    def _text_of(self, message: AIMessage) -> str:
        if isinstance(message.content, str):
            return message.content
        # Only the first piece of a block says that the block is commentary.
        blocks = [block if isinstance(block, str) else self._with_phase(block) for block in message.content]
        return written_text(blocks)

    def _with_phase(self, block: dict[str, Any]) -> dict[str, Any]:
        return block | {"phase": self._phases.setdefault(block.get("index"), block.get("phase"))}
