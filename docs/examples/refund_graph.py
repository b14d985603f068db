"""A sample graph that asks before it pretends to refund. It needs no model."""

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


def refund(state: MessagesState) -> dict[str, object]:
    request = state["messages"][-1].text
    share = interrupt(
        {"question": f"How much of this should be refunded? {request}", "options": ["All", "Half"]}
    )
    return {"messages": [("ai", f"Refunded: {share}. (This is a sample, so no money moved.)")]}


graph = StateGraph(MessagesState).add_node(refund).add_edge(START, "refund").compile()
