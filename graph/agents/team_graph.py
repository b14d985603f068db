"""A team as a graph: a supervisor, a node for each member, and one for the supervisor's own tools."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import BaseMessage, ToolCall
from langgraph.graph import END, START, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime
from langgraph.types import Command, Send

from graph.agents.handover import Handover, Member, MemberGraph, member_node
from graph.agents.supervisor import Supervisor
from graph.config.roster import TeamRole
from graph.middleware import tool_middleware
from graph.middleware.selection import SelectionMiddleware, ToolHandler, ToolOutcome
from graph.run.context import AgentContext
from graph.run.graph_state import TeamState
from graph.run.keeping import may_keep
from graph.run.tool_lists import usable_by_supervisor
from graph.run.transcript import unanswered

SUPERVISOR, TOOLS = "supervisor", "tools"


def team_graph(role: TeamRole, members: Sequence[Member], path: tuple[str, ...]) -> MemberGraph:
    supervisor = Supervisor(role)
    nodes = {member.name: node_name(path, member.name) for member in members}

    async def supervise(state: TeamState, runtime: Runtime[AgentContext]) -> Command[str]:
        update = await supervisor.step(runtime.context, state)
        transcript: list[BaseMessage] = [*state["messages"], *update["messages"]]

        def send(call: ToolCall) -> Send:
            if call["name"] in nodes:
                handover = supervisor.handover(runtime.context, transcript, call)
                handover["may_keep"] = may_keep(runtime.context, transcript)
                return Send(nodes[call["name"]], handover)
            return Send(TOOLS, [call])

        if sends := [send(call) for call in unanswered(transcript)]:
            return Command(update=update, goto=sends)
        return Command(update=update, goto=SUPERVISOR if transcript[-1].type == "tool" else END)

    builder = StateGraph(TeamState, context_schema=AgentContext)
    builder.add_node(SUPERVISOR, supervise, destinations=(*nodes.values(), TOOLS, END))
    builder.add_edge(START, SUPERVISOR)
    for member in {member.name: member for member in members}.values():
        builder.add_node(nodes[member.name], member_node(member), input_schema=Handover)
        builder.add_edge(nodes[member.name], SUPERVISOR)
    builder.add_node(TOOLS, _tool_node(SelectionMiddleware(partial(usable_by_supervisor, role), list(nodes))))
    builder.add_edge(TOOLS, SUPERVISOR)
    return builder.compile(name=role.name)


def node_name(path: tuple[str, ...], member: str) -> str:
    """Unique in the whole graph, as drawing it demands, though one agent may be in several teams."""
    return ".".join((*path, member)) + (".member" if member in (SUPERVISOR, TOOLS) else "")


def _tool_node(selection: SelectionMiddleware) -> ToolNode:
    """A supervisor is a plain node, so its tool calls are put through the specialists' middleware here."""
    middleware = tool_middleware(selection)

    async def wrap(request: ToolCallRequest, execute: ToolHandler) -> ToolOutcome:
        handler: Any = execute
        for layer in reversed(middleware):
            handler = partial(layer.awrap_tool_call, handler=handler)
        outcome: ToolOutcome = await handler(request)
        return outcome

    return ToolNode([], awrap_tool_call=wrap)
