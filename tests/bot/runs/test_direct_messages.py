"""A direct message as one conversation."""

import asyncio

from bot.database.pool import open_pool
from bot.runs.forgetting import forget
from tests.support.model import delegate, use
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES, echo, mailer


def analyst(call):
    if "total" not in call.request:
        return "Noted."
    if call.agent == "main":
        return delegate("data_agent", "Add it up.", final=True)
    return call.results[-1] if call.results else use("run_sql", sql="SELECT sum(amount) FROM sales")


async def test_a_message_knows_the_recent_ones_and_their_files_until_they_are_removed(world):
    slack, direct, release = world.slack, world.slack.dm(world.member), asyncio.Event()
    world.model.script = analyst

    async def say(text, **more):
        message = await slack.say(world.member, direct, text, **more)
        await world.settled()
        return message

    async with world.bot(NO_SERIES), open_pool(world.database_url, size=2) as pool:
        fact, secret = await say("my budget is 500"), await say("the code is zebra")
        slow = slack.fail("download", hold=release)
        shared = await slack.say(world.member, direct, "", files={"sales.csv": b"amount\n1200\n34\n"})
        await eventually(lambda: slow.hits)
        question = await slack.say(world.member, direct, "what is the total?")
        await eventually(lambda: question.reactions)
        release.set()
        assert "1234" in (await world.answer(question, timeout=60)).shown.replace(",", "")
        await world.settled()
        assert len(await world.query("SELECT 1 FROM file_chunks")) == 1

        await slack.edit(fact, "my budget is 600")
        await say("and now?")
        assert all(said in world.model.calls[-1].prompt for said in ("is 600", "zebra", "sales.csv"))
        await slack.say(world.colleague, slack.dm(world.colleague), "what do you know?")
        await world.settled()
        assert "zebra" not in world.model.calls[-1].text

        await slack.delete(shared)
        await forget(pool, direct.id, secret.ts)
        await world.settled()
        await world.say("anything left?", thread=question)
        await world.settled()
        assert "is 600" in world.model.calls[-1].text
        assert not any(gone in world.model.calls[-1].text for gone in ("zebra", "sales.csv"))
        assert not await world.query("SELECT 1 FROM files UNION SELECT 1 FROM queries")


async def test_new_chat_or_a_days_silence_starts_afresh(world):
    direct, world.model.script = world.slack.dm(world.member), echo

    async def knows_after(text):
        await world.slack.say(world.member, direct, text)
        await world.settled()
        return [word for word in ("apple", "pear", "plum") if word in world.model.calls[-1].prompt]

    async with world.bot(NO_SERIES):
        await knows_after("apple")
        fresh = await world.slack.say(world.member, direct, "New chat")
        assert await knows_after("pear") == ["pear"]
        assert await knows_after("new topic: plum") == ["plum"]
        assert await knows_after("which?") == ["plum"]
        await world.query("UPDATE threads SET active_at = now() - interval '25 hours'")
        assert await knows_after("which?") == []
    assert fresh.replies[0].shown.startswith("Starting afresh.")


class Typist:
    """Types outside any thread. "count" takes a query and then an answer, and each waits for its gate."""

    def __init__(self, world):
        self.world = world
        self.may_query, self.may_answer = asyncio.Event(), asyncio.Event()
        world.model.script = self.script

    async def script(self, call):
        if call.request == "compare":
            return f"With {call.results[-1]}" if call.used else use("ask_person", question="Which city?")
        if call.request.startswith("email"):
            return mailer(call)
        if call.request != "count":
            return echo(call)
        await (self.may_answer if call.used else self.may_query).wait()
        return "Counted." if call.used else use("search_history", query="stores")

    async def say(self, text):
        slack = self.world.slack
        message = await slack.say(self.world.member, slack.dm(self.world.member), text)
        await eventually(lambda: message.reactions or text == "stop")
        return message

    async def calls(self, count):
        def counting():
            return [call for call in self.world.model.calls if call.request == "count"]

        await eventually(lambda: len(counting()) == count)
        return counting()


async def test_the_next_message_steers_the_run_or_if_too_late_is_answered_after_it(world):
    typist = Typist(world)
    async with world.bot(NO_SERIES):
        root = await typist.say("count")
        await typist.calls(1)
        correction, regretted = await typist.say("only Kyoto"), await typist.say("and Nagoya")
        await world.slack.edit(correction, "only Tokyo")
        await world.slack.delete(regretted)
        await eventually(lambda: world.query("SELECT 1 FROM inbox WHERE state = 'deleted'"))
        await eventually(lambda: world.query("SELECT 1 FROM inbox WHERE text = 'only Tokyo'"))
        typist.may_query.set()
        steered = (await typist.calls(2))[-1].text
        assert (steered.count("only Tokyo"), "Nagoya" in steered) == (1, False)

        late, later = await typist.say("and the mean?"), await typist.say("thanks")
        beside = await typist.say("new topic: lunch")
        await world.answer(beside)
        assert not late.replies
        typist.may_answer.set()
        await world.answer(later)
        assert all(said in world.model.calls[-1].text for said in ("Counted.", "You said: and the mean?"))
        assert not correction.replies
        await world.say("why?", thread=correction)
        await world.settled()
        assert "Counted." in world.model.calls[-1].text
    assert [world.answers(it) for it in (root, late, later, correction)] == [
        ["Counted."],
        *([f"You said: {text}"] for text in ("and the mean?", "thanks", "why?")),
    ]
    assert len(world.slack.calls_to("chat.postEphemeral")) == 1


async def test_the_next_message_stops_a_run_or_answers_a_fresh_question_but_passes_a_card(world):
    typist = Typist(world)
    async with world.bot(NO_SERIES):
        root = await typist.say("count")
        await typist.calls(1)
        dropped = await typist.say("only Tokyo")
        await typist.say("stop")
        await world.settled()
        assert "I also dropped your message" in root.replies[-1].shown
        assert not dropped.replies

        asked = await typist.say("compare")
        await world.settled()
        await typist.say("Osaka")
        assert "Osaka" in (await world.answer(asked)).shown

        await typist.say("compare")
        await world.settled()
        await world.query("UPDATE approvals SET created_at = now() - interval '2 hours'")
        await world.card(await typist.say("email ada@example.com"))
        assert "You said: yes" in (await world.answer(await typist.say("yes"))).shown
    assert len(await world.query("SELECT 1 FROM approvals WHERE state = 'pending'")) == 2
