import asyncio
import json

import pytest

from bot.database.threads import Replaced, RunLease
from bot.runs import state
from bot.runs.checkpoints import FencedSaver
from tests.support import sample_tools
from tests.support.model import costing, delegate, hang, status, together, use
from tests.support.team import clerk
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES, echo, held, mailer, text_of


def slow_specialist(release):
    """The request "work" goes to a specialist, which answers when released."""

    async def script(call):
        if not call.request.startswith("work"):
            return echo(call)
        if call.agent == "main":
            return delegate("code_agent", "Take your time.", final=True)
        await release.wait()
        return "Worked."

    return script


async def test_thanks_gets_a_direct_reply_and_no_card(world):
    async with world.bot():
        root = await world.ask("thanks")
        await world.settled()
    assert world.answers(root) == ["You said: thanks"]
    assert len(root.replies) == 1


async def test_the_reaction_comes_before_the_first_model_call_returns(world):
    world.model.script = lambda call: hang()
    async with world.bot():
        root = await world.ask("hello")
        await eventually(lambda: root.reactions == ["eyes"] and world.model.calls)
        await world.say("stop", thread=root)


async def test_messages_during_a_run_are_seen_then_handled_in_order_under_their_authors(world):
    release = asyncio.Event()
    world.model.script = slow_specialist(release)
    async with world.bot():
        root = await world.ask("work")
        await world.post(root, "progress")
        waiting = [
            await world.ask("second", by=world.colleague, thread=root),
            await world.ask("third", by=world.admin, thread=root),
            await world.say("and more", by=world.admin, thread=root),
        ]
        await eventually(lambda: all(message.reactions == ["eyes"] for message in waiting))
        assert len(world.model.calls) <= 2
        release.set()
        await world.settled()
    assert world.answers(root) == ["Worked.", "You said: second", "You said: third\nand more"]
    assert "Sample Admin" in world.model.calls[-1].prompt.rpartition("<request")[2]


async def test_a_quick_series_is_one_request_even_once_the_model_has_been_asked(world):
    release = asyncio.Event()
    world.model.script = held(echo, until=release)
    async with world.bot('[limits]\nseries_gap = "1m"'):
        root = await world.ask("sum up")
        await eventually(lambda: world.model.calls)
        await world.say("in French", thread=root)
        release.set()
        await world.settled()
    assert world.answers(root) == ["You said: sum up\nin French"]


async def test_threads_run_side_by_side_and_keep_their_posts_apart(world):
    both_working = asyncio.Barrier(2)

    async def script(call):
        if call.agent == "main":
            return delegate("doc_agent", f"Write about {call.request}.", final=True)
        await both_working.wait()
        return f"All about {call.request}."

    world.model.script = script
    async with world.bot():
        roots = {topic: await world.ask(topic) for topic in ("cats", "dogs")}
        await world.settled()
    for topic, root in roots.items():
        assert [f"about {topic}." in reply.shown for reply in root.replies] == [True, True]


async def test_one_persons_flood_does_not_starve_another(world):
    release = asyncio.Event()
    world.model.script = slow_specialist(release)
    async with world.bot("[limits]\nconcurrent_runs = 4"):
        flood = [await world.ask(f"work {number}") for number in range(8)]
        await eventually(lambda: len(world.model.calls_by("code_agent")) == 2)
        await world.answer(await world.ask("just one thing", by=world.colleague))
        assert len(world.model.calls_by("code_agent")) == 2
        release.set()
        await world.settled()
    assert [world.answers(root) for root in flood] == [["Worked."]] * 8


@pytest.mark.parametrize("how", ["button", "message"])
async def test_stop_ends_a_run_on_another_replica_and_the_thread_stays_usable(world, how):
    world.model.script, world.over_http = slow_specialist(asyncio.Event()), True
    async with world.bot(NO_SERIES):
        root = await world.ask("work")
        progress = await world.post(root, "progress")
        await eventually(lambda: world.model.calls_by("code_agent"))
        async with world.bot(NO_SERIES):  # takes the events from here on
            if how == "button":
                await world.slack.click(world.colleague, progress, "Stop")
            else:
                await world.ask("Stop!", by=world.colleague, thread=root)
            assert await world.query("SELECT state FROM runs") == [{"state": "stopped"}]
            await world.ask("hello", thread=root)
            await world.settled()
    assert progress.shown.startswith(f"*Stopped* by {world.colleague}")
    assert "cut short" in progress.shown
    assert list(progress.buttons) == ["Details"]
    assert world.answers(root) == ["You said: hello"]
    assert not world.slack.ephemerals(world.colleague)


