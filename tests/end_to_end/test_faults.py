"""Crashes, freezes, shutdowns and database outages. The bot that suffers them is a real process."""

import asyncio
import os
import signal
from collections import Counter

import aiohttp
import pytest

from bot.database.embedded import embedded_postgres
from bot.database.pool import connect
from bot.runs.runner import MOST_ATTEMPTS
from tests.support.model import delegate, use
from tests.support.waiting import eventually
from tests.support.world import mailer, open_world

pytestmark = pytest.mark.slow

QUICK_TAKEOVER = '[limits]\ntakeover_after = "2s"\nseries_gap = "0s"\n'
JOB = ["main 0", "data_agent 0", "data_agent 1", "main 1", "doc_agent 0", "main 2"]


def stage_of(call):
    return f"{call.agent} {len(call.results)}"


class Job:
    """The six-call job. A request such as "pause at main 1" is held at that call until `go_on` is set."""

    def __init__(self):
        self.go_on = asyncio.Event()
        self.held = 0

    async def __call__(self, call):
        if not call.request.startswith("pause at"):
            return mailer(call)
        if call.request == f"pause at {stage_of(call)}":
            self.held += 1
            await self.go_on.wait()
        return {
            "main 0": delegate("data_agent"),
            "data_agent 0": use("run_sql", sql="SELECT 6 * 7"),
            "main 1": delegate("doc_agent"),
        }.get(stage_of(call), "Finished.")


def stages_run(world, request):
    return Counter(stage_of(call) for call in world.model.calls if call.request == request)


def answer_posts(text):
    return lambda arguments: arguments.get("text") == text


async def test_kill_9_at_every_point_repeats_no_finished_step_post_or_action(world):
    world.model.script = job = Job()
    confirm_mail, slack_replies = world.mail.hold(), asyncio.Event()
    world.slack.fail("chat.postMessage", hold_reply=slack_replies, matching=answer_posts("You said: posted"))
    victim = await world.spawn(QUICK_TAKEOVER)
    roots = {stage: await world.ask(f"pause at {stage}") for stage in JOB}
    posted, mailing = await world.ask("posted"), await world.ask("email team@example.com")
    first_card = await world.card(mailing)
    await world.slack.click(world.member, first_card, "Approve")
    await eventually(lambda: job.held == len(JOB) and world.mail.messages and posted.replies)

    await victim.kill()
    for event in (job.go_on, confirm_mail, slack_replies):
        event.set()
    async with world.bot(QUICK_TAKEOVER):
        second_card = await world.card(mailing, 2)
        await world.settled()
        assert "Outcome unknown" in first_card.shown
        assert "Outcome unknown" in second_card.shown
        await world.slack.click(world.member, second_card, "Reject")
        await world.slack.submit(world.member)
        assert "unknown whether" in (await world.answer(mailing)).shown

    assert len(world.mail.messages) == 1
    assert world.answers(posted) == ["You said: posted"]
    for stage, root in roots.items():
        assert world.answers(root) == ["Finished."]
        assert stages_run(world, f"pause at {stage}") == Counter([*JOB, stage])  # only the cut-off call twice
        [progress] = world.posts(root, "progress")
        assert progress.shown.startswith("*Done* · 3 steps")


async def test_a_frozen_worker_that_wakes_starts_nothing_and_its_late_post_is_deleted(world):
    world.model.script = job = Job()
    late_post, confirm_mail = asyncio.Event(), world.mail.hold()
    on_its_way = world.slack.fail("chat.postMessage", hold=late_post, matching=answer_posts("You said: late"))
    frozen = await world.spawn(QUICK_TAKEOVER, TOWER_MODEL="frozen")
    working, late = await world.ask("pause at main 1"), await world.ask("late")
    mailing = await world.ask("email team@example.com")
    await world.slack.click(world.member, await world.card(mailing), "Approve")
    await eventually(lambda: job.held and on_its_way.hits and world.mail.messages)

    frozen.signal(signal.SIGSTOP)
    calls_before = len(world.model.calls)
    job.go_on.set()
    async with world.bot(QUICK_TAKEOVER):
        await world.answer(working)
        await world.answer(late)
        doubt = await world.card(mailing, 2)
        late_post.set()
        await eventually(lambda: len(world.answers(late)) == 2)

        confirm_mail.set()
        frozen.signal(signal.SIGCONT)
        await eventually(lambda: world.slack.calls_to("chat.delete"))
        await world.shows(doubt, "went through after all")
        await world.answer(mailing)
        await world.settled()
        assert await frozen.terminate() == 0

    assert world.answers(late) == ["You said: late"]
    assert world.answers(working) == ["Finished."]
    assert not [c for c in world.model.calls[calls_before:] if c.model == "frozen" and "pause" in c.request]
    assert len(world.mail.messages) == 1


