"""When the bot answers without a mention, and when it keeps out of people's talk."""

from tests.support.world import NO_SERIES


async def test_the_asker_follows_up_until_they_address_someone_else(world):
    async with world.bot(NO_SERIES):
        async with world.answering("one") as root:
            for text in ("two", f"{world.colleague} can you check this?", "thanks in advance"):
                await world.say(text, thread=root)
            await world.ask("three", thread=root)
            await world.say("four", thread=root)
        await world.settled()
    assert world.answers(root) == [f"You said: {word}" for word in ("one", "two", "three", "four")]


async def test_it_falls_quiet_when_another_person_joins_in_but_not_for_a_bot(world):
    notifier = world.slack.add_user("Notifier", bot=True)
    async with world.bot(NO_SERIES):
        async with world.answering("one") as root:
            await world.say("build passed", by=notifier, thread=root)
            await world.say("two", thread=root)
            await world.say("I doubt that", by=world.colleague, thread=root)
            await world.say("why?", thread=root)
        await world.settled()
    assert world.answers(root) == ["You said: one", "You said: two"]


async def test_a_channel_can_require_mentions(world):
    async with world.bot(f"[channels.{world.general.id}]\nrequire_mention = true"):
        root = await world.ask("one")
        await world.say("two", thread=root)
        await world.settled()
    assert world.answers(root) == ["You said: one"]


async def test_a_follow_up_that_overtakes_its_mention_is_still_answered(world):
    async with world.bot(NO_SERIES):
        root = await world.slack.say(world.colleague, world.general, "a topic")
        mention = await world.ask("one", thread=root, deliver=False)
        await world.say("two", thread=root)
        await world.slack.redeliver(mention)
        await world.settled()
    assert world.answers(root) == ["You said: one", "You said: two"]
