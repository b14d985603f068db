import asyncio
import json
import re

import pytest
from typer.testing import CliRunner

from bot.cli.app import app
from graph.config.roster import BUILT_IN_AGENTS, WORKSPACE_AGENT
from graph.evaluation.cases import starter_cases
from graph.evaluation.expectations import holds
from tests.support import sample_tools
from tests.support.model import ScriptedModel, delegate, status, use
from tests.support.settings import environ  # noqa: F401
from tests.support.team import clerk

CASES = [
    {"request": "hello", "route": [], "rating": "up"},
    {"request": "clerk", "route": ["clerk"]},
    {"request": "clerk doc_agent", "route": ["clerk", "doc_agent"]},
    {"request": "doc_agent", "route": ["code_agent"]},
]


def as_named(call):
    """Routes to the members that the request names."""
    plan = [word for word in call.request.split() if word in call.tools][len(call.results) :]
    return delegate(plan[0]) if plan else "An answer."


@pytest.fixture
async def model(environ, tmp_path):  # noqa: F811
    (tmp_path / "cases.jsonl").write_text("\r\n".join(map(json.dumps, CASES)) + "\r\n\r\n", "utf-8-sig")
    (tmp_path / "tower.toml").write_text(clerk("look_up"))
    sample_tools.ran.clear()
    async with ScriptedModel(as_named) as model:
        environ.update(OPENAI_BASE_URL=model.url, OPENAI_API_KEY=model.key)
        yield model


async def evaluate(*arguments):
    return await asyncio.to_thread(CliRunner().invoke, app, ["eval", "cases.jsonl", *arguments])


async def test_routes_are_scored_without_running_any_member(model):
    result = await evaluate("--min-accuracy", "0.75", "--max-tokens", "64")

    assert result.exit_code == 0
    assert "Accuracy: 3/4 (75%)" in result.stdout
    assert re.search(r"^clerk > doc_agent +1/1", result.stdout, re.MULTILINE)
    assert re.search(r"^code_agent +0 +0 +0 +0 +1$", result.stdout, re.MULTILINE)
    assert f"Tokens: {sum(call.size // 4 for call in model.calls):,} in" in result.stdout
    assert {(call.agent, call.body["max_completion_tokens"]) for call in model.calls} == {("main", 64)}


async def test_too_low_an_accuracy_fails(model):
    result = await evaluate("--min-accuracy", "0.8", "--first-step")

    assert (result.exit_code, len(model.calls)) == (1, 4)
    assert "Accuracy: 3/4" in result.stdout


async def test_flat_credits_the_member_that_holds_the_tool_and_runs_none(model):
    model.script = lambda call: (
        use("look_up", item="x") if "clerk" in call.request and not call.results else "Ok"
    )
    result = await evaluate("--flat")

    assert "Accuracy: 2/4" in result.stdout
    assert {"run_python", "run_sql", "read_document", "look_up"} <= set(model.calls[0].tools)
    assert not sample_tools.ran


async def test_a_failed_case_is_a_miss_and_a_dead_model_is_an_error(model):
    model.script = lambda call: status(404) if call.request == "hello" else as_named(call)
    assert "Accuracy: 2/4" in (await evaluate()).stdout

    model.script = lambda call: status(404)
    assert "was not found" in str((await evaluate()).exception)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "has no cases"),
        ('\n{"request": "x"}', "line 2: expected a JSON object"),
        ('{"request": "x", "expected": " "}', "expected.0: String should match"),
        ('{"request": "x", "expected": 1, "files": ["gone.csv"]}', "line 1: there is no file gone.csv"),
        (
            '{"request": "x", "route": ["clark"]}',
            'line 1: the team has no member "clark". Did you mean "clerk"?',
        ),
    ],
)
async def test_a_bad_file_is_refused_before_any_call(model, tmp_path, content, complaint):
    (tmp_path / "cases.jsonl").write_text(content)

    assert complaint in str((await evaluate()).exception)
    assert not model.calls


def test_the_starter_set_covers_every_built_in_agent_in_both_languages():
    members = [*BUILT_IN_AGENTS, WORKSPACE_AGENT]
    for is_english in (True, False):
        routes = {case.route for case in starter_cases(members) if case.request.isascii() == is_english}
        assert routes >= {(), *((name,) for name in members)}
    assert len(starter_cases(BUILT_IN_AGENTS)) == 24


async def test_answers_are_judged_with_files_and_earlier_turns_and_no_gated_tool_runs(model, tmp_path):
    def script(call):
        if call.agent == "main":
            return delegate("data_agent" if "total" in call.request else "clerk", final=True)
        if call.results:
            return call.results[0]
        if call.agent == "data_agent":
            region = re.search(r"only the (\w+)", call.prompt)[1]
            return use("run_sql", sql=f"SELECT sum(amount) FROM sales WHERE region = '{region}'")
        return use("pay", to="Sam") if call.request == "pay" else use("look_up", item="x")

    model.script = script
    (tmp_path / "sales.csv").write_text("region,amount\nnorth,1000\nsouth,7\nnorth,250.4\n")
    (tmp_path / "tower.toml").write_text(clerk("look_up", "pay") + "\n[channels.C0OPS.approvals.look_up]\n")
    total = {
        "request": "total",
        "files": ["sales.csv"],
        "earlier": [{"role": "user", "content": "only the north"}],
    }
    cases = [
        total | {"expected": 1250, "route": ["data_agent"]},
        total | {"expected": 1257},
        {"request": "pay", "expected": ["not done", "approval"]},
        {"request": "look", "expected": "found x"},
    ]
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    result = await evaluate()

    assert "Answers: 2/4 (50%)\nAccuracy: 2/4" in result.stdout
    assert re.search(r"total \[1257, but '.*1250.4", result.stdout)
    assert not sample_tools.ran


@pytest.mark.parametrize(
    ("answer", "expected", "verdict"),
    [
        ("It is **$1,250.40**.", "1250.4", True),
        ("It is 1250.44", "1,250", True),
        ("It is 12500, or 1.125", "125", False),
        ("Q3 had 30", "3", False),
        ("pages 10-12", "12", True),
        ("a loss of -$12", "12", False),
        ("共有42条", "42", True),
        ("The NORTH\nEast led", "north east", True),
        ("Nothing", "no", False),
        ("销售额最高的是华东地区", "华东", True),
        ("Due 2026-03-01.", "2026-03-01", True),
    ],
)
def test_what_counts_as_holding_the_expected_value(answer, expected, verdict):
    assert holds(answer, expected) is verdict
