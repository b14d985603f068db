import pytest

from tests.support import sample_tools
from tests.support.model import delegate, hang, together, use
from tests.support.team import clerk


async def test_endless_delegation_ends_with_the_best_result_and_the_reason(office):
    await office.open(
        lambda call: (
            delegate("doc_agent", f"Draft {len(call.results)}") if call.agent == "main" else call.task
        ),
        "[limits]\nmax_delegations = 3",
    )
    answer = await office.ask()

    assert answer.text == "Draft 2\n\n_Stopped early: the work reached its limit of 3 hand-overs._"
    assert answer.route == ("doc_agent",) * 3


async def test_one_reply_cannot_pass_the_cap_on_hand_overs(office):
    flood = together(*(delegate("doc_agent", f"Part {number}") for number in range(30)))
    await office.open(
        lambda call: flood if call.agent == "main" else call.task, "[limits]\nmax_delegations = 2"
    )

    assert (await office.ask()).text.startswith("Part 0\n\nPart 1\n\n_Stopped early")
    assert office.callers() == ["main", "doc_agent", "doc_agent"]


@pytest.mark.parametrize(("cycle", "handed"), [(["doc_agent"], 1), (["doc_agent", "code_agent"], 4)])
async def test_repeated_hand_overs_are_a_loop(office, cycle, handed):
    await office.open(
        lambda call: delegate(cycle[len(call.results) % len(cycle)]) if call.agent == "main" else "A result."
    )
    answer = await office.ask()

    assert answer.text.startswith("A result.\n\n_Stopped early: the same task was being handed to doc_agent")
    assert len(answer.route) == handed


async def test_a_specialist_has_a_cap_on_steps_and_the_answer_says_so(office):
    def script(call):
        if call.agent == "main":
            return f"So far: {call.results[0]}" if call.results else delegate("clerk")
        return use("look_up", item=f"item {len(call.results)}")

    await office.open(script, clerk("look_up") + "[limits]\nmax_steps = 2")
    answer = await office.ask()

    assert len(sample_tools.ran) == 2
    assert "found item 1" in answer.text
    assert answer.text.endswith("_Stopped early: clerk reached its limit of 2 steps._")


async def test_a_specialist_knows_its_budget_and_concludes_in_a_last_call_without_tools(office):
    def script(call):
        if call.agent == "main":
            return delegate("clerk", final=True)
        if "used all your tool calls" in call.text:
            return "I found two items, but not the total."
        return use("look_up", item=f"item {len(call.results)}")

    await office.open(script, clerk("look_up") + "[limits]\nmax_steps = 2")

    reason = "_Stopped early: clerk reached its limit of 2 steps._"
    assert (await office.ask()).text == f"I found two items, but not the total.\n\n{reason}"
    last = office.model.calls[-1]
    assert "at most 2 rounds" in last.system
    assert last.body["tool_choice"] == "none"


async def test_a_supervisor_that_only_calls_unknown_tools_is_stopped(office):
    await office.open(lambda call: use("no such.tool"), "[limits]\nmax_steps = 1\nmax_delegations = 1")

    assert (await office.ask()).text.endswith("main reached its limit of steps._")


@pytest.mark.parametrize("stuck", [hang(), use("wait_forever")], ids=["model", "tool"])
async def test_the_time_cap_ends_what_hangs(office, stuck):
    await office.open(
        lambda call: delegate("clerk") if call.agent == "main" else stuck,
        clerk("wait_forever") + '[limits]\nturn_time = "0.5s"',
    )

    assert (await office.ask()).text.endswith("the work reached its time limit of 0.5 seconds._")
    assert "working" not in dict(office.host.states()).values()


async def test_a_sequence_does_not_go_on_from_unfinished_work(office):
    config = '[teams.main]\nmode = "sequential"\nmembers = ["clerk", "doc_agent"]\n[limits]\nmax_steps = 1\n'
    await office.open(lambda call: use("look_up", item="x"), config + clerk("look_up"))

    assert (await office.ask()).route == ("clerk",)