async def test_a_guest_cannot_stop_someone_elses_run_and_an_idle_stop_is_explained(world):
    release = asyncio.Event()
    world.model.script = slow_specialist(release)
    async with world.bot():
        root = await world.ask("work")
        await world.slack.click(world.guest, await world.post(root, "progress"), "Stop")
        assert "Only the person who asked" in await world.whisper(world.guest)
        release.set()
        await world.answer(root)
        await world.say("stop", thread=root)
        assert "nothing to stop" in await world.whisper(world.member)


async def test_a_failure_offers_one_retry_which_runs_as_the_clicker(world):
    world.model.script = lambda call: status(500)
    async with world.bot():
        root = await world.ask("email team@example.com")
        failure = await world.post(root, "remark")
        assert "model" in failure.shown

        world.model.script, seen = mailer, failure.snapshot()
        for _ in range(2):
            await world.slack.click(world.colleague, seen, "Retry")
        assert f"{world.colleague} asked" in (await world.card(root)).shown
        assert "already been retried" in await world.whisper(world.colleague)
        await world.settled()
    assert len(world.posts(root, "approval")) == 1
    assert not failure.buttons


async def test_a_failure_midway_closes_the_card_and_the_next_mention_works(world):
    def script(call):
        if call.request == "hello":
            return echo(call)
        return status(500) if call.results else delegate("doc_agent") if call.agent == "main" else "Draft."

    world.model.script = script
    async with world.bot(NO_SERIES):
        root = await world.ask("write")
        await world.ask("hello", thread=root, by=world.colleague)  # The asker's own would steer the run.
        await world.settled()
    assert world.posts(root, "progress")[0].shown.startswith("*Failed*")
    assert world.answers(root) == ["You said: hello"]


async def test_sixty_steps_fit_one_card_and_details_holds_each_query_whole(world):
    queries = [f"SELECT {number} AS n -- {'x' * 900} end{number}" for number in range(59)]

    def script(call):
        if call.agent == "main":
            return delegate("data_agent", final=True)
        return "Ran." if call.results else together(*(use("run_sql", sql=sql) for sql in queries))

    world.model.script = script
    async with world.bot("[limits]\nmax_calls_per_reply = 60"):
        root = await world.ask("run them all")
        await world.settled()
        [progress] = world.posts(root, "progress")
        assert progress.shown.startswith("*Done* · 60 steps")
        assert progress.shown.count("run_sql") == 59

        await world.slack.click(world.bystander, progress, "Details")
        pages = [world.slack.modal(world.bystander).shown]
        while "Next page" in world.slack.modal(world.bystander).buttons:
            await world.slack.click(world.bystander, world.slack.modal(world.bystander), "Next page")
            pages.append(world.slack.modal(world.bystander).shown)
    assert all(sql in "".join(pages) for sql in queries)


async def test_daily_allowances_refuse_politely_and_say_when_they_reset(world):
    world.model.script = lambda call: costing("Hello.", 600)
    async with world.bot("[limits]\ndaily_tokens_per_person = 500\ndaily_tokens_per_channel = 1000"):
        await world.answer(await world.ask("one"))
        personal = await world.post(await world.ask("two"), "remark")
        await world.answer(await world.ask("three", by=world.colleague))
        shared = await world.post(await world.ask("four", by=world.admin), "remark")
        await world.query("UPDATE runs SET started_at = started_at - interval '1 day'")
        await world.answer(await world.ask("five"))
    assert "you have used today's allowance of 500 tokens. It resets at 09:00" in personal.shown
    assert "this channel has used" in shared.shown


async def test_ratings_are_exported_as_cases_with_the_route(world):
    world.model.script = lambda call: delegate("doc_agent", final=True) if call.agent == "main" else "A poem."
    async with world.bot():
        liked, disliked = [await world.answer(await world.ask(text)) for text in ("写一首诗", "a sonnet")]
        await world.slack.click(world.member, liked, "Bad answer")
        await world.slack.click(world.member, liked, "Good answer")
        await world.slack.click(world.member, disliked, "Bad answer")
    code, output = await world.command("ratings")
    assert code == 0
    assert (
        json.loads(output).items()
        >= {"request": "写一首诗", "route": ["doc_agent"], "good": 1, "bad": 0}.items()
    )


