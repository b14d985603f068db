import asyncio

from bot.setup.manifest import build_manifest
from tests.support.model import slowly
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


async def test_an_app_without_the_agent_view_never_calls_its_methods(world):
    async with world.bot():
        await world.slack.open_home(world.member, tab="messages")
        await world.answer(await world.ask("hello"))
        await world.settled()
    assert not [call for call in world.slack.calls if call.method.startswith(("agents.", "assistant."))]
