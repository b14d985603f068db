"""Show an operator's nodes and tool calls as steps, and count the tokens of its models.

LangGraph's stream mode "tools" is not used, because it makes models stream, and many then report no tokens.
"""

import hashlib
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, LLMResult
from langgraph.config import get_stream_writer
from langgraph.errors import GraphInterrupt

from graph.models.pricing import price_named, priced
from graph.run.context import AgentContext
from graph.run.excerpts import excerpt
from graph.run.keeping import links_only
from graph.text.framing import clean
from graph.tools.own.interrupts import as_text
from graph.turn import Step, StepState

# The nodes of a prebuilt agent's loop would mean nothing to people, so only its tool calls are shown.
_AGENT_LOOP_NODES = ("model", "agent", "tools")
_UNNAMED = "(unnamed)"


class Observer(BaseCallbackHandler):
    """A callback may come from a node's thread, so what it has to report is queued for `flush`."""

    run_inline = True

    def __init__(self, agent: AgentContext) -> None:
        self._agent, self._hooks = agent, agent.run.hooks
        self._steps: dict[UUID | str, Step] = {}
        self._prompts: dict[UUID, list[BaseMessage]] = {}
        self._models: dict[UUID, str] = {}
        self._unsent: deque[Callable[[], Awaitable[None]]] = deque()

    async def flush(self) -> None:
        while self._unsent:
            await self._unsent.popleft()()

    def on_node(self, event: dict[str, Any]) -> None:
        """Takes an event of the stream mode "tasks"."""
        if event["name"] in _AGENT_LOOP_NODES or "." in event["name"]:  # A middleware's nodes have a dot.
            return
        if "triggers" in event:
            self._begin(event["id"], event["id"], event["name"], "")
        else:
            self._end(
                event["id"], "waiting" if event["interrupts"] else "failed" if event["error"] else "done"
            )

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **more: Any) -> None:
        # Unlike the run's id, these stay the same when the call is made again after an interrupt.
        node = (more.get("metadata") or {}).get("langgraph_checkpoint_ns")
        place = f"{node}/{more.get('tool_call_id') or input_str}"
        self._begin(run_id, place, serialized["name"], as_text(more.get("inputs") or ""))

    def on_tool_end(self, output: Any, *, run_id: UUID, **more: Any) -> None:
        self._end(run_id, "done", str(output.text) if isinstance(output, BaseMessage) else str(output))

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        self._end(run_id, "waiting" if isinstance(error, GraphInterrupt) else "failed")

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], *, run_id: UUID, **more: Any
    ) -> None:
        self._prompts[run_id] = messages[0]
        self._models[run_id] = str((more.get("metadata") or {}).get("ls_model_name") or _UNNAMED)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **more: Any) -> None:
        prompt, model = self._prompts.pop(run_id, []), self._models.pop(run_id, _UNNAMED)
        agent, price = self._agent, price_named(self._agent.run.config, self._agent.model.config, model)
        for first, *_ in filter(None, response.generations):
            reply = first.message if isinstance(first, ChatGeneration) else AIMessage(first.text)
            if isinstance(reply, AIMessage) and (usage := reply.usage_metadata):
                tokens = usage["input_tokens"], usage["output_tokens"]
            else:
                tokens = count_tokens_approximately(prompt), count_tokens_approximately([reply])
            self._unsent.append(partial(agent.run.count, priced(agent.name, model, price, reply, tokens)))

    def end_open_steps(self, state: StepState) -> None:
        for key, step in list(self._steps.items()):
            if step.state == "working":
                self._end(key, state)

    def _begin(self, key: UUID | str, place: str, name: str, detail: str) -> None:
        if detail and not self._agent.may_keep:
            detail = links_only(detail)
        digest = hashlib.sha256(ascii((self._agent.step_id, place, name)).encode()).hexdigest()
        self._report(
            key, Step(f"call_{digest[:24]}", self._agent.step_id, "tool", name, clean(detail), "working")
        )

    def _end(self, key: UUID | str, state: StepState, result: str = "") -> None:
        if key in self._steps:
            kept = result and excerpt(result, may_keep=self._agent.may_keep)
            self._report(key, replace(self._steps[key], state=state, result=kept))

    def _report(self, key: UUID | str, step: Step) -> None:
        self._steps[key] = step
        self._unsent.append(partial(self._hooks.report, step))
        if isinstance(key, UUID):
            with suppress(RuntimeError):  # The tool runs in a thread that LangGraph does not know.
                get_stream_writer()(None)  # Wakes whoever reads the graph's stream.
