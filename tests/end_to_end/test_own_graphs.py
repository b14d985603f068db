"""Operators' graphs, unchanged, through Slack."""

import shutil

import pytest

from bot.database.pool import open_pool
from bot.runs.forgetting import forget
from tests.support import own_graphs, routines
from tests.support.model import costing, delegate, together, use
from tests.support.routines import SetClock, add_routine
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES

KEYS = 'input = "request"\noutput = "receipt"\n'


def whole_bot(graph, more=""):
    team = '[teams.main]\nmode = "sequential"\nmembers = ["own"]\n'
    return f'{team}[agents.own]\ngraph = "tests.support.own_graphs:{graph}"\n{more}'


def refunding(call):
    if call.messages[-1]["role"] == "tool":
        return f"Outcome: {call.messages[-1]['content']}"
    if "refund" in str(call.messages[-1]["content"]):
        return costing(use("refund", order="A-1", amount=100), 700, 30)
    return f"You have written {sum(message['role'] == 'user' for message in call.messages)} times."


@pytest.fixture
def journal(world, monkeypatch):
    """Returns a function that reads what the sample graphs have done."""
    path = world.folder / "journal"
    path.touch()
    monkeypatch.setenv("SAMPLE_JOURNAL", str(path))
    monkeypatch.setenv("OPENAI_BASE_URL", world.model.url)
    monkeypatch.setenv("OPENAI_API_KEY", world.model.key)
    world.model.script = refunding
    return lambda: path.read_text().splitlines()


async def card_about(world, root, words):
    return await eventually(
        lambda: next((card for card in world.posts(root, "approval") if words in card.shown), None)
    )


@pytest.mark.slow
async def test_three_graphs_go_on_after_a_kill_during_each_pause(world, journal):
    """Plain `interrupt()`, `HumanInTheLoopMiddleware` and deepagents, from a file that is named graph.py."""
    slack, names = world.slack, ("shipping", "refunds", "deep", "slow")
    shutil.copy(own_graphs.__file__, world.folder / "graph.py")
    channels = {name: slack.add_channel(name) for name in names}
    config = NO_SERIES + 'takeover_after = "3s"\n[approvals.deep]\napprovers = ["members"]\nquorum = 2\n'
    for name, channel in channels.items():
        config += f'[agents.{name}]\ndescription = "A sample."\ngraph = "./graph.py:{name}"\n'
        config += KEYS * (name == "shipping")
        config += f'[teams.{name}_team]\nmode = "sequential"\nmembers = ["{name}"]\n'
        config += f'[channels.{channel.id}]\nteam = "{name}_team"\n'
    bot = await world.spawn(config)
    parcel = await world.ask("a lamp", channel=channels["shipping"])
    plain, deep = [await world.ask("refund A-1", channel=channels[name]) for name in names[1:3]]
    speed, review, deep_review = [await world.card(root, timeout=60) for root in (parcel, plain, deep)]
    assert review.buttons == deep_review.buttons == ["Approve", "Edit", "Reject"]
    await slack.click(world.colleague, deep_review, "Approve")
    cut_off = await world.ask("go", channel=channels["slow"])
    await eventually(lambda: "hanging" in journal())
    await bot.kill()

    bot = await world.spawn(config)
    await slack.click(world.member, speed, "Express")
    await slack.click(world.member, review, "Edit")
    assert "not of type" in str(await slack.submit(world.member, {"amount": '"all"'}))
    await slack.submit(world.member, {"amount": "60"})
    await world.shows(review, "+ 60")
    await slack.click(world.member, review, "Approve")
    assert "Refunded 60." in (await world.answer(plain, timeout=60)).shown
    await world.card(parcel, 2)
    assert "Got through." in (await world.answer(cut_off)).shown
    await world.settled()
    await bot.kill()

    async with world.bot(config):
        await world.say("Leeds", thread=parcel)
        assert "Parcel 1: a lamp, Express to Leeds, Sample Member." in (await world.answer(parcel)).shown
        await slack.click(world.admin, deep_review, "Approve")
        assert "Refunded 100." in (await world.answer(deep, timeout=60)).shown
        await world.say("thanks", thread=deep)
        assert "written 2 times" in (await world.answer(deep, 2)).shown
        await world.settled()
    assert journal() == [
        "looked up",
        "prepared",
        "hanging",
        "refunded 60 on A-1",
        "shipped",
        "refunded 100 on A-1",
    ]
    assert len(world.model.calls) == 5  # All are the graphs' own.
    assert all(
        f"✅ `{node}`" in world.posts(parcel, "progress")[0].shown for node in ("look_up", "choose", "ship")
    )
    assert "✅ `refund`" in world.posts(deep, "progress")[0].shown


