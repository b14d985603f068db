"""What a run did before it was cut short is not done again unawares."""

from tests.support import sample_tools
from tests.support.model import delegate, status, use
from tests.support.team import clerk
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES, mailer


async def test_a_retry_after_an_action_warns_the_people_and_the_model(world):
    world.model.script = lambda call: status(400) if call.results else mailer(call)
    async with world.bot():
        root = await world.ask("email team@example.com")
        first = await world.card(root)
        await world.slack.click(world.member, first, "Approve")
        failure = await world.post(root, "remark")
        assert "Already done, as approved: send_email." in failure.shown

        world.model.script = mailer
        await world.slack.click(world.member, failure, "Retry")
        second = await world.card(root, 2)
        for agent in ("main", "doc_agent"):
            assert "send_email: The email was sent to team@" in world.model.calls_by(agent)[-1].prompt
        await world.slack.click(world.member, second, "Approve")
        await world.answer(root)

        await world.ask("email other@example.com", thread=root)
        third = await world.card(root, 3)
    assert ["may be a repeat" in card.shown for card in (first, second, third)] == [False, True, False]


async def test_the_team_knows_of_an_action_that_was_under_way_at_a_stop(world):
    confirm = world.mail.hold()
    async with world.bot():
        root = await world.ask("email team@example.com")
        await world.slack.click(world.member, await world.card(root), "Approve")
        await eventually(lambda: world.mail.messages)
        await world.say("stop", thread=root)
        await world.ask("is it going out?", thread=root)
        await world.answer(root)
        assert "- send_email: Begun." in world.model.calls[-1].prompt
        confirm.set()
        await world.shows(await world.card(root), "Done.")
        await world.ask("did it go out?", thread=root)
        await world.answer(root, 2)
    assert "The email was sent to team@example.com" in world.model.calls[-1].prompt


async def test_the_log_holds_finished_and_unfinished_calls_until_their_request_is_deleted(world):
    def script(call):
        if call.request != "find invoice-7":
            return "Hello."
        if call.agent == "main":
            return delegate("clerk", final=True)
        return use("wait_forever") if call.results else use("look_up", item="invoice-7")

    sample_tools.ran.clear()
    world.model.script = script
    async with world.bot(clerk("look_up", "wait_forever") + NO_SERIES):
        root = await world.ask("first")
        await world.answer(root)
        request = await world.ask("find invoice-7", thread=root)
        await eventually(lambda: len(sample_tools.ran) == 2)
        await world.say("stop", thread=root)
        await world.ask("second", thread=root)
        await world.answer(root, 2)
        assert '- look_up: {"item": "invoice-7"}\n- wait_forever (begun)' in world.model.calls[-1].prompt

        await world.slack.delete(request)
        await world.ask("third", thread=root)
        await world.answer(root, 3)
    assert "invoice-7" not in world.model.calls[-1].prompt


async def test_a_queued_request_is_told_what_it_had_done_and_shares_no_file_twice(world):
    def script(call):
        if call.request.startswith("email"):
            return mailer(call)
        if call.agent == "main":
            return delegate("clerk", final=True)
        steps = [use("write_document", name="report.md", content="# Report"), use("pay", to="Sample Ltd")]
        if "- look_up" not in call.prompt:
            steps.insert(0, use("look_up", item="invoice"))
        return [*steps, "Paid."][len(call.results)]

    sample_tools.ran.clear()
    world.model.script = script
    config = clerk("look_up", "pay").replace("tools = [", 'tools = ["write_document", ')
    async with world.bot(config + NO_SERIES):
        root = await world.ask("email team@example.com")
        card = await world.card(root)
        await world.ask("report, then pay", thread=root)
        await world.settled()
        await world.slack.click(world.member, card, "Approve")
        await world.slack.click(world.member, await world.card(root, 2), "Approve")
        await world.settled()
    assert sample_tools.ran == [("look_up", "invoice"), ("pay", "Sample Ltd")]
    assert len([reply for reply in root.replies if reply.files]) == 1
