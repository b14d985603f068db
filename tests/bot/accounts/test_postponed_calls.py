"""An approved call that finds its asker signed out has done nothing, so it waits like any other question."""

from tests.support.personal import clerk, link_for, public_settings, sign_in, tracker


async def test_it_outlasts_a_restart_and_runs_once_or_is_plainly_not_done(world):
    world.model.script, slack, member, settings = clerk, world.slack, world.member, public_settings()

    async def approved_while_signed_out(root, number=1):
        card = await world.card(root, number)
        tickets.revoke("member")
        await slack.click(member, card, "Approve")
        sign_in_card = await world.card(root, number + 1)
        await link_for(world, member)
        await world.settled()
        assert "Running" not in card.shown
        return card, sign_in_card

    async with tracker() as tickets:
        async with world.bot(tickets.config(), **settings):
            root = await world.ask("close", channel=slack.dm(member))
            await sign_in(world, member, "member")
            card, sign_in_card = await approved_while_signed_out(root, 2)
        async with world.bot(tickets.config(), **settings):
            await slack.click(member, sign_in_card, "Connect")
            await sign_in(world, member, "member")
            assert "Closed 7." in (await world.answer(root)).shown
            await world.shows(card, "Done.")
            assert len(world.posts(root, "approval")) == 3

            root = await world.ask("close", channel=slack.dm(member))
            card, sign_in_card = await approved_while_signed_out(root)
            await slack.click(member, sign_in_card, "Skip")
            await world.shows(card, "Nothing was done")
            assert "has not connected" in (await world.answer(root)).shown

            root = await world.ask("close", channel=slack.dm(member))
            card, _ = await approved_while_signed_out(root)
            await world.say("stop", thread=root)
            await world.shows(card, "Not done")
    assert tickets.closed == [("member", 7)]
    events = await world.query("SELECT event FROM audit WHERE tool = 'tickets.close' AND event = 'postponed'")
    assert len(events) == 3