async def test_parallel_interrupts_of_every_other_shape_get_their_cards(world, journal):
    slack, member = world.slack, world.member

    async def fill_in(card, button, values):
        await slack.click(member, card, button)
        return await slack.submit(member, values)

    async with world.bot(whole_bot("all_at_once")):
        root = await world.ask("go")
        await world.card(root, 6)
        seats = await card_about(world, root, "How many seats?")
        assert list((await fill_in(seats, "Answer", {"seats": "a few"}))["errors"]) == ["field:0"]
        await slack.submit(member, {"seats": "3"})
        await fill_in(await card_about(world, root, "seats come in pairs"), "Answer", {"seats": "4"})
        await slack.click(member, await card_about(world, root, "Go ahead?\ncost: 12"), "No")
        await fill_in(await card_about(world, root, "How old?"), "Answer", {"answer": "41"})
        await fill_in(await card_about(world, root, "Post this?"), "Reject", {"Reason": "Too curt"})
        await slack.click(member, await card_about(world, root, "example.com/form"), "Skip")
        await fill_in(await card_about(world, root, "Which region?"), "Answer", {"region": "eu"})
        await world.answer(root)
    assert len(world.posts(root, "approval")) == 7
    assert sorted(journal()) == [
        "boolean: False",
        "form: Seats(seats=4)",
        "inbox: [{'type': 'response', 'args': 'Not done: Sample Member rejected it (Too curt).'}]",
        "mcp: {'responses': {'a': {'action': 'decline'}, "
        "'b': {'action': 'accept', 'content': {'region': 'eu'}}}}",
        "number: 41",
    ]


async def test_a_rejection_a_stop_and_the_allowance_leave_an_agent_able_to_go_on(world, journal):
    slack, price = world.slack, '\n[model]\nname = "sample"\nprice = { input = 1, output = 1 }'
    async with world.bot(whole_bot("refunds_call_by_call", NO_SERIES + "run_tokens = 500" + price)):
        root = await world.ask("refund A-1")
        assert "allowance of 500 tokens" in (await world.card(root)).shown
        await slack.click(world.member, await world.card(root), "Approve")
        await slack.click(world.member, await world.card(root, 2), "Edit")
        assert "not of type 'integer'" in str(await slack.submit(world.member, {"amount": "1.5"}))
        await slack.click(world.member, await world.card(root, 2), "Reject")
        await slack.submit(world.member, {"Reason": "Too late"})
        assert "Too late" in (await world.answer(root)).shown

        await world.say("refund it anyway", thread=root)
        await world.card(root, 3)
        await world.ask("hello", by=world.colleague, thread=root)
        assert "queued" in (await world.post(root, "remark")).shown
        await world.ask("stop", thread=root)
        assert "written 3 times" in (await world.answer(root, 2)).shown
    [used] = await world.query(
        "SELECT model, sum(calls) AS calls, sum(cost) AS cost FROM usage GROUP BY model"
    )
    [runs] = await world.query("SELECT sum(tokens) AS tokens FROM runs")
    assert used == {"model": "sample", "calls": len(world.model.calls), "cost": runs["tokens"] / 1_000_000}
    assert not journal()
    assert not world.model.refusals


