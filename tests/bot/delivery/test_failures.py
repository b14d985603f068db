"""Delivery's one rule. Tests that would wait on the clock move the outbox's times back instead."""

import asyncio

import pytest

from tests.bot.delivery.test_dispatcher import exporting, is_answer
from tests.support.waiting import eventually
from tests.support.world import kind_of, text_of


async def skip_to_failure(world, count):
    query = "UPDATE outbox SET failures = %s WHERE failures > 0 AND claimed_until IS NULL RETURNING id"
    await eventually(lambda: world.query(query, count))


def direct_messages(world):
    return [message.shown for message in world.slack.messages(world.slack.dm(world.member))]


async def test_errors_that_are_not_known_to_be_final_are_retried(world):
    for error in ("rate_limited", "org_login_required", "never_seen_before"):
        world.slack.fail("chat.postMessage", error=error)
    async with world.bot():
        assert (await world.answer(await world.ask("hello"))).blocks


async def test_content_that_keeps_failing_goes_as_text_and_then_as_a_file(world):
    def is_spoilt(post):
        return is_answer(post) and (post["blocks"] or "worse" in post["text"])

    world.slack.fail("chat.postMessage", error="internal_error", matching=is_spoilt, times=None)
    async with world.bot():
        bad, worse = await world.ask("bad ada@example.com"), await world.ask("worse")
        await world.settled()
    assert [reply.shown for reply in bad.replies] == ["You said: bad ada@example.com"]
    assert [reply.files[0].data for reply in worse.replies] == [b"You said: worse"]


async def test_a_post_that_always_fails_lets_its_thread_go_on_and_the_asker_is_told(world):
    faults = [
        world.slack.fail(
            "chat.postMessage", error="fatal_error", matching=lambda it: "first" in it["text"], times=None
        ),
        world.slack.fail("files.getUploadURLExternal", error="fatal_error", times=None),
    ]
    async with world.bot():
        root = await world.ask("first")
        await skip_to_failure(world, 6)
        await world.query("UPDATE outbox SET tried_at = tried_at - interval '25 s'")
        await world.ask("second", by=world.colleague, thread=root)
        assert text_of(await world.answer(root, timeout=10)) == "You said: second"
        assert "(fatal_error). I'll keep trying." in (await eventually(lambda: direct_messages(world)))[0]
        for fault in faults:
            fault.clear()
        await world.query("UPDATE outbox SET due_at = now() WHERE due_at IS NOT NULL")
        assert text_of(await world.answer(root, 2, timeout=5)) == "You said: first"


async def test_a_long_outage_keeps_the_order_and_the_blocks(world):
    world.model.script = lambda call: "\n\n".join(f"| t{number} |\n|---|\n| 1 |" for number in range(5))
    outage = world.slack.fail("chat.postMessage", error="org_login_required", times=None)
    async with world.bot():
        root = await world.ask("tables")

        async def all_have_failed():
            await world.query("UPDATE outbox SET tried_at = tried_at - interval '1 min'")
            return len(await world.query("SELECT id FROM outbox WHERE failures > 0")) == 5

        await eventually(all_have_failed, every=0.1)
        await eventually(lambda: world.query("SELECT 1 FROM outbox HAVING count(claimed_until) = 0"))
        outage.clear()
        await world.settled()
    assert [reply.blocks[0]["text"][:6] for reply in root.replies] == [f"| t{n} |" for n in range(5)]


async def test_a_refused_answer_is_explained_in_a_direct_message_or_else_an_ephemeral(world):
    slack = world.slack
    slack.fail("chat.postMessage", error="restricted_action", matching=is_answer, times=None)
    async with world.bot():
        await world.ask("hello")
        assert "(restricted_action)" in (await eventually(lambda: direct_messages(world)))[0]
        slack.fail("chat.postMessage", error="messages_tab_disabled", times=None)
        await world.ask("hello", by=world.colleague)
        await eventually(lambda: slack.ephemerals(world.colleague))


