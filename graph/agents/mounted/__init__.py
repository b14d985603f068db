"""An operator's own LangGraph graph as a member of a team."""

import logging
from typing import Any

import psycopg
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphBubbleUp
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from graph.agents.handover import MemberGraph
from graph.agents.mounted.driver import Driver
from graph.config.roster import Mount
from graph.errors import Halt, TurnFailed
from graph.run.context import AgentContext
from graph.run.graph_state import MemberState
from graph.run.transcript import concluding
from graph.tools.own.graphs import load_graph, opened
from graph.tools.own.references import describe

logger = logging.getLogger(__name__)

_SWITCHED_OFF = "is switched off here, but a full member can ask for it in an ordinary channel"


def mounted_graph(mount: Mount) -> MemberGraph:
    """One node, which runs their graph on a checkpoint thread of its own, so that it outlasts our run."""
    found, in_memory = load_graph(mount), InMemorySaver()

    async def run_graph(state: MemberState, runtime: Runtime[AgentContext]) -> dict[str, Any]:
        agent, run = runtime.context, runtime.context.run
        if mount.is_private and not run.turn.private_tools:
            return {"messages": [concluding("", [], f"{agent.name} {_SWITCHED_OFF}")]}
        thread_id = f"{run.turn.thread_id}:graph:{agent.name}"
        saver_for = run.optional_hooks.saver_for
        saver = await saver_for(thread_id) if saver_for else in_memory
        config: RunnableConfig = {
            "configurable": {"thread_id": thread_id, "asker": run.turn.asker, "files": run.files}
        }
        try:
            async with opened(found, mount, config) as graph:
                hosted = graph.copy({"checkpointer": saver, "store": graph.store or run.memories.store})
                result = await Driver(agent, mount, hosted, config, runtime.control).result()
        except (Halt, GraphBubbleUp):
            raise
        except (Exception, SystemExit) as error:
            # LangGraph adds a note to what a node raises. Without one, the outage is our own database's.
            if isinstance(error, psycopg.OperationalError) and not hasattr(error, "__notes__"):
                raise
            logger.warning("The graph %s failed", agent.name, exc_info=True)
            raise TurnFailed(f"{agent.name} failed: {describe(error)}") from error
        return {"messages": [concluding(result.text, [], *result.stop_reasons)]}

    builder = StateGraph(MemberState, context_schema=AgentContext).add_node("graph", run_graph)
    return builder.add_edge(START, "graph").compile(name=mount.agent)
