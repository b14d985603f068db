import asyncio
import re

from graph.turn import Answer
from tests.support.model import delegate, together, use
from tests.support.team import clerk

NESTED = """
[teams.main]
members = ["code_team", "doc_agent"]
[teams.code_team]
description = "Builds things."
prompt = "Prefer small changes."
members = ["code_agent", "data_agent"]
"""


async def test_thanks_gets_a_direct_reply_and_no_steps(office):
    await office.open(lambda call: "You're welcome.")

    assert await office.ask("Thanks") == Answer("You're welcome.", ())
    assert not office.host.steps
    [call] = office.model.calls
    assert call.tools == ["code_agent", "data_agent", "doc_agent", "remember", "read_note"]
    assert (call.model, call.body["temperature"], call.request) == ("gpt-4o-mini", 0.1, "Thanks")
    assert re.search(r'by="Sample Member \(<@U0001>\)" at="\w+day [\d-]+ [\d:]+ Asia/Shanghai"', call.prompt)
    assert [agent for agent, read, written in office.host.usage if read and written] == ["main"]


async def test_control_returns_after_each_member_so_it_can_go_a_b_a(office):
    plan = [("data_agent", "Count."), ("doc_agent", "Describe."), ("data_agent", "Count.")]

    def script(call):
        if call.agent != "main":
            return f"{call.agent} did {call.task}"
        return delegate(*plan[len(call.results)]) if len(call.results) < 3 else call.results[1]

    await office.open(script)

    assert await office.ask() == Answer("doc_agent did Describe.", ("data_agent", "doc_agent", "data_agent"))
    assert [(step.name, step.detail) for step in office.host.steps.values()] == plan
    assert {step.state for step in office.host.steps.values()} == {"done"}


async def test_a_final_answer_arrives_unchanged_after_two_calls(office):
    essay = "A long <task>essay</task>. " * 500 + "The end."
    await office.open(lambda call: delegate("doc_agent", final=True) if call.agent == "main" else essay)

    assert await office.ask() == Answer(essay, ("doc_agent",))
    assert office.callers() == ["main", "doc_agent"]


async def test_independent_hand_overs_run_at_once(office):
    both_working = asyncio.Barrier(2)

    async def script(call):
        if call.agent == "main":
            return together(delegate("code_agent", final=True), delegate("doc_agent", final=True))
        await both_working.wait()
        return call.agent

    await office.open(script)

    assert (await office.ask()).text == "code_agent\n\ndoc_agent"


async def test_a_router_decides_once(office):
    await office.open(
        lambda call: delegate("code_agent") if call.agent == "main" else "print(1)",
        '[teams.main]\nmode = "router"',
    )

    assert await office.ask() == Answer("print(1)", ("code_agent",))
    assert office.callers() == ["main", "code_agent"]


async def test_a_sequence_passes_each_result_on_with_no_routing_calls(office):
    await office.open(
        lambda call: f"work {len(office.model.calls)}",
        '[teams.main]\nmode = "sequential"\nmembers = ["doc_agent", "code_agent", "doc_agent"]',
    )

    assert (await office.ask()).text == "work 3"
    assert office.callers() == ["doc_agent", "code_agent", "doc_agent"]
    assert [re.findall(r"work \d", call.prompt) for call in office.model.calls] == [
        [],
        ["work 1"],
        ["work 2"],
    ]


async def test_only_the_result_of_a_sub_team_goes_up(office):
    def script(call):
        if call.agent == "main":
            return call.results[0] if call.results else delegate("code_team", "Build it.")
        if call.agent == "code_team":
            return "It is built." if call.results else delegate("code_agent", "Inner task.")
        return "Inner result."

    await office.open(script, NESTED)

    assert await office.ask() == Answer("It is built.", ("code_team",))
    assert "Inner" not in str(office.model.calls[-1].body)
    inner = office.model.calls_by("code_team")[0]
    assert (inner.task, inner.tools) == ("Build it.", ["code_agent", "data_agent", "read_note"])
    assert "Prefer small changes." in inner.system
    team, agent = office.host.steps.values()
    assert (team.parent_id, agent.parent_id) == (None, team.id)


async def test_a_specialist_sees_no_routing_and_cannot_delegate(office):
    def script(call):
        if call.agent == "main":
            plan = [delegate("code_agent", "First task."), delegate("clerk", "Second task.", final=True)]
            return plan[len(call.results)]
        if call.agent == "clerk":
            return call.results[0] if call.results else delegate("code_agent", "Do my work.")
        return "First result."

    await office.open(script, clerk("look_up"))
    answer = await office.ask("My own words.")

    assert '"code_agent" is not available' in answer.text
    seen = office.model.calls_by("clerk")[0]
    assert (seen.task, seen.request, seen.tools) == ("Second task.", "My own words.", ["look_up"])
    assert "First" not in seen.text
    assert len(office.model.calls_by("code_agent")) == 1