async def test_an_answer_is_repeated_at_most_once_while_the_thread_cannot_be_read(world):
    world.slack.fail("conversations.replies", error="missing_scope", times=None)
    world.slack.fail("chat.postMessage", drop_after_accepting=True, times=3, matching=is_answer)
    async with world.bot():
        root = await world.ask("hello")
        await world.settled()
    assert len(world.answers(root)) == 2
    assert "didn't confirm" in direct_messages(world)[0]


@pytest.mark.parametrize(("error", "times"), [("update_failed", 3), ("block_mismatch", None)])
async def test_a_deleted_card_comes_back_and_reaches_its_final_state(world, error, times):
    slack = world.slack
    async with world.bot():
        root = await world.ask("email team@example.com")
        deleted = await world.card(root)
        await world.settled()
        await slack.delete(deleted)
        card = await world.card(root)
        await world.settled()
        slack.fail("chat.update", error=error, times=times, matching=lambda it: "Approved" in it["text"])
        await slack.click(world.admin, card, "Approve")
        await world.answer(root)
        await world.settled(with_duplicate_checks=True)
    [card] = world.posts(root, "approval")
    assert "Done." in card.shown


async def test_an_answer_waits_for_a_late_share_but_not_for_a_stalled_upload(world):
    slack, world.model.script = world.slack, exporting
    slack.share_delay = 0.3
    async with world.bot():
        late = await world.ask("write a plan")
        await world.answer(late)
        assert late.replies[-2].files
        assert "will follow" not in late.replies[-1].shown

        release = asyncio.Event()
        stall = slack.fail("upload", hold=release)
        stalled = await world.ask("write a plan")
        await eventually(lambda: stall.hits)
        await world.query("UPDATE outbox SET created_at = created_at - interval '10 s'")
        assert "plan.md will follow" in (await world.answer(stalled, timeout=8)).shown
        release.set()
        await eventually(lambda: stalled.replies[-1].files)


async def test_a_file_that_is_never_shared_is_reported(world):
    world.model.script, world.slack.share_delay = exporting, None
    async with world.bot():
        root = await world.ask("write a plan")
        assert "couldn't share plan.md" in (await world.post(root, "remark")).shown
    assert len(world.slack.calls_to("upload")) == 1


async def test_uploads_use_the_proxy(world, monkeypatch):
    carried = bytearray()

    async def copy(reader, writer):
        while data := await reader.read(65536):
            carried.extend(data)
            writer.write(data)
        writer.close()

    async def relay(reader, writer):
        back, forth = await asyncio.open_connection("127.0.0.1", int(world.slack.url.split(":")[2][:-1]))
        await asyncio.gather(copy(reader, forth), copy(back, writer), return_exceptions=True)

    world.model.script, world.over_http = exporting, True
    async with await asyncio.start_server(relay, "127.0.0.1", 0) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        async with world.bot():
            await world.answer(await world.ask("write a plan"))
    assert f"POST {world.slack.url}upload/".encode() in carried


async def test_the_threads_of_a_channel_take_turns(world):
    tables = "\n\n".join(["| a |\n|---|\n| 1 |"] * 4)
    world.model.script = lambda call: tables if call.request == "many" else "One."
    limit = world.slack.fail("chat.postMessage", status=429, times=None)
    async with world.bot():
        busy = await world.ask("many")
        await eventually(lambda: limit.hits)
        quiet = await world.ask("one", by=world.colleague)
        await eventually(lambda: world.query("SELECT 1 FROM runs HAVING count(ended_at) = 2"))
        limit.clear()
        await world.answer(busy, 2)
    assert [kind_of(reply) for reply in quiet.replies] == ["answer"]


async def test_a_long_answer_is_delivered_however_short_the_takeover_time(world):
    world.model.script = lambda call: "- item\n" * 30_000
    async with world.bot('[limits]\ntakeover_after = "1s"'):
        root = await world.ask("list")
        await eventually(lambda: root.replies and root.replies[-1].files, timeout=90)
    assert await world.query("SELECT state, attempts FROM runs") == [{"state": "done", "attempts": 1}]
