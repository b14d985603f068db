"""Find the tool that a call names, among those that this agent may use here and now."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from graph.config.hints import suggest
from graph.errors import ToolError
from graph.run.agent_tool import AgentTool
from graph.run.context import AgentContext
from graph.run.graph_state import MemberState
from graph.run.transcript import call_id, exchanges
from graph.tools.tool import Tool, ToolContext
from graph.tools.toolbox import wire_name
from graph.turn import Arguments

ToolOutcome = ToolMessage | Command[Any]
ToolHandler = Callable[[ToolCallRequest], Awaitable[ToolOutcome]]


class SelectionMiddleware(AgentMiddleware[MemberState, AgentContext, None]):
    """Leaving a tool out of the prompt would not be enough, since a model can name one all the same."""

    def __init__(
        self, tools_of: Callable[[AgentContext], Awaitable[list[Tool]]], members: Sequence[str] = ()
    ) -> None:
        self._tools_of = tools_of
        self._members = members

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolOutcome:
        (agent, own_id), call = agent_and_id(request), request.tool_call
        tools = {wire_name(tool.name): tool for tool in await self._tools_of(agent)}
        run, name = agent.run, call["name"].replace("__", ".", 1)
        was_proposed = run.hooks.was_proposed(own_id)
        tool = tools.get(call["name"]) or run.toolbox.servers.substitute(
            name, tools.values(), run.turn, was_proposed=was_proposed
        )
        if tool is None:
            if not was_proposed:
                hint = suggest(call["name"], self._members or tools)
                raise ToolError(f'"{call["name"]}" is not available. {hint}')
            # The tool went away while its card was up. The host must still get to close that card.
            tool = Tool(name, "", {}, _unavailable)
        declined = [done.call for done in exchanges(request.state["messages"]) if done.was_declined]
        if any((other["name"], other["args"]) == (call["name"], call["args"]) for other in declined):
            raise ToolError("this very action was declined already. Report that, and conclude.")
        return await handler(request.override(tool=AgentTool.of(tool)))


def agent_and_id(request: ToolCallRequest) -> tuple[AgentContext, str]:
    """The agent that makes a call, and our own id for the call."""
    agent = cast(AgentContext, request.runtime.context)
    return agent, call_id(agent.place, request.state["messages"], request.tool_call)


async def _unavailable(arguments: Arguments, context: ToolContext) -> str:
    raise ToolError("This tool is not available just now, so nothing was done.")
