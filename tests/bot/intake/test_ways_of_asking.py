"""The ordinary ways in which people ask, stop and rate."""

import asyncio

from bot.intake.addressing import MOST_APP_REQUESTS
from bot.setup.manifest import build_manifest
from tests.support.model import delegate, hang, status, use
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES, echo

SHORTCUT = "Ask Tower about this"


async def test_a_name_in_mid_sentence_is_for_the_bot_unless_that_person_is_in_the_thread(world):
    async with world.bot(NO_SERIES):
        async with world.answering("one") as root:
            for text in (f"send it to {world.colleague}", "two", f"hey {world.colleague}, look", "so?"):
                await world.say(text, thread=root)
            await world.say("looking", by=world.colleague, thread=root)
            await world.ask("three", thread=root)
            await world.say(f"what do you think, {world.colleague}?", thread=root)
        await world.settled()
    assert [answer.split()[2] for answer in world.answers(root)] == ["one", "send", "two", "three"]


async def test_a_bare_mention_answers_the_message_above_and_help_describes_the_team(world):
    slack = world.slack
    async with world.bot('[agents.refunds]\ndescription = "Refunds <!here> orders."'):
        alone = await world.ask("")
        own = await slack.say(world.member, world.general, "what is a quorum?")
        theirs = await slack.say(world.colleague, world.general, "is the disk full?")
        await world.ask("", thread=own), await world.ask("", thread=theirs)
        await slack.say(world.admin, world.general, "what is a ledger?")
        below, wanted = await world.ask("", by=world.admin), await world.ask("Help?")
        await world.settled()
    assert world.answers(own) == ["You said: what is a quorum?"]
    assert world.answers(below) == ["You said: what is a ledger?"]
    assert world.answers(theirs)[0].startswith("You said: Respond to the latest message")
    assert sum("is the disk full?" in call.prompt for call in world.model.calls) == 1
    for [text] in (world.posts(alone, "help"), world.posts(wanted, "help")):
        assert "*refunds*: Refunds" in text.shown
        assert not text.pings


async def test_stop_works_after_a_colleague_has_written_and_says_what_it_dropped(world):
    world.model.script = lambda call: hang()
    async with world.bot(NO_SERIES):
        root = await world.ask("work")
        await eventually(lambda: world.model.calls)
        await world.say("and this", thread=root), await world.say("and that", thread=root)
        await world.say("interesting", by=world.colleague, thread=root)
        await world.say("stop", thread=root)
        await world.settled()
    assert "Stopped. I also dropped your 2 messages" in world.posts(root, "remark")[0].shown


async def test_a_colleagues_retry_shares_no_file_twice_and_the_asker_can_follow_up_and_rate(world):
    slack, fails = world.slack, [status(400), status(400)]

    def script(call):
        if call.agent == "main":
            return delegate("doc_agent", "Write.", final=True) if call.request == "report" else echo(call)
        if not call.used:
            return use("write_document", name="report.md", content="# Sales")
        return fails.pop() if fails else "Written."

    world.model.script = script
    async with world.bot(NO_SERIES):
        root = await world.ask("report")
        for number in (1, 2):
            await slack.click(world.colleague, await world.post(root, "remark", number), "Retry")
        answer = await world.answer(root)
        await world.say("thanks", thread=root)
        await world.answer(root, 2)

        await slack.click(world.admin, answer, "Good answer")
        assert "noted your rating" in await world.whisper(world.admin)
        await slack.click(world.member, answer, "Bad answer")
        await slack.submit(world.member, {"What was wrong?": "Too short."})
        await world.settled()
    assert [file.name for reply in root.replies for file in reply.files] == ["report.md"]
    ratings = await world.query("SELECT is_good, reason FROM ratings ORDER BY is_good")
    assert ratings == [{"is_good": False, "reason": "Too short."}, {"is_good": True, "reason": None}]


async def test_a_person_who_posts_through_an_app_is_answered_but_not_for_ever(world):
    slack, root = world.slack, None
    async with world.bot('[limits]\nseries_gap = "1m"'):
        for _ in range(MOST_APP_REQUESTS + 1):
            message = await world.ask("hello", thread=root, deliver=False)
            message.via_app = "B0APP"
            await asyncio.gather(*slack.publish(slack.arrival_events(message)))
            await world.answer(root := root or message)
        assert "through an app" in await world.whisper(world.member)
        await world.settled()
    assert " ".join(world.answers(root)).count("hello") == MOST_APP_REQUESTS
    assert "(a bot)" not in world.model.calls[-1].prompt


async def test_the_shortcut_answers_in_the_thread_or_else_in_a_direct_message(world):
    slack = world.slack
    elsewhere = slack.add_channel("elsewhere", members=[world.member, world.colleague])
    elsewhere.members.remove(slack.bot.id)
    async with world.bot(NO_SERIES + f'[access]\npeople = ["{world.member.id}"]'):
        root = await slack.say(world.colleague, world.general, "deploy log", files={"log.txt": b"boom"})
        reply = await world.say("exit code 137 &amp; no more", by=world.colleague, thread=root)
        await slack.use_shortcut(world.bystander, reply, SHORTCUT)
        assert "only from certain people" in slack.modal(world.bystander).shown
        await slack.use_shortcut(world.member, reply, SHORTCUT)
        await slack.submit(world.member, {"Your question": "why <!here>?"})
        await world.answer(root)
        await world.say("and then?", thread=root)

        await slack.use_shortcut(world.member, await slack.say(world.admin, elsewhere, "x" * 5000), SHORTCUT)
        await slack.submit(world.member)
        await world.settled()
    first = world.model.calls[0]
    assert first.request.startswith(
        "why <!here>?\nForwarded from @Sample Colleague:\n> exit code 137 & no more"
    )
    assert "log.txt" in first.prompt
    assert "asked: why" in root.replies[1].shown
    assert not any("here" in post.pings for post in root.replies)
    assert world.answers(root)[1] == "You said: and then?"
    [private] = slack.messages(slack.dm(world.member))
    assert "x" * 5000 in world.answers(private)[0]
    assert build_manifest("A Rather Long Name")["features"]["shortcuts"][0]["name"] == "Ask about this"
