"""The graph that `langgraph.json` names, with no Slack and no Postgres."""

import re
from pathlib import Path

import pytest
from langchain_core.tracers.context import collect_runs
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from graph.build import graph
from tests.support.model import ScriptedModel, delegate, use
from tests.support.smtp import smtp_server

THREAD = {"configurable": {"thread_id": "one"}}
CALLS = {
    "write": ("code_agent", use("run_python", code="open('n.csv', 'w').write('n\\n40\\n2\\n')")),
    "total": ("data_agent", use("run_sql", sql="SELECT sum(n) FROM n")),
    "email": ("doc_agent", use("send_email", to="ann@example.com", subject="Total", body="It is 42.")),
}


def script(call):
    agent, tool_call = CALLS[call.request]
    if call.agent == "main":
        return delegate(agent, final=True)
    return call.results[-1] if call.results else tool_call


@pytest.fixture
async def setting(monkeypatch, tmp_path):
    async with ScriptedModel(script) as model, smtp_server() as mailbox:
        variables = {
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": model.key,
            "TOWER_MODEL": "scripted",
            "TOWER_DATA_DIR": str(tmp_path),
            "SMTP_URL": mailbox.url,
            "SMTP_FROM": "tower@example.com",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path)
        yield model, mailbox


async def say(team, text):
    return await team.ainvoke({"messages": [{"role": "user", "content": text}]}, THREAD)


def spans(run):
    yield run.run_type, run.name
    for child in run.child_runs:
        yield from spans(child)


async def test_plain_messages_are_answered_with_files_earlier_queries_and_tool_spans(setting):
    model, _ = setting
    async with graph() as compiled:
        team = compiled.copy({"checkpointer": InMemorySaver()})
        await say(team, "write")
        with collect_runs() as trace:
            state = await say(team, "total")
        await say(team, "total")

    assert "42" in state["messages"][-1].text
    assert ("tool", "run_sql") in [span for run in trace.traced_runs for span in spans(run)]
    assert "Earlier queries in this thread" in model.calls[-1].text


@pytest.mark.parametrize(
    ("resume", "sent"),
    [({"decisions": [{"type": "approve"}]}, 1), ({"decisions": [{"type": "reject"}]}, 0), ("yes", 0)],
)
async def test_a_gated_tool_waits_for_a_decision(setting, resume, sent):
    _, mailbox = setting
    async with graph() as compiled:
        team = compiled.copy({"checkpointer": InMemorySaver()})
        [pause] = (await say(team, "email"))["__interrupt__"]
        assert (pause.value["action_requests"][0]["name"], mailbox.messages) == ("send_email", [])
        await team.ainvoke(Command(resume=resume), THREAD)

    assert len(mailbox.messages) == sent


async def test_the_drawing_names_every_member_as_the_docs_show(setting):
    async with graph() as compiled:
        nodes = set(compiled.get_graph(xray=True).nodes)
        [(_, root)] = compiled.get_subgraphs()

    assert {f"main:{agent}:model" for agent in ("code_agent", "data_agent", "doc_agent")} <= nodes
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()
    drawn = set(re.findall(r"(\w+) -\.?-> (\w+);", page))
    assert drawn == {(edge.source, edge.target) for edge in root.get_graph().edges}


async def test_an_operators_graph_alone_needs_no_key(setting, monkeypatch, tmp_path):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    (tmp_path / "tower.toml").write_text(
        'agents.own.graph = "tests.support.own_graphs:nested"\n'
        'teams.main = { mode = "sequential", members = ["own"] }'
    )
    async with graph() as team:
        assert (await say(team, "Ada"))["messages"][-1].text == "Hello, Ada"
