import asyncio

from bot.database.pool import open_pool
from bot.routines.routine_store import forget_routines
from bot.runs.forgetting import forget
from tests.support.model import delegate, status, use
from tests.support.routines import SetClock, add_routine, at_rest, root, roots
from tests.support.waiting import eventually
from tests.support.world import held, kind_of, mailer


async def test_a_run_is_a_thread_with_steps_and_follow_ups_and_a_quiet_one_posts_nothing(world):
    clock, answers = SetClock(), ["Stock is at 41.", "**Nothing to report**", "Stock is at 7."]

    def script(call):
        if call.request == "why?":
            return "Because."
        if call.agent == "main":
            return delegate("doc_agent", "Check the stock.", final=True)
        return answers.pop(0) if call.results else use("write_document", name="stock.md", content="# Stock")

    world.model.script = script
    async with world.bot(clock=clock), world.bot(clock=(other := SetClock())):
        await add_routine(world, "Say if stock <  50 & falling")
        for each in (clock, other):
            each.advance(hours=1)
        first = await root(world)
        assert "Say if stock < 50 & falling" in first.shown
        await at_rest(world, clock)
        assert world.model.calls[0].request == "Say if stock <  50 & falling"
        assert [kind_of(reply) for reply in world.slack.replies(first)] == ["progress", "", "answer"]
        assert world.answers(first) == ["Stock is at 41."]
        assert "Late" not in first.shown

        await world.say("why?", thread=first)
        await world.answer(first, 2)
        assert "Stock is at 41." in str(world.model.calls[-1].messages)
        await world.settled()

        before = len(world.slack.calls)
        clock.advance(days=1)
        await at_rest(world, clock)
        assert len(answers) == 1
        assert {call.method for call in world.slack.calls[before:]} <= {"users.info", "conversations.info"}

        clock.advance(days=3, hours=2)  # as after downtime
        await at_rest(world, clock)
        [_, late] = roots(world)
        assert "Late" in late.shown
        assert world.answers(late) == ["Stock is at 7."]
        assert "Stock is at 41." in str(world.model.calls[-1].messages)

    async with open_pool(world.database_url, size=2) as pool:
        assert await forget(pool, world.general.id, first.ts) == 1
        assert await forget_routines(pool, world.general.id, first.ts) == 0
        assert await forget_routines(pool, world.general.id, None) == 1


async def test_runs_never_overlap_and_a_card_expires_by_the_next(world):
    clock, go_on = SetClock(), asyncio.Event()
    world.model.script = held(mailer, until=go_on)
    rule = f'[approvals.send_email]\napprovers = ["{world.admin.id}"]\nexpires = "99999d"'
    async with world.bot(rule, clock=clock):
        await add_routine(world, "email a@example.com", "0 * * * *")
        clock.advance(hours=1)
        await eventually(lambda: world.model.calls)
        go_on.set()
        first = await root(world)
        card = await world.card(first)
        [call] = await eventually(lambda: world.slack.messages(world.slack.dm(world.admin)))
        assert f"thread_ts={first.ts}" in str(call.blocks)

        clock.advance(hours=1)
        second = await root(world, 2)
        await world.shows(card, "Expired")
        await world.slack.click(world.admin, await world.card(second), "Approve")
        await at_rest(world, clock)
    assert len(world.mail.messages) == 1
    earlier, later = await world.query("SELECT started_at, ended_at FROM runs ORDER BY id")
    assert earlier["ended_at"] <= later["started_at"]


async def test_failures_a_departed_owner_and_a_closed_channel_each_pause_a_routine_and_someone_is_told(world):
    clock, slack = SetClock(), world.slack
    archived, left, orphaned = (slack.add_channel(name) for name in ("archived", "left", "orphaned"))
    private = slack.add_channel("private", private=True)
    private.members = {slack.bot.id, world.admin.id}
    world.model.script = lambda call: status(400) if call.request == "fail" else "Fine."
    async with world.bot(clock=clock):
        await add_routine(world, "fail")
        await add_routine(world, "report", channel=archived)
        await add_routine(world, "report", channel=left, owner=world.bystander)
        await add_routine(world, "report", channel=orphaned, owner=world.colleague)
        await add_routine(world, "report", channel=private)
        slack.archive(archived)
        left.members = {world.bystander.id}
        world.colleague.deleted = True
        clock.advance(hours=1)
        for _ in range(4):
            await at_rest(world, clock)
            clock.advance(days=1)
        await at_rest(world, clock)

    assert [kind_of(message) for message in slack.messages(world.general)] == [
        *["routine_run"] * 3,
        "routine_paused",
    ]
    assert "failed 3 times in a row" in slack.messages(world.general)[-1].shown
    [word] = slack.messages(private)
    assert "left this private channel" in word.shown
    [word] = slack.messages(orphaned)
    assert "no longer a full member" in word.shown
    [word] = slack.messages(slack.dm(world.member))
    assert "archived" in word.shown
    [word] = slack.messages(slack.dm(world.bystander))
    assert "not_in_channel" in word.shown


async def test_a_routines_thread_waits_its_turn_behind_a_burst_and_a_persons_answer_does_not(world):
    async with world.bot(clock=(clock := SetClock())):
        await world.query("INSERT INTO routine_pace VALUES (%s, now() + '1 hour')", world.slack.team_id)
        await add_routine(world, "report")
        clock.advance(hours=1)
        await eventually(lambda: world.query("SELECT id FROM runs WHERE state = 'done'"))
        await world.answer(await world.ask("hello"))
        assert not roots(world)
        await world.query("UPDATE outbox SET due_at = now() WHERE key LIKE 'routine-%'")
        await world.answer(await root(world))
