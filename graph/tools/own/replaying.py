"""Let an operator's tool call LangGraph's `interrupt()`."""

from dataclasses import dataclass, replace
from typing import Any, TypedDict

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import is_invalid_resume
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command
from pydantic import ValidationError

from graph.errors import ToolError
from graph.tools.own.interrupts import NoWayToGoOn, read_interrupt, why_invalid
from graph.tools.tool import ToolContext
from graph.turn import Arguments


@dataclass
class _Call:
    tool: BaseTool
    arguments: Arguments
    result: Any = None


class _Nothing(TypedDict, total=False):
    unused: None


async def _make_call(state: _Nothing, runtime: Runtime[_Call]) -> None:
    call = runtime.context
    call.result = await call.tool.ainvoke(call.arguments)


_ONE_CALL = (
    StateGraph(_Nothing, context_schema=_Call).add_node("call", _make_call).add_edge(START, "call").compile()
)


async def call_with_interrupts(tool: BaseTool, arguments: Arguments, context: ToolContext) -> Any:
    """Our own graph is never resumed with a value, so the tool runs in a graph of its own, in memory.

    After a pause, the interrupts come again in the same order, and the host already has their replies.
    """
    graph, call = _ONE_CALL.copy({"checkpointer": InMemorySaver()}), _Call(tool, arguments)
    inherited = ensure_config()["configurable"].items()
    for_tools = {key: value for key, value in inherited if not key.startswith(("__", "checkpoint"))}
    config: RunnableConfig = {"configurable": {"thread_id": tool.name} | for_tools}
    state, warning = await graph.ainvoke({}, config, context=call), None
    while interrupts := state and state.get("__interrupt__"):
        inquiry, replies = read_interrupt(interrupts[0]), []
        for part in inquiry.parts:
            # The wording may differ between runs of the tool, so the order alone tells questions apart.
            rule = tool.name if part.question.review else None
            replies.append(
                await context.ask(replace(part.question, id="interrupt", rule=rule, warning=warning))
            )
        try:
            resume: Command[Any] = Command(resume={interrupts[0].id: inquiry.resume_value(replies)})
            state, warning = await graph.ainvoke(resume, config, context=call), None
        except NoWayToGoOn as cause:
            raise ToolError(f"{tool.name} did not go on, because {cause}.") from None
        except ValidationError as error:
            if not is_invalid_resume(error):
                raise
            warning = why_invalid(error)
    return call.result