async def test_a_transaction_frozen_with_the_threads_lock_is_ended(world):
    async with world.bot(QUICK_TAKEOVER):
        root = await world.ask("one")
        await world.settled()
        frozen = await connect(world.database_url)
        await frozen.execute("BEGIN")
        await frozen.execute("UPDATE threads SET epoch = epoch + 1")
        await world.ask("two", thread=root)
        await world.answer(root, 2)
        await frozen.close()


async def test_sigterm_stops_intake_and_drains_so_a_rolling_restart_repeats_nothing(world):
    world.model.script = job = Job()
    old = await world.spawn()
    root, mailing = await world.ask("pause at data_agent 1"), await world.ask("email team@example.com")
    card = await world.card(mailing)
    await eventually(lambda: job.held)

    old.signal(signal.SIGTERM)
    await eventually(lambda: not world.slack.live_sockets)
    async with aiohttp.ClientSession() as http:
        assert (await http.get(f"{old.url}/readyz")).status == 503
    job.go_on.set()
    assert await old.process.wait() == 0
    assert not world.answers(root)

    async with world.bot():
        await world.slack.click(world.member, card, "Approve")
        await world.settled()
    assert stages_run(world, "pause at data_agent 1") == Counter(JOB)
    assert world.answers(root) == ["Finished."]
    assert len(world.mail.messages) == 1


async def test_racing_clicks_on_two_processes_act_once(world):
    config = '[approvals.send_email]\napprovers = ["members"]\nquorum = 2\n'
    await asyncio.gather(world.spawn(config), world.spawn(config))
    await eventually(lambda: world.slack.live_sockets == 2)
    roots = [await world.ask(f"email n{number}@example.com") for number in range(6)]
    people = (world.member, world.colleague, world.admin)
    for root in roots:
        seen = (await world.card(root)).snapshot()
        await asyncio.gather(*(world.slack.click(person, seen, "Approve") for person in people * 2))
    await world.settled()
    assert sorted(email["To"] for email in world.mail.messages) == [f"n{n}@example.com" for n in range(6)]
    assert [len(world.answers(root)) for root in roots] == [1] * 6
    events = Counter(row["event"] for row in await world.query("SELECT event FROM audit"))
    # A voter's second click is a double click, so only the third person's two are refused.
    assert (events["voted"], events["approved"], events["started"], events["refused"]) == (12, 6, 6, 12)


async def test_it_recovers_unaided_from_dropped_connections_and_a_postgres_crash(tmp_path):
    async with embedded_postgres(tmp_path / "db", durable=True) as url, open_world(url, tmp_path) as world:
        world.model.script = job = Job()
        world.slack.events.retry_delays = (0, 3, 10)
        bot = await world.spawn(QUICK_TAKEOVER)

        async def drop_connections():
            await world.query(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
            )

        async def crash():
            postmaster = (tmp_path / "db/postgres/cluster/postmaster.pid").read_text().split()[0]
            os.kill(int(postmaster), signal.SIGQUIT)

        for number, fault in enumerate((drop_connections, crash), 1):
            job.go_on.clear()
            under_way = await world.ask("pause at doc_agent 0")
            await eventually(lambda held=number: job.held >= held)
            await fault()
            job.go_on.set()
            meanwhile = await world.ask("meanwhile")
            await world.answer(under_way, timeout=60)
            await world.answer(meanwhile, timeout=60)
            await world.settled()
            assert (world.answers(under_way), world.answers(meanwhile)) == (
                ["Finished."],
                ["You said: meanwhile"],
            )
            job.held = number
        async with aiohttp.ClientSession() as http:
            assert (await http.get(f"{bot.url}/readyz")).status == 200


async def test_a_message_that_kills_every_worker_is_given_up_on_and_its_thread_goes_on(world):
    (world.folder / "deadly.py").write_text(
        'import os\n\ndef crash() -> str:\n    """Take the process down."""\n    os._exit(1)\n'
    )

    def script(call):
        if call.request != "poison":
            return mailer(call)
        return delegate("code_agent") if call.agent == "main" else use("crash")

    world.model.script = script
    config = QUICK_TAKEOVER + '[agents.code_agent]\ntools = ["deadly:crash"]'
    first = await world.spawn(config)
    root = await world.ask("poison")
    await first.process.wait()
    # Starting a process for each of the attempts between would show nothing more.
    await world.query("UPDATE runs SET attempts = %s", MOST_ATTEMPTS - 1)
    await (await world.start_process("serve", config=config)).process.wait()
    async with world.bot(QUICK_TAKEOVER):
        await world.ask("hello", thread=root)
        await world.settled()
    assert "given up" in world.posts(root, "remark")[0].shown
    assert world.posts(root, "progress")[0].shown.startswith("*Failed*")
    assert world.answers(root) == ["You said: hello"]
