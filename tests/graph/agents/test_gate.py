import asyncio
import re

import pytest

from graph.errors import InvalidArguments, ToolError
from graph.thread.notes import ThreadNotes
from graph.turn import Answer, Paused
from tests.support import sample_tools
from tests.support.model import delegate, together, use
from tests.support.team import clerk

NESTED = """
[teams.main]
members = ["back_office", "clerk"]
[teams.back_office]
members = ["clerk"]
"""


def errand(*calls):
    """The clerk makes these calls at once, and answers with their results."""

    def script(call):
        if call.agent == "main":
            return delegate("clerk", final=True)
        return " | ".join(call.results) if call.results else together(*calls)

    return script


async def test_nested_and_parallel_actions_are_decided_one_by_one_and_nothing_repeats(office):
    def script(call):
        if call.results:
            return " | ".join(call.results)
        if call.agent == "main":
            return together(delegate("back_office", "deep"), delegate("clerk", "shallow"))
        if call.agent == "back_office":
            return delegate("clerk", "deep")
        if call.task == "shallow":
            return use("pay", to="c")
        return together(use("pay", to="a"), use("look_up", item="safe"), use("pay", to="b"))

    config, host = NESTED + clerk("pay", "look_up"), office.host
    await office.open(script, config)

    assert await office.ask() == Paused()
    assert {action.arguments["to"]: action.path for action in host.actions.values()} == {
        "a": ("back_office", "clerk"),
        "b": ("back_office", "clerk"),
        "c": ("clerk",),
    }
    assert [name for name, state in host.states() if state != "waiting"] == ["look_up"]
    steps = set(host.steps)

    assert await office.resume() == Paused()
    host.decide(to="b")
    await office.open(script, config)
    assert await office.resume() == Paused()
    assert sample_tools.ran == [("look_up", "safe"), ("pay", "b")]
    assert len(office.model.calls) == 4

    host.decide(False, to="c")
    assert await office.resume() == Paused()
    host.decide(to="a")
    answer = await office.resume()

    pins = "with pins {'rate': 2}"
    assert answer.text == f"paid a {pins} | found safe | paid b {pins} | Rejected by a person."
    assert sample_tools.ran == [("look_up", "safe"), ("pay", "b"), ("pay", "a")]
    assert len(office.model.calls) == 8
    assert set(host.steps) == steps
    assert sorted(state for _, state in host.states()) == ["declined", *["done"] * 6]


async def test_the_same_call_in_a_later_turn_needs_its_own_approval(office):
    await office.open(errand(use("pay", to="a"), use("pay", to="a")), clerk("pay"))
    await office.ask()
    office.host.decide(to="a")
    await office.resume()

    assert await office.ask() == Paused()
    assert len(office.host.actions) == 2
    assert sample_tools.ran == [("pay", "a")]


async def test_a_declined_action_gets_no_second_card(office):
    def script(call):
        if call.agent == "main":
            return delegate("clerk", final=True)
        return call.results[1] if len(call.results) == 2 else use("pay", to="a")

    await office.open(script, clerk("pay"))
    await office.ask()
    office.host.decide(False)

    assert "declined already" in (await office.resume()).text
    assert len(office.host.actions) == 1


async def test_null_leaves_an_optional_argument_out(office):
    await office.open(errand(use("look_up", item="x", times=None)), clerk("look_up"))

    assert (await office.ask()).text == "found x"


async def test_a_huge_result_is_cut_and_kept_as_a_note(office):
    await office.open(errand(use("recite")), clerk("recite"))
    shown = (await office.ask()).text

    assert len(shown) < 61_000
    name = re.search(r"The note (\S+) has all of it", shown)[1]
    assert await ThreadNotes(office.pool, office.thread_id).read(name) == sample_tools.EPIC


async def test_a_rule_gates_a_safe_tool_and_removing_the_rule_does_not_release_it(office):
    await office.open(
        errand(use("look_up", item="x")), clerk("look_up") + '[channels.C0001.approvals."look*"]'
    )
    assert await office.ask() == Paused()

    await office.open(config=clerk("look_up"))
    assert await office.resume() == Paused()
    assert not sample_tools.ran


async def test_an_action_whose_tool_has_gone_fails_through_the_host(office):
    await office.open(errand(use("pay", to="a")), clerk("pay"))
    await office.ask()
    assert office.team.can_perform("C0001", ("clerk",), "pay")
    assert not office.team.can_perform("C0001", ("back_office", "clerk"), "pay")

    await office.open(config=clerk("look_up") + clerk("pay", name="cashier"))
    assert not office.team.can_perform("C0001", ("clerk",), "pay")
    office.host.decide(to="a")
    assert "ToolError: This tool is not available" in (await office.resume()).text
    assert not sample_tools.ran


