"""Sample graphs, written as LangGraph's documentation teaches, with no knowledge of Threadtower.

Each notes what it does in the file that SAMPLE_JOURNAL names, since tests kill the process that runs it.
"""

import asyncio
import os
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.types import interrupt
from pydantic import BaseModel, field_validator


def note(line):
    with Path(os.environ["SAMPLE_JOURNAL"]).open("a") as journal:
        print(line, file=journal)


def _model():
    return ChatOpenAI(model="sample", base_url=os.environ["OPENAI_BASE_URL"], use_responses_api=False)


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    note(f"refunded {amount} on {order}")
    return f"Refunded {amount}."


class Order(BaseModel):
    item: str


class Shipping(TypedDict, total=False):
    request: str
    order: Order
    speed: str
    shipped: int
    receipt: str


def look_up(state):
    note("looked up")
    return {"order": Order(item=state["request"])}


def choose(state):
    speed = interrupt({"question": "How fast?", "options": ["Express", "Standard"]})
    return {"speed": f"{speed} to {interrupt('Where to?')}"}


def ship(state, config):
    note("shipped")
    count, asker = state.get("shipped", 0) + 1, config["configurable"]["asker"]
    return {
        "shipped": count,
        "receipt": f"Parcel {count}: {state['order'].item}, {state['speed']}, {asker.name}.",
    }


shipping = StateGraph(Shipping).add_sequence([look_up, choose, ship]).add_edge(START, "look_up").compile()
stepwise = (
    StateGraph(Shipping)
    .add_node(look_up)
    .add_node("send", lambda state: note("sent") or {"receipt": "Sent."})
    .add_edge(START, "look_up")
    .add_edge("look_up", "send")
    .compile(interrupt_before=["send"])
)


def refunds():
    return create_agent(_model(), [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})])


def refunds_call_by_call():
    review = HumanInTheLoopMiddleware({"refund": True}, interrupt_mode="per_call")
    return create_agent(_model(), [refund], middleware=[review])


def deep(config):
    from deepagents import create_deep_agent

    return create_deep_agent(_model(), [refund], interrupt_on={"refund": True})


class Seats(BaseModel):
    seats: int

    @field_validator("seats")
    @classmethod
    def in_pairs(cls, seats):
        if seats % 2:
            raise ValueError("seats come in pairs")
        return seats


def _asking(name, value, **options):
    def node(state):
        answer = interrupt(value, **options)
        note(f"{name}: {answer!r}")
        return {}

    return name, node


_INBOX = {
    "action_request": {"action": "post", "args": {"text": "Hello"}},
    "config": {"allow_accept": True, "allow_edit": True, "allow_respond": True, "allow_ignore": True},
    "description": "Post this?",
}
_ELICITATION = {
    "type": "mcp_elicitation",
    "tool_name": "deploy",
    "requests": [
        {"key": "a", "mode": "url", "message": "Sign the form.", "url": "https://example.com/form"},
        {
            "key": "b",
            "mode": "form",
            "message": "Which region?",
            "requested_schema": {"type": "object", "properties": {"region": {"type": "string"}}},
        },
    ],
}
all_at_once = StateGraph(MessagesState)
for _name, _node in [
    _asking("form", "How many seats?", response_schema=Seats),
    _asking("boolean", {"question": "Go ahead?", "cost": 12}, response_schema=bool),
    _asking("number", "How old?", response_schema=int),
    _asking("inbox", [_INBOX]),
    _asking("mcp", _ELICITATION),
]:
    all_at_once.add_node(_name, _node).add_edge(START, _name)


async def work(state):
    request = state["messages"][-1].text
    note(f"began {request}")
    if request == "fail":
        raise KeyError("no such order")
    try:
        await asyncio.sleep(3600 if request == "hang" else 0)
    finally:
        note(f"ended {request}")
    return {
        "messages": [("ai", "Heard " + ", ".join(m.text for m in state["messages"] if m.type == "human"))]
    }


worker = StateGraph(MessagesState).add_node(work).add_edge(START, "work")


def _journal():
    return Path(os.environ["SAMPLE_JOURNAL"]).read_text()


async def hang_once(state):
    if "hanging" not in _journal():
        note("hanging")
        await asyncio.sleep(3600)
    return {"messages": [("ai", "Got through.")]}


slow = StateGraph(MessagesState).add_node("prepare", lambda state: note("prepared")).add_node(hang_once)
slow.add_edge(START, "prepare").add_edge("prepare", "hang_once")


@entrypoint()
def functional(request: str, *, previous: dict | None = None):
    return {"said": [*(previous or {}).get("said", []), request]}


@entrypoint()
def remembering(request: str, *, store: BaseStore):
    store.put(("wishes",), request, {})
    return sorted(item.key for item in store.search(("wishes",)))


@task
def draft(topic):
    return f"On {topic}"


@entrypoint()
def essay(topic: str):
    return f"{draft(topic).result()}, {interrupt('Which tone?')}"


@entrypoint()
def clashing(request: str):
    from graph import helper

    return helper(request)


@dataclass
class Greeting:
    word: str = "Hello"


def greet(state, runtime: Runtime[Greeting]):
    return {"messages": [("ai", f"{runtime.context.word}, {state['messages'][-1].text}")]}


@asynccontextmanager
async def nested():
    inner = StateGraph(MessagesState).add_node(greet).add_edge(START, "greet").compile(checkpointer=False)
    yield StateGraph(MessagesState, Greeting).add_node("inner", inner).add_edge(START, "inner")


def mail(state):
    """Asks for a review by hand, in the shape that `HumanInTheLoopMiddleware` uses."""
    arguments = {"to": state["messages"][-1].text.split()[1], "subject": "Figures"}
    rule = {"action_name": "mail", "allowed_decisions": ["approve", "edit", "reject"]}
    asked = {"action_requests": [{"name": "mail", "args": arguments}], "review_configs": [rule]}
    [decision] = interrupt(asked)["decisions"]
    if decision["type"] != "reject":
        note("{to}|{subject}".format(**decision.get("edited_action", {}).get("args", arguments)))
    return {"messages": [("ai", "Dealt with.")]}


mailing = StateGraph(MessagesState).add_node(mail).add_edge(START, "mail")


def transfer(amount: int) -> str:
    """An operator's tool that asks before it acts."""
    if interrupt({"question": f"Transfer {amount}?", "options": ["Yes", "No"]}) != "Yes":
        return "Not transferred."
    reference = interrupt("Which reference?")
    note(f"transferred {amount} as {reference}")
    return "Transferred."
