"""What goes into an operator's graph, and what is read from it as its answer."""

from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import StateSnapshot

from graph.config.roster import Mount
from graph.run.context import AgentContext
from graph.text.framing import clean, material, render
from graph.tools.own.graphs import OwnGraph
from graph.tools.own.interrupts import as_text

_CUT_SHORT = "The work was cut short, so this call has no result. It may or may not have been made."


async def graph_input(agent: AgentContext, mount: Mount, graph: OwnGraph, before: StateSnapshot) -> Any:
    """The task, with the results and notes that come with it."""
    _, notes = await agent.run.notes.contents()
    named = [material("note", await agent.run.notes.read(n), name=n) for n in notes if n in agent.task]
    # A watch's request means nothing without its message, and a routine is shown its previous result.
    earlier = [] if agent.run.turn.is_attended else agent.run.background["thread"]["conversation"]
    text = "\n\n".join([agent.task, *map(render, [*earlier, *agent.handed, *named])])
    if not isinstance(graph, CompiledStateGraph):
        return text if mount.input == "messages" else {mount.input: text}
    if not mount.input.endswith("messages"):
        return {mount.input: text}
    # Providers refuse a conversation in which a call has no result, as one that was stopped would leave.
    results = [ToolMessage(_CUT_SHORT, tool_call_id=call["id"]) for call in open_calls(mount, before)]
    return {mount.input: [*results, HumanMessage(text)]}


def default_context(graph: OwnGraph) -> object:
    """As LangGraph's own server does, so that `runtime.context.model` finds its default."""
    with suppress(TypeError, ValueError):
        return graph.context_schema() if graph.context_schema else None
    return None


def answer_in(mount: Mount, state: StateSnapshot) -> str:
    value = state.values.get(mount.output, state.values) if isinstance(state.values, dict) else state.values
    is_named = isinstance(state.values, dict) and mount.output in state.values
    match value:
        case [*_, BaseMessage() as last] | [*_, {"role": _, "content": last}]:
            value = last
        case [*_, last] if is_named and mount.output.endswith("messages"):
            value = last.get("content") if isinstance(last, dict) else last
    if value is None or isinstance(value, HumanMessage):
        return ""
    return clean(str(value.text) if isinstance(value, BaseMessage) else as_text(value)).strip()


def open_calls(mount: Mount, state: StateSnapshot) -> list[ToolCall]:
    """The calls of the latest reply that have no result."""
    messages = state.values.get(mount.input) if isinstance(state.values, dict) else None
    answered = set()
    for message in reversed(messages) if isinstance(messages, list) else ():
        if isinstance(message, AIMessage):
            return [call for call in message.tool_calls if call["id"] not in answered]
        if not isinstance(message, ToolMessage):
            break
        answered.add(message.tool_call_id)
    return []
