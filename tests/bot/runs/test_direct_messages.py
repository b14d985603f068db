"""A direct message as one conversation."""

import asyncio

from bot.database.pool import open_pool
from bot.runs.forgetting import forget
from tests.support.model import delegate, use
from tests.support.waiting import eventually
from tests.support.world import echo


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

    async with world.bot(), open_pool(world.database_url, size=2) as pool:
        fact, secret = await say("my budget is 500"), await say("the code is zebra")
        slow = slack.fail("download", hold=release)
        shared = await slack.say(world.member, direct, "", files={"sales.csv": b"amount\n1200\n34\n"})
        await eventually(lambda: slow.hits)
        question = await slack.say(world.member, direct, "what is the total?")
        assert "1234" in (await world.answer(question, timeout=60)).shown.replace(",", "")
        release.set()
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

    async with world.bot():
        await knows_after("apple")
        fresh = await world.slack.say(world.member, direct, "New chat")
        assert await knows_after("pear") == ["pear"]
        assert await knows_after("new topic: plum") == ["plum"]
        assert await knows_after("which?") == ["plum"]
        await world.query("UPDATE threads SET active_at = now() - interval '25 hours'")
        assert await knows_after("which?") == []
    assert fresh.replies[0].shown.startswith("Starting afresh.")
