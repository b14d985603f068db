"""Messages that the asker sends while the team works."""

import asyncio

import pytest

from tests.support.model import PROFILES, delegate, slowly, status, together, use
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES, echo

NESTED = (
    NO_SERIES
    + '[teams.main]\nmembers = ["analysts", "doc_agent"]\n'
    + '[teams.analysts]\ndescription = "Numbers."\nmembers = ["data_agent", "code_agent"]\n'
)
CORRECTION = "only Tokyo, please"


def calls_by(world, agent):
    return [call for call in world.model.calls if call.agent == agent]


def analyst(release):
    """One query, begun when released, and then an answer."""

    async def script(call):
        if call.agent == "main":
            return "Revised." if call.used else delegate("data_agent", "Count.", final=True)
        if not call.used:
            await release.wait()
            return use("run_sql", sql="SELECT 1")
        return "Counted."

    return script


async def test_each_agent_of_a_nested_and_parallel_team_reads_the_message_once(world):
    release = asyncio.Event()

    async def script(call):
        if call.request == "my turn":
            return echo(call)
        if call.agent == "main":
            return "Revised." if call.used else delegate("analysts", "Count.", final=True)
        if call.agent == "analysts":
            return (
                "Both." if call.used else together(delegate("data_agent", "A"), delegate("code_agent", "B"))
            )
        await release.wait()
        if len(call.used) < 2:
            return use("search_history", query=f"step {len(call.used)}")
        return "Counted."

    world.model.script = script
    async with world.bot(NESTED):
        root = await world.ask("count the stores")
        await eventually(lambda: calls_by(world, "data_agent") and calls_by(world, "code_agent"))
        await world.say(CORRECTION, thread=root, files={"tokyo.csv": b"store\n1\n"})
        await world.ask("my turn", by=world.colleague, thread=root)
        release.set()
        await world.settled()
    assert world.answers(root) == ["Revised.", "You said: my turn"]
    seen = {
        agent: [call.text.count(CORRECTION + "\n[shared the file tokyo.csv]\n</request>") for call in calls]
        for agent in ("main", "analysts", "data_agent", "code_agent")
        if (calls := calls_by(world, agent))
    }
    assert seen == {"main": [0, 1, 0], "analysts": [0, 1], "data_agent": [0, 1, 1], "code_agent": [0, 1, 1]}
    assert world.model.calls[-1].text.count(CORRECTION) == 1  # as part of the history
    assert world.posts(root, "progress")[0].shown.count(f"*Your message* · {CORRECTION}") == 1


async def test_a_message_during_the_last_call_is_the_next_request(world):
    release = asyncio.Event()

    async def script(call):
        if call.agent == "main":
            return delegate("data_agent", "Count.", final=True) if call.request == "count" else echo(call)
        await release.wait()
        return "Counted."

    world.model.script = script
    async with world.bot(NO_SERIES):
        root = await world.ask("count")
        await eventually(lambda: calls_by(world, "data_agent"))
        await world.say(CORRECTION, thread=root)
        release.set()
        await world.settled()
    assert world.answers(root) == ["Counted.", f"You said: {CORRECTION}"]


async def test_a_kill_after_the_message_was_taken_neither_loses_nor_repeats_it(world):
    release, killed = asyncio.Event(), asyncio.Event()

    async def script(call):
        if call.agent == "data_agent" and call.used:
            await killed.wait()
        return await analyst(release)(call)

    world.model.script, config = script, NO_SERIES + 'takeover_after = "2s"\n'
    bot = await world.spawn(config)
    root = await world.ask("count")
    await eventually(lambda: calls_by(world, "data_agent"))
    await world.say(CORRECTION, thread=root)
    release.set()
    await eventually(lambda: CORRECTION in world.model.calls[-1].text, timeout=60)
    await bot.kill()
    killed.set()
    async with world.bot(config):
        await world.settled(timeout=60)
    assert world.answers(root) == ["Revised."]
    assert [call.text.count(CORRECTION) for call in world.model.calls] == [0, 0, 1, 1, 1]
    assert world.posts(root, "progress")[0].shown.count(CORRECTION) == 1


async def test_a_message_approves_nothing_and_retry_keeps_it(world):
    release = asyncio.Event()

    async def script(call):
        if call.agent == "main":
            return echo(call) if call.request.startswith("mail\n") else delegate("doc_agent", "Send.")
        if not call.used:
            await release.wait()
            return use("search_history", query="address")
        if "send_email" in call.used:
            return status(400)
        return use("send_email", to="a@example.com", subject="Figures", body="Up.")

    world.model.script = script
    async with world.bot(NO_SERIES):
        root = await world.ask("mail")
        await eventually(lambda: calls_by(world, "doc_agent"))
        await world.say("I approve it already", thread=root)
        release.set()
        card = await world.card(root)
        await world.settled()
        assert "Approve" in card.buttons
        assert not world.mail.messages
        await world.slack.click(world.member, card, "Approve")
        await world.slack.click(world.member, await world.post(root, "remark"), "Retry")
        await world.settled()
    assert calls_by(world, "doc_agent")[-1].text.count("I approve it already") == 1
    assert world.answers(root) == ["You said: mail\nI approve it already"]


@pytest.mark.parametrize("provider", ["mistral", "anthropic"])
async def test_servers_that_are_strict_about_message_order_are_steered_too(world, provider, monkeypatch):
    monkeypatch.setenv("SAMPLE_KEY", world.model.key)
    release, profile = asyncio.Event(), PROFILES[provider]
    world.model.script, world.model.profile = analyst(release), profile
    address = "".join(f'{key} = "{value}"\n' for key, value in profile.address(world.model.url).items())
    async with world.bot(f'{NO_SERIES}[model]\napi_key_env = "SAMPLE_KEY"\n{address}'):
        root = await world.ask("count")
        await eventually(lambda: calls_by(world, "data_agent"))
        await world.say(CORRECTION, thread=root)
        release.set()
        await world.settled()
    assert world.answers(root) == ["Revised."]
    assert world.model.calls[-1].messages[-1]["role"] == "user"


async def test_a_supervisor_that_routes_by_json_is_steered_in_a_streamed_direct_message(world):
    release = asyncio.Event()

    async def script(call):
        if call.agent == "main":
            return '{"answer": "Revised."}' if call.results else '{"next": "data_agent", "final": true}'
        reply = await analyst(release)(call)
        return slowly("Counted ", 1.5, "them.") if call.used else reply

    world.model.script = script
    async with world.bot(NO_SERIES + '[teams.main.model]\nrouting = "json"'):
        root = await world.slack.say(world.member, world.slack.dm(world.member), "count")
        await eventually(lambda: calls_by(world, "data_agent"))
        await world.say(CORRECTION, thread=root)
        release.set()
        await world.settled()
    assert world.answers(root) == ["Revised."]
    assert [message["role"] for message in world.model.calls[-1].messages[-2:]] == ["assistant", "user"]
    assert world.model.calls[-1].text.count(CORRECTION) == 1
    assert not world.slack.calls_to("chat.startStream")  # the specialist's words were not to be the answer
