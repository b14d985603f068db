"""An agent that does one task with its own tools. It cannot delegate."""

from functools import partial

from langchain.agents import create_agent

from graph.agents.handover import MemberGraph
from graph.config.roster import AgentRole
from graph.middleware import tool_middleware
from graph.middleware.budget import BudgetMiddleware
from graph.middleware.prompting import PromptingMiddleware
from graph.middleware.selection import SelectionMiddleware
from graph.middleware.steering import SteeringMiddleware
from graph.models.chat import Model
from graph.run.agent_tool import AgentTool
from graph.run.context import AgentContext
from graph.run.graph_state import MemberState
from graph.run.tool_lists import SPECIALIST_THREAD_TOOLS, usable_by_specialist
from graph.tools.toolbox import Toolbox


def specialist_graph(role: AgentRole, model: Model, toolbox: Toolbox) -> MemberGraph:
    """Tools of MCP servers come and go, so the middleware supplies those call by call."""
    graph = create_agent(
        model.chat,
        [AgentTool.of(tool) for tool in (*toolbox.local(role.tools), *SPECIALIST_THREAD_TOOLS)],
        middleware=[
            SteeringMiddleware(),
            BudgetMiddleware(),
            PromptingMiddleware(role),
            *tool_middleware(SelectionMiddleware(partial(usable_by_specialist, role))),
        ],
        state_schema=MemberState,
        context_schema=AgentContext,
    )
    # Named here, as `create_agent` would also put the name on each reply, which some providers refuse.
    return graph.copy({"name": role.name})
