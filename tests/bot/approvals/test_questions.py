"""Agents and tools that ask, and the ways in which people answer."""

import pytest

from tests.support import asking_tools
from tests.support.model import delegate, use
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES, echo, mailer

CLERK = '[agents.clerk]\ndescription = "Books."\ntools = ["tests.support.asking_tools:book"]\n'


def unsure(call):
    if not call.request.startswith("report"):
        return mailer(call)
    if call.agent == "main":
        return delegate("doc_agent", final=True)
    if call.results:
        return f"Heard: {call.results[-1]}"
    return use("ask_person", question="Which quarter? <!channel>", options=["Q1", "Q2"])


def booking(tool):
    def script(call):
        if call.request != "book":
            return echo(call)
        if call.agent == "main":
            return delegate("clerk", final=True)
        return call.results[-1] if call.results else use(tool)

    return script


async def test_only_the_asker_answers_and_the_question_outlasts_a_restart(world):
    world.model.script, slack = unsure, world.slack
    async with world.bot():
        root = await world.ask("report", by=world.guest)
        card = await world.card(root)
        await world.shows(await world.post(root, "progress"), "Waiting for an answer")
    assert card.buttons == ["Q1", "Q2", "Something else", "Skip"]
    assert card.pings == {world.guest.id}
    async with world.bot():
        await slack.click(world.admin, card, "Q1")
        assert "not for you" in await world.whisper(world.admin)
        seen = card.snapshot()
        await slack.click(world.guest, seen, "Q2")
        await slack.click(world.guest, seen, "Q2")
        assert 'Sample Guest answered: "Q2"' in (await world.answer(root)).shown
        await world.settled()
    assert f"*Answered* by {world.guest}" in card.shown
    assert not slack.ephemerals(world.guest)
    assert await world.query(
        "SELECT actor, note FROM audit JOIN audit_details ON audit_id = id WHERE event = 'answered'"
    ) == [{"actor": world.guest.id, "note": "Q2"}]


async def test_own_words_a_skip_and_an_expiry_all_reach_the_agent(world):
    world.model.script, slack = unsure, world.slack
    async with world.bot():
        roots = [await world.ask("report") for _ in range(3)]
        cards = [await world.card(root) for root in roots]
        await slack.click(world.member, cards[0], "Something else")
        assert "Write an answer" in str(await slack.submit(world.member, {"Answer": "  "}))
        await slack.submit(world.member, {"Answer": "All year"})
        await slack.click(world.member, cards[1], "Skip")
        await world.query("UPDATE approvals SET expires_at = now() WHERE state = 'pending'")
        for root, words in zip(roots, ['answered: "All year"', "skipped", "expired"], strict=True):
            assert words in (await world.answer(root)).shown


async def test_the_askers_message_answers_a_question_but_never_approves(world):
    world.model.script = unsure
    async with world.bot(NO_SERIES):
        root = await world.ask("report")
        await world.card(root)
        await world.settled()
        await world.ask("Q1", by=world.colleague, thread=root)
        assert "You said: Q1" in (await world.answer(root)).shown
        await world.say("q2.", thread=root)
        assert 'Sample Member answered: "Q2"' in (await world.answer(root, 2)).shown

        await world.ask("email team@example.com", thread=root)
        email = await world.card(root, 2)
        await world.say("Approve", thread=root)
        await world.settled()
    assert len(world.answers(root)) == 3
    assert "Approve" in email.buttons
    assert not world.mail.messages


@pytest.mark.parametrize("is_gated", [False, True])
async def test_a_tool_asks_through_its_context_and_an_approved_one_does_not_begin_again(world, is_gated):
    world.model.script, slack = booking("book"), world.slack
    asking_tools.began.clear()
    async with world.bot(CLERK + "[approvals.book]\n" * is_gated):
        root = await world.ask("book")
        if is_gated:
            await slack.click(world.member, await world.card(root), "Approve")
        choice = await world.card(root, 1 + is_gated)
        assert choice.buttons == ["North", "South", "Skip"]
        await slack.click(world.member, choice, "South")
        await slack.click(world.member, await world.card(root, 2 + is_gated), "Answer")
        refused = await slack.submit(world.member, {"seats": "0"})
        assert "less than the minimum" in refused["errors"]["field:0"]
        await slack.submit(world.member, {"seats": "4"})
        assert "Booked South with {'seats': 4}." in (await world.answer(root)).shown
    assert len(asking_tools.began) == 1 if is_gated else len(asking_tools.began) > 1


async def test_a_policy_can_give_questions_to_others(world):
    world.model.script, slack = unsure, world.slack
    async with world.bot(NO_SERIES + '[approvals.ask_person]\napprovers = ["admins"]'):
        root = await world.ask("report")
        card = await world.card(root)
        [call] = await eventually(lambda: slack.messages(slack.dm(world.admin)))
        assert "waiting for your answer" in call.shown
        await world.settled()
        await world.say("Q1", thread=root)
        assert "You said: Q1" in (await world.answer(root)).shown
        await slack.click(world.admin, card, "Q2")
        assert 'Sample Admin answered: "Q2"' in (await world.answer(root, 2)).shown
        await world.shows(call, f"was answered by {world.admin}")
