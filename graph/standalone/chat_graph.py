"""A team as a plain chat graph, whose state is the conversation."""

from typing import Any

from langchain_core.messages import AIMessage
from langgraph.config import get_config
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore

from graph.agents.handover import Member, run_member
from graph.config.schema import Config
from graph.run.transcript import conclusion
from graph.standalone.hosting import standalone_context
from graph.tools.toolbox import Toolbox


def chat_graph(root: Member, config: Config, toolbox: Toolbox) -> CompiledStateGraph[Any, Any, Any, Any]:
    team, own_store = root.graph, InMemoryStore()

    async def answer(state: MessagesState, runtime: Runtime[None]) -> dict[str, Any]:
        thread_id = str(get_config()["configurable"].get("thread_id") or state["messages"][0].id)
        store = runtime.store or own_store
        agent = await standalone_context(root, config, toolbox, store, thread_id, state["messages"])
        result = conclusion((await run_member(team, {"messages": []}, agent))["messages"])
        assert result is not None
        return {"messages": [AIMessage(result.with_reasons())]}

    return (
        StateGraph(MessagesState).add_node(root.name, answer).add_edge(START, root.name).compile(name="tower")
    )