async def test_bad_arguments_and_bugs_go_back_to_the_agent_without_a_card(office):
    await office.open(errand(use("pay", to=7), use("pay"), use("crash")), clerk("pay", "crash"))

    assert (await office.ask()).text.split(" | ") == [
        "Error: to: 7 is not of type 'string'.",
        "Error: to: This is required.",
        "Error: crash failed: KeyError: 'a bug'",
    ]
    assert not office.host.actions


async def test_an_approved_action_that_crashes_has_an_unknown_outcome(office):
    await office.open(errand(use("crash")), clerk("crash") + "[approvals.crash]")
    await office.ask()
    office.host.decide()

    assert "OutcomeUnknown" in (await office.resume()).text


async def test_waiting_for_people_is_not_timed_but_an_action_that_hangs_is(office):
    config = clerk("wait_forever") + "[approvals.wait_forever]\n"
    await office.open(errand(use("wait_forever")), config)
    await office.ask()
    await office.open(config=config + '[limits]\nturn_time = "0.2s"')
    await asyncio.sleep(0.2)
    office.host.decide()

    assert "time limit" in (await office.resume()).text
    assert sample_tools.ran == [("wait_forever", None)]
    assert ("wait_forever", "failed") in office.host.states()


async def test_edited_arguments_are_checked_by_field_and_previewed(office):
    await office.open(config=clerk("pay"))

    assert (await office.team.preview(office.thread_id, "pay", {"to": "a"})).facts == ("Pays a.",)
    with pytest.raises(InvalidArguments) as refused:
        await office.team.preview(office.thread_id, "pay", {"to": None})
    assert list(refused.value.problems) == ["to"]
    with pytest.raises(ToolError, match="not available"):
        await office.team.preview(office.thread_id, "send_email", {})


@pytest.mark.parametrize("method", ["tell", "settle", "spent"])
async def test_what_the_host_raises_is_never_a_tool_result(office, method):
    failure = TimeoutError("the host's own")

    async def fail(*arguments):
        raise failure

    await office.open(errand(use("announce"), use("pay", to="a")), clerk("announce", "pay"))
    setattr(office.host, method, fail)

    with pytest.raises(TimeoutError) as raised:
        await office.ask()
    assert raised.value is failure


async def test_a_database_error_of_an_operators_tool_is_that_tools_failure(office):
    await office.open(errand(use("break_database")), clerk("break_database"))

    assert "break_database failed: OperationalError" in (await office.ask()).text
    assert sample_tools.ran == [("break_database", None)]


async def test_a_reply_can_make_only_so_many_calls(office):
    calls = [use("pay", to=f"person {number}") for number in range(40)]
    await office.open(errand(*calls), clerk("pay"))
    await office.ask()

    assert len(office.host.actions) == 16
    office.host.decisions = dict.fromkeys(office.host.actions, False)
    assert (await office.resume()).text.count("at most 16 calls") == 24


@pytest.mark.parametrize("config", ["", NESTED.replace('["clerk"]', '["doc_agent"]')])
async def test_a_paused_turn_ends_if_its_member_has_left_the_team(office, config):
    def script(call):
        if call.results:
            return call.results[-1]
        plan = {"main": delegate("back_office"), "back_office": delegate("clerk")}
        return plan.get(call.agent, use("pay", to="a"))

    await office.open(script, NESTED + clerk("pay"))
    await office.ask()
    office.host.decide(to="a")
    await office.open(config=config + clerk("pay"))

    assert "is not available" in (await office.resume()).text
    assert not sample_tools.ran


async def test_private_tools_are_not_offered_briefed_or_run_where_they_are_off(office):
    await office.open(errand(use("vault")), clerk("vault", "look_up"))

    assert "is not available" in (await office.ask(private_tools=False)).text
    assert not sample_tools.ran
    assert "vault" not in str(office.model.calls[1].body)
    assert all("switched off here" in call.text for call in office.model.calls)

    assert await office.ask() == Answer("gold", ("clerk",))
    assert "three shelves" in office.model.calls[-1].prompt


async def test_a_side_turn_knows_what_waits_and_leaves_it_waiting(office):
    paying = errand(use("pay", to="a"))
    await office.open(lambda call: "It goes to a." if call.request == "Who?" else paying(call), clerk("pay"))
    await office.ask()
    paused = office.turn

    assert (await office.ask("Who?", pending=("pay to a",))).text == "It goes to a."
    assert "pay to a" in office.model.calls[-1].prompt
    assert "a message never does" in office.model.calls[-1].prompt

    office.host.decide(to="a")
    assert (await office.resume(paused)).text.startswith("paid a")
