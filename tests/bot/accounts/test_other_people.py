"""Who can use a person's account or see its results, and what becomes of it when they leave."""

from tests.support.model import delegate
from tests.support.personal import agree, clerk, public_settings, sign_in, tracker
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES

ALWAYS = "Always in this channel"


async def everything_stored(world):
    tables = await world.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return str([await world.query(f"SELECT * FROM {table['tablename']}") for table in tables])


def discreet(call):
    """Reads the diary and passes a line of it on in a second task, but puts none of it in the answer."""
    if call.request == "diary" and call.agent == "main":
        steps = [delegate("clerk"), delegate("doc_agent", f"File this: {str(call.results)[:200]}"), "Read."]
        return steps[len(call.results)]
    return "Filed." if call.agent == "doc_agent" else clerk(call)


async def test_only_the_asker_uses_the_account_and_what_was_not_shown_is_not_kept(world):
    world.model.script, slack, settings = discreet, world.slack, public_settings()
    member, colleague, monitor = world.member, world.colleague, slack.add_user("Sample Monitor", bot=True)
    async with tracker() as tickets:
        config = f"""{tickets.config()}{NO_SERIES}
            [approvals."tickets.close"]
            approvers = ["admins"]
            [access]
            bots = ["{monitor.bot_id}"]
            [watches.alerts]
            channel = "{world.general.id}"
            authors = ["{monitor.bot_id}", "{member.id}"]
            match = "disk"
            request = "mine"
            owner = "{member.id}"
        """
        async with world.bot(config, **settings):
            root = await world.ask("diary")
            for label in (ALWAYS, "Sign in"):
                [prompt] = await eventually(lambda: slack.ephemerals(member))
                await slack.click(member, prompt, label)
                await eventually(lambda: prompt not in slack.ephemerals(member))  # noqa: B023
            await slack.click(member, await world.card(root, 2), "Connect")
            await sign_in(world, member, "member")
            assert "Read." in (await world.answer(root)).shown
            assert "The diary of member" in world.model.calls[-1].text
            await world.settled()
            stored = await everything_stored(world)
            assert "The diary" not in stored
            assert not [token for token in tickets.owners if token in stored]

            for unattended in [
                await slack.say(monitor, world.general, "disk full"),
                await slack.say(member, world.general, "disk full"),
                await world.ask("mine", by=monitor),
            ]:
                assert "is not available" in (await world.answer(unattended)).shown

            root = await world.ask("close")
            card = await world.card(root)
            await world.ask("mine", by=colleague, thread=root)
            await world.settled()
            assert "T-1" not in str([reply.shown for reply in slack.replies(root)])

            member.deleted = True
            await slack.click(world.admin, card, "Approve")
            assert "deactivated" in await world.whisper(world.admin)
            await slack.click(world.admin, card, "Reject")
            await slack.submit(world.admin)
            await agree(world, colleague, "This time")
            await sign_in(world, colleague, "colleague")
            await eventually(lambda: "T-2" in str(world.answers(root)))

        async with world.bot(config, **settings):

            async def is_forgotten():
                return not await world.query("SELECT person FROM consents")

            await eventually(is_forgotten)
            assert [tickets.owners[token] for token in tickets.refresh_tokens] == ["colleague"]
            assert len(await world.query("SELECT key FROM oauth_values WHERE key LIKE '%/tokens/%'")) == 1
            assert (
                "T-2"
                in (
                    await world.answer(await world.ask("mine", channel=slack.dm(colleague), by=colleague))
                ).shown
            )
    assert not tickets.closed