async def test_an_old_epoch_can_write_neither_rows_nor_checkpoints(pool, thread_id):
    async with pool.connection() as conn:
        run = await state.begin(conn, thread_id, "U0001", ["1.0"], is_side=False)
        old = RunLease(pool, thread_id, run.epoch, run.id)
        await state.resume(conn, run)
        new = RunLease(pool, thread_id, run.epoch, run.id)
    config = {"configurable": {"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": "1"}}
    checkpoint = {"v": 4, "id": "2", "channel_values": {"messages": ["hi"]}, "channel_versions": {}}

    with pytest.raises(Replaced):
        async with old.transaction():
            pass
    with pytest.raises(Replaced):
        await FencedSaver(old).aput(config, checkpoint, {}, {"messages": "1"})
    with pytest.raises(Replaced):
        await FencedSaver(old).aput_writes(config, [("messages", "hi")], "task")
    await FencedSaver(new).aput(config, checkpoint | {"id": "3"}, {}, {"messages": "2"})

    async with pool.connection() as conn:
        cursor = await conn.execute(
            "SELECT checkpoint_id AS id FROM checkpoints UNION ALL SELECT version FROM checkpoint_blobs"
            " UNION ALL SELECT task_id FROM checkpoint_writes"
        )
        assert [row["id"] for row in await cursor.fetchall()] == ["3", "2"]


async def test_deleting_a_retried_request_removes_its_copy_too(world):
    world.model.script = lambda call: status(500)
    async with world.bot(NO_SERIES):
        root = await world.ask("swordfish")
        failure = await world.post(root, "remark")
        world.model.script = lambda call: "Noted."
        await world.slack.click(world.member, failure, "Retry")
        await world.answer(root)
        await world.slack.delete(root)
        await world.ask("next", thread=root)
        await world.answer(root, 2)
    assert "swordfish" not in world.model.calls[-1].text


SLOW_PAYMENTS = NO_SERIES + clerk("pay_slowly")


def slow_payer(*payees):
    def script(call):
        if call.request != "pay":
            return hang()
        if call.agent == "main":
            return delegate("clerk", final=True)
        return " | ".join(call.results) or together(*(use("pay_slowly", to=payee) for payee in payees))

    return script


async def test_approvals_during_a_side_turn_run_each_action_once_with_no_extra_card(world):
    world.model.script = slow_payer("a", "b")
    sample_tools.hold_payments()
    async with world.bot(SLOW_PAYMENTS):
        root = await world.ask("pay")
        cards = [await world.card(root, number) for number in (1, 2)]
        await world.ask("what is this?", by=world.colleague, thread=root)
        await eventually(lambda: world.model.calls[-1].request == "what is this?")
        for number, card in enumerate(cards, 1):
            await world.slack.click(world.member, card, "Approve")
            await eventually(lambda number=number: len(sample_tools.ran) == number)
        world.model.script = lambda call: "Paid." if call.request == "pay" else "Two payments."
        sample_tools.release_payments()
        await world.settled()
    assert world.answers(root) == ["Paid.", "Two payments."]
    assert len(world.posts(root, "approval")) == len(sample_tools.ran) == 2
    assert await world.query("SELECT DISTINCT outcome FROM actions") == [{"outcome": "done"}]


async def test_an_approved_action_finishes_and_may_post_after_stop(world):
    world.model.script = slow_payer("a")
    sample_tools.hold_payments()
    async with world.bot(SLOW_PAYMENTS):
        root = await world.ask("pay")
        await world.slack.click(world.member, await world.card(root), "Approve")
        await eventually(lambda: sample_tools.ran)
        await world.say("stop", thread=root)
        await world.post(root, "remark")
        sample_tools.release_payments()
        assert (await world.post(root, "remark", 2)).shown == "Paying a."
        await eventually(lambda: world.query("SELECT 1 FROM actions WHERE outcome = 'done'"))


async def test_a_message_deleted_while_a_card_waits_is_in_no_checkpoint_afterwards(world):
    async with world.bot(NO_SERIES):
        root = await world.slack.say(world.colleague, world.general, "The word is swordfish.")
        await world.ask("email team@example.com", thread=root)
        card = await world.card(root)
        holding = "SELECT 1 FROM checkpoint_blobs WHERE position('swordfish' IN blob) > 0"
        assert await world.query(holding)
        await world.slack.delete(root)
        await world.slack.click(world.member, card, "Approve")
        await world.settled()
    assert not await world.query(holding)


async def test_an_operators_private_tool_is_on_in_an_ordinary_channel(world):
    def script(call):
        if call.agent == "main":
            return delegate("clerk", final=True)
        return call.results[0] if call.results else use("vault")

    world.model.script = script
    async with world.bot(clerk("vault")):
        assert text_of(await world.answer(await world.ask("open it"))) == "gold"
    assert "in #general" in world.model.calls[0].system
