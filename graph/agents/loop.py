"""The graph: think, act, and think again. Every member runs on it, a delegated one as a subgraph."""

from functools import cache
from typing import Any, NotRequired

from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import ToolMessage
from langgraph.graph.state import CompiledStateGraph

from graph.agents.assignment import Assignment, Background


class State(AgentState[None]):
    """`messages` holds only the calls and results of the task in hand. The rest is the root's alone."""

    turn_id: NotRequired[str]
    background: NotRequired[Background]


class _ByAssignment(AgentMiddleware[State, Assignment, None]):
    """Leaves both steps to the assigned member, as models and tools vary by member, channel and asker.

    Wrapping hooks add no nodes to the graph, and so no checkpoints.
    """

    async def awrap_model_call(
        self, request: ModelRequest[Assignment], handler: object
    ) -> ModelResponse[None]:
        assignment = request.runtime.context
        return ModelResponse([await assignment.member.think(assignment, request.messages)])

    async def awrap_tool_call(self, request: ToolCallRequest, handler: object) -> ToolMessage:
        assignment = request.runtime.context
        assert isinstance(assignment, Assignment)
        with assignment.take.branches.under_way(str(request.tool_call["id"]), assignment.step_id):
            return await assignment.member.act(assignment, request.tool_call, request.state["messages"])


@cache
def agent_loop() -> CompiledStateGraph[Any, Assignment, Any, Any]:
    never_called = GenericFakeChatModel(messages=iter(()))
    return create_agent(
        never_called, middleware=[_ByAssignment()], state_schema=State, context_schema=Assignment
    )
