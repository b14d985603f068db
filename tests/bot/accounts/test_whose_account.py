"""Whose account acts, and where its results are shown."""

from tests.support import routines
from tests.support.personal import agree, clerk, private, public_settings, sign_in, tracker
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES

ALWAYS = "Always in this channel"


async def test_a_channel_sees_results_only_after_their_owner_agrees_and_routines_see_none(world):
    world.model.script, slack, clock = clerk, world.slack, routines.SetClock()
    member, colleague = world.member, world.colleague
    async with (
        tracker() as tickets,
        world.bot(tickets.config() + NO_SERIES, clock=clock, **public_settings()),
    ):
        root = await world.ask("mine")
        card = await world.card(root)
        await world.shows(await world.post(root, "progress"), "Waiting for an answer")
        for label in ("Show me", "Skip"):
            await slack.click(world.admin, card, label)
        assert "not for you" in await world.whisper(world.admin, 2)
        await agree(world, member, "This time")
        await sign_in(world, member, "member")
        assert "T-1" in (await world.answer(root)).shown
        assert "T-1" not in str(await world.query("SELECT * FROM steps"))
        assert "Ticket ids start with T." in world.model.calls[-1].text

        await world.ask("mine", by=colleague, thread=root)
        await agree(world, colleague, "No")
        assert "has not agreed" in (await world.answer(root, 2)).shown
        assert "tickets__mine" not in world.model.calls[-1].tools

        root = await world.ask("mine")
        card = await world.card(root)
        await world.ask(ALWAYS, thread=root)
        await world.settled()
        assert "Show me" in card.buttons
        assert "T-1" not in str(world.answers(root))
        await agree(world, member, ALWAYS)
        await eventually(lambda: "T-1" in str(world.answers(root)))
        root = await world.ask("mine")
        assert "T-1" in (await world.answer(root)).shown
        assert not world.posts(root, "approval")

        await routines.add_routine(world, "mine")
        clock.advance(hours=1)
        assert "is not available" in (await world.answer(await routines.root(world))).shown
        shared = await world.ask("mine", channel=slack.add_channel("partners", shared=True))
        assert "is not available" in (await world.answer(shared)).shown

        await slack.open_home(member)
        home = await eventually(lambda: slack.home(member))
        assert world.general.id in home.shown
        await slack.click(member, home, "Ask me again")
        await eventually(lambda: "Ask me again" not in slack.home(member).buttons)
        await world.ask("mine")
        await private(world, member, ALWAYS)


async def test_an_approved_call_acts_once_as_its_asker_even_if_the_sign_in_has_lapsed(world):
    world.model.script, slack, member, settings = clerk, world.slack, world.member, public_settings()
    async with tracker() as tickets:
        config = tickets.config() + '[approvals."tickets.close"]\napprovers = ["admins"]\n'
        async with world.bot(config, **settings):
            root = await world.ask("close")
            await agree(world, member, "This time")
            await sign_in(world, member, "member")
            card = await world.card(root, 3)
            assert "acts in tickets with the account of Sample Member" in card.shown
            await world.settled()
        tickets.revoke("member")
        async with world.bot(config, **settings):
            await slack.click(world.admin, card, "Edit")
            assert "only they can edit" in await world.whisper(world.admin)
            await slack.click(member, card, "Edit")
            assert not await slack.submit(member, {"ticket": "8"})
            await world.shows(card, "8")
            await world.settled()
            assert "with the account of Sample Member" in card.shown
            await slack.click(world.admin, card, "Approve")
            await sign_in(world, member, "member")
            assert "Closed 8." in (await world.answer(root)).shown
    assert tickets.closed == [("member", 8)]