async def test_a_breakpoint_is_an_approval_and_a_skipped_question_ends_the_task(world, journal):
    slack = world.slack
    async with world.bot(whole_bot("stepwise", KEYS)):
        root = await world.ask("a lamp")
        card = await world.card(root)
        await world.settled()
    async with world.bot(whole_bot("stepwise", KEYS), OPENAI_BASE_URL=None, OPENAI_API_KEY=None):
        assert journal() == ["looked up"]
        await slack.click(world.member, card, "Approve")
        assert "Sent." in (await world.answer(root)).shown
    async with world.bot(whole_bot("shipping", KEYS)):
        root = await world.ask("a desk")
        await slack.click(world.member, await world.card(root), "Skip")
        assert "Stopped early: Sample Member skipped the question" in (await world.answer(root)).shown
        await world.ask("a chair", thread=root)
        await world.card(root, 2)
    assert journal() == ["looked up", "sent", "looked up", "looked up"]


async def test_a_routines_graph_asks_the_owner_and_a_task_from_before_the_pause_stays_done(world):
    clock = SetClock()
    async with world.bot(whole_bot("essay"), clock=clock):
        await add_routine(world, "tides")
        clock.advance(hours=1)
        thread = await routines.root(world)
        assert (await world.card(thread)).pings == {world.member.id}
        await world.settled()
        await world.say("dry", thread=thread)
        assert "On tides, dry" in (await world.answer(thread)).shown
        await world.settled()
    assert "✅ `draft`" in world.posts(thread, "progress")[0].shown


async def test_a_graph_obeys_stop_and_the_time_limit_and_its_state_is_erased(world, journal):
    stored = "SELECT DISTINCT thread_id FROM checkpoints"
    async with world.bot(whole_bot("worker", NO_SERIES + 'turn_time = "3s"')):
        root = await world.ask("hang")
        await eventually(journal)
        await world.say("stop", thread=root)
        await eventually(lambda: "ended hang" in journal())
        await world.ask("hang", thread=root)
        assert "time limit of 3 seconds" in (await world.answer(root)).shown
        await world.ask("fail", thread=root)
        assert "own failed: KeyError" in (await world.post(root, "remark", 2)).shown
        secret = await world.ask("secret", thread=root)
        assert "Heard hang, hang, fail, secret" in (await world.answer(root, 2)).shown
        await world.slack.delete(secret)
        await world.ask("anew", thread=root)
        assert "Heard anew" in (await world.answer(root, 3)).shown
        await world.settled()
        assert len(await world.query(stored)) == 1
        async with open_pool(world.database_url, size=2) as pool:
            await forget(pool, root.channel.id, root.ts)
    assert not await world.query(stored)


async def test_parallel_hand_overs_to_one_graph_take_turns(world, journal):
    def script(call):
        return " ".join(call.results) or together(delegate("own", "a lamp"), delegate("own", "a desk"))

    world.model.script = script
    config = f'[agents.own]\ndescription = "Ships."\ngraph = "tests.support.own_graphs:shipping"\n{KEYS}'
    async with world.bot(config):
        root = await world.ask("ship both")
        for number in (1, 3):
            await world.slack.click(world.member, await world.card(root, number), "Standard")
            await world.slack.click(world.member, await world.card(root, number + 1), "Answer")
            await world.slack.submit(world.member, {"Answer": "Leeds"})
        answer = (await world.answer(root)).shown
    assert all(words in answer for words in ("Parcel 1", "Parcel 2", "a lamp", "a desk"))
    assert journal() == ["looked up", "shipped"] * 2


@pytest.mark.parametrize("is_gated", [False, True])
async def test_an_operators_tool_may_interrupt(world, journal, is_gated):
    def script(call):
        if call.agent == "main":
            return delegate("clerk", final=True)
        return call.results[-1] if call.results else use("transfer", amount=5)

    world.model.script, slack = script, world.slack
    config = '[agents.clerk]\ndescription = "Pays."\ntools = ["tests.support.own_graphs:transfer"]\n'
    async with world.bot(config + "[approvals.transfer]\n" * is_gated):
        root = await world.ask("pay")
        if is_gated:
            await slack.click(world.member, await world.card(root), "Approve")
        await slack.click(world.member, await card_about(world, root, "Transfer 5?"), "Yes")
        await slack.click(world.member, await card_about(world, root, "Which reference?"), "Answer")
        await slack.submit(world.member, {"Answer": "R7"})
        assert "Transferred." in (await world.answer(root)).shown
    assert journal() == ["transferred 5 as R7"]