async def test_a_specialist_gets_the_previous_answer_whatever_its_task_says(office):
    await office.open(
        lambda call: delegate("doc_agent", "email", final=True) if call.agent == "main" else "Ok"
    )
    previous = "Sales rose by 12.5%. " * 300
    await office.hear("An older answer.", previous, speaker=None)
    await office.ask("Email that to team@example.com")

    seen = office.model.calls_by("doc_agent")[0].prompt
    assert previous in seen
    assert "older answer" not in seen


async def test_models_and_prompts_vary_by_member_and_channel(office):
    config = """
        [model]
        name = "from-config"
        [agents.code_agent]
        model = { name = "coder", temperature = 0.7 }
        avoid = "Poems."
        [teams.solo]
        members = ["code_agent"]
        [channels.C0002]
        team = "solo"
        prompt = "This is the {support} channel."
    """
    await office.open(
        lambda call: "Ok" if call.task else delegate("code_agent", final=True),
        config,
        model="from-environment",
    )
    await office.ask()
    await office.move_to("C0002")
    await office.ask()

    assert [
        (c.agent, c.model, c.body["temperature"], "{support}" in c.system) for c in office.model.calls
    ] == [
        ("main", "from-environment", 0.1, False),
        ("code_agent", "coder", 0.7, False),
        ("solo", "from-environment", 0.1, True),
        ("code_agent", "coder", 0.7, True),
    ]
    assert "Not for: Poems." in office.model.calls[0].system
    assert "run_python" in office.model.calls[1].tools


async def test_a_long_result_is_a_digest_above_and_whole_for_specialists_and_the_thread(office):
    report = " ".join(f"finding{number}" for number in range(2000))

    def script(call):
        if call.agent == "data_agent":
            return report
        if call.agent == "doc_agent":
            [name] = re.findall(r"data_agent-\w+", call.prompt)
            return f"whole: {call.results[0] == report}" if call.results else use("read_note", name=name)
        if len(call.results) < 2:
            return delegate(["data_agent", "doc_agent"][len(call.results)])
        return call.results[1] + "\n" + re.search(r"\{\{note:.*\}\}", call.results[0])[0]

    await office.open(script)

    assert (await office.ask()).text == f"whole: True\n{report}"
    after_digest = office.model.calls_by("main")[1]
    assert len(after_digest.results[0].split()) < 250
    assert after_digest.tools == office.model.calls[0].tools


async def test_a_digest_keeps_the_rows_of_a_table_whole(office):
    table = "\n".join(f"| region {number} | {number * 1000} |" for number in range(500))
    await office.open(lambda call: table if call.task else "Ok" if call.results else delegate("data_agent"))
    await office.ask()

    lines = office.model.calls[-1].results[0].splitlines()
    assert len(lines) > 20
    assert all(line.startswith("[") or line in table.splitlines() for line in lines)


async def test_agents_are_told_where_they_are_what_exists_and_what_was_asked_earlier(office, monkeypatch):
    monkeypatch.setenv("SHOP_URL", "postgresql:///never-opened")
    await office.open(
        lambda call: "Ok" if call.task else delegate("doc_agent", final=True),
        '[databases.shop]\nurl_env = "SHOP_URL"\ndescription = "Orders."',
    )
    await office.hear("Leave out add-ons from now on.")
    await office.hear("Will do.", "Another answer.", speaker=None)
    await office.ask(setting="You are in a Slack thread, in #sales.")

    supervisor, specialist = office.model.calls
    assert "shop (a database) Orders." in supervisor.prompt
    for call in (supervisor, specialist):
        assert "in #sales" in call.system
        assert re.search(r'at="[\d-]+ \d\d:\d\d UTC">\nLeave out add-ons', call.prompt)


async def test_a_task_keeps_its_opening_and_its_tools_across_a_restart(office, files):
    def script(call):
        if call.agent == "main":
            return delegate("clerk", final=True)
        return "Paid." if call.results else use("pay", to="a")

    await office.open(script, clerk("pay"))
    await office.ask()
    await files.add("later.txt", b"Shared during the wait.")
    office.host.decide()
    await office.open(script, clerk("pay", "look_up"))
    await office.resume()

    before, after = office.model.calls_by("clerk")
    assert (after.messages[:2], after.tools) == (before.messages, before.tools)
