import asyncio
import re

from bot.setup.manifest import build_manifest
from tests.support.model import delegate, slowly, use
from tests.support.team import clerk
from tests.support.waiting import eventually
from tests.support.world import mailer


async def status(root, expected):
    await eventually(lambda: root.session and root.session.status == expected)


async def test_the_agent_view_has_prompts_a_status_a_title_a_stop_button_and_context(world):
    slack, member = world.slack, world.member
    dm = slack.dm(member)
    slack.install(build_manifest(agent=True))
    world.model.script = lambda call: (
        slowly("One ", asyncio.Event()) if "slow" in call.request else mailer(call)
    )
    async with world.bot(clerk()):
        await slack.open_home(member, tab="messages")
        assert (await eventually(lambda: dm.suggested_prompts))[0]["title"] == "Runs errands"
        await slack.open_home(member)
        await eventually(lambda: slack.home(member))

        root = await slack.say(member, dm, "What is new here?", viewing=world.general)
        assert f"viewing #general, whose id is {world.general.id}" in (await world.answer(root)).shown
        await status(root, "active")
        assert root.session.title == "What is new here?"

        mail = await world.ask("email ada@example.com")
        card = await world.card(mail)
        await status(mail, "suspended")
        await world.say("and meanwhile?", thread=mail)
        await world.answer(mail)
        await world.settled()
        assert mail.session.status == "suspended"
        await slack.click(world.admin, card, "Approve")
        await status(mail, "active")

        slow = await world.ask("slow")
        [stream] = await eventually(lambda: slow.replies)
        await slack.stop_session(member, slow)
        await world.shows(stream, "Stopped before the end")
        await world.settled()
        assert slow.session.status == "active"
        assert await world.query("SELECT id FROM runs WHERE state = 'stopped'")


async def test_what_is_viewed_is_read_only_with_the_askers_rights(world):
    slack = world.slack
    slack.install(build_manifest(agent=True))
    private = slack.add_channel("offers", private=True, members=[world.admin])
    said = await slack.say(world.admin, private, "We hire two.")

    def script(call):
        if call.agent == "main":
            return delegate("workspace_agent", "Read it.", final=True)
        if call.results:
            return call.results[-1]
        if link := re.search(r"http://[\w.:/]+", call.request):
            return use("read_thread", link=link[0])
        return use("read_channel", channel=re.search(r"whose id is (\w+)", call.request)[1])

    async def answer_to(person, viewing):
        root = await slack.say(person, slack.dm(person), "sum this up", viewing=viewing)
        return (await world.answer(root)).shown

    world.model.script = script
    async with world.bot():
        for viewing in (private, said):
            assert "I can't read" in await answer_to(world.member, viewing)
        assert not [call for call in world.model.calls if re.search("We hire|#offers", call.text)]
        for viewing in (private, said):
            assert "We hire two." in await answer_to(world.admin, viewing)


async def test_an_app_without_the_agent_view_never_calls_its_methods(world):
    async with world.bot():
        await world.slack.open_home(world.member, tab="messages")
        await world.answer(await world.ask("hello"))
        await world.settled()
    assert not [call for call in world.slack.calls if call.method.startswith(("agents.", "assistant."))]
