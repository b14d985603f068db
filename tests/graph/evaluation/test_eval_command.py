import asyncio
import json
import re

import pytest
from typer.testing import CliRunner

from bot.cli.app import app
from graph.config.roster import BUILT_IN_AGENTS
from graph.evaluation.cases import STARTER_CASES, read_cases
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
    cases = read_cases(STARTER_CASES, BUILT_IN_AGENTS)
    for is_english in (True, False):
        routes = {case.route for case in cases if case.request.isascii() == is_english}
        assert routes >= {(), *((name,) for name in BUILT_IN_AGENTS)}
