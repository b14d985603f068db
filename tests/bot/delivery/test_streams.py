"""Answers that appear as they are written. A test runs its cases side by side, as each takes seconds."""

import asyncio
from collections import defaultdict
from dataclasses import replace

import pytest

from tests.support.model import failing_midway, slowly, status, use
from tests.support.routines import SetClock, add_routine, at_rest, roots
from tests.support.waiting import eventually
from tests.support.world import kind_of, mailer, text_of

WHOLE = "One two three."
STREAMING = ("chat.startStream", "chat.appendStream", "chat.stopStream")


class Writer:
    """Writes "One", "two" and "three." as far as a test lets it. The request names the case."""

    def __init__(self, world):
        self.world = world
        self.gates = defaultdict(lambda: (asyncio.Event(), asyncio.Event()))
        self.first_replies = {}
        world.model.script = self.script

    def script(self, call):
        second, third = self.gates[call.request]
        return self.first_replies.pop(call.request, slowly("One ", second, "two ", third, "three."))

    async def ask(self, case, **faults):
        """Each case has a channel of its own, in which these methods fail."""
        channel = self.world.slack.add_channel(case)
        for method, how in faults.items():
            self.world.slack.fail(f"chat.{method}", channel=channel, **how)
        return await self.world.ask(case, channel=channel)

    async def called(self, root, method):
        calls = self.world.slack.calls_to
        await eventually(
            lambda: any(
                call.arguments["channel"] == root.channel.id and call.outcome != "pending"
                for call in calls(f"chat.{method}")
            )
        )

    def go_on(self, root, *gates):
        for gate in gates or (0, 1):
            self.gates[root.channel.name][gate].set()


@pytest.fixture
def writer(world):
    return Writer(world)


async def streamed(root, text="One"):
    [stream] = await eventually(lambda: [it for it in root.replies if it.is_streaming and it.shown == text])
    return stream


def said(root):
    return [(kind_of(it), text_of(it)) for it in root.replies if kind_of(it) != "progress"]


async def test_a_slow_answer_grows_and_ends_as_a_post_would_and_a_quick_one_is_a_post(world, writer):
    writer.first_replies["quick"] = WHOLE
    async with world.bot():
        posted = await world.answer(await writer.ask("quick"))
        assert not [call for call in world.slack.calls if call.method in STREAMING]
        root = await writer.ask("slow")
        stream = await streamed(root)
        writer.go_on(root, 0)
        await streamed(root, "One two")
        writer.go_on(root)
        await world.settled()
        assert root.replies == [stream]
        assert (stream.shown, stream.buttons) == (posted.shown, posted.buttons)
        assert not world.slack.calls_to("chat.update")  # Approval cards need those.
        assert (stream.streaming_state, kind_of(stream)) == ("completed", "answer")
        assert world.slack.calls_to(STREAMING[0])[0].arguments["recipient_user_id"] == world.member.id

        await world.slack.delete(stream)
        await world.settled()
        assert not root.replies


async def test_whatever_slack_does_to_a_stream_the_thread_ends_with_one_whole_answer(world, writer):
    lost = {"drop_after_accepting": True}

    async def case(name, **faults):
        root = await writer.ask(name, **faults)
        await writer.called(root, "startStream")
        if name.startswith("expired"):
            world.slack.end_stream(await streamed(root), "errored")
        if name in ("expired", "append-lost", "append-refused"):
            writer.go_on(root, 0)
            await writer.called(root, "appendStream")
        writer.go_on(root)
        await eventually(lambda: said(root) == [("answer", WHOLE)])
        return root

    async with world.bot():
        roots = await asyncio.gather(
            case("refused", startStream={"error": "channel_type_not_supported", "times": None}),
            case("failing", startStream={"error": "never_seen_before", "times": None}),
            case("start-lost", startStream=lost),
            case("append-lost", appendStream=lost),
            case("append-refused", appendStream={"error": "msg_too_long"}),
            case("stop-lost", stopStream=lost),
            case("stop-refused", stopStream={"error": "invalid_blocks"}),
            case("stop-failed", stopStream={"status": 503}),
            case("expired-update-lost", update=lost),
            case("expired-update-refused", update={"error": "cant_update_message", "times": None}),
            case("expired"),
        )
        # These close a lane to every channel, so they come last.
        roots.append(await case("stop-limited", stopStream={"status": 429, "retry_after": 60, "times": 2}))
        roots.append(await case("start-limited", startStream={"status": 429, "retry_after": 60}))
        await world.query("UPDATE outbox SET due_at = now() WHERE due_at > now()")
        await world.settled(with_duplicate_checks=True)
    for root in roots:
        assert said(root) == [("answer", WHOLE)], root.text
        assert not root.replies[0].is_streaming


async def test_text_that_is_not_the_answer_is_taken_back_or_marked(world, writer):
    async def replaced(name, reply):
        writer.first_replies[name] = reply
        root = await writer.ask(name)
        stream = await streamed(root, "Wrong")
        writer.go_on(root)
        await world.answer(root)
        await eventually(lambda: stream.deleted)
        assert said(root) == [("answer", WHOLE)]
        assert kind_of(root.replies[-1]) == "answer"

    async def stopped():
        root = await writer.ask("stopped")
        stream = await streamed(root)
        await world.say("stop", thread=root)
        await world.shows(stream, "One\nStopped before the end")
        assert not stream.is_streaming

    async def long():
        gate, rest = writer.gates["long"][0], "A long paragraph. " * 500
        writer.first_replies["long"] = slowly("One <!he", gate, f"re>\n\n{rest}\n\n{rest}")
        root = await writer.ask("long")
        stream = await streamed(root)
        writer.go_on(root)
        await world.answer(root, 2)
        assert root.replies[0] is stream
        assert "".join(world.answers(root)).count("A long paragraph.") == 1000
        assert not stream.pings

    async def withdrawn():
        root = await writer.ask("withdrawn")
        stream = await streamed(root)
        await world.slack.delete(root)
        await eventually(lambda: stream.deleted)

    async def failed():
        writer.first_replies["failed"] = slowly("Wrong ", writer.gates["failed"][0], "</think>")
        root = await writer.ask("failed")
        stream = await streamed(root, "Wrong")
        writer.first_replies["failed"] = status(401, "Incorrect API key provided.")
        writer.go_on(root)
        await eventually(lambda: stream.deleted and any("Retry" in it.buttons for it in root.replies))
        assert not world.answers(root)

    preamble = slowly("Wrong ", writer.gates["call"][0])
    async with world.bot():
        await asyncio.gather(
            replaced("retry", failing_midway("Wrong ", writer.gates["retry"][0])),
            replaced("call", replace(preamble, tool_calls=use("search_history", query="x").tool_calls)),
            replaced("thought", slowly("Wrong ", writer.gates["thought"][0], f"\n</think>{WHOLE}")),
            stopped(),
            withdrawn(),
            failed(),
            long(),
        )


async def test_streams_leave_a_card_alone_and_a_quiet_routine_unposted(world, writer):
    def script(call):
        if call.request == "check":
            return slowly("Nothing to ", writer.gates["check"][0], "report.")
        is_writing = call.request == "meanwhile" or call.results
        return writer.script(call) if is_writing else mailer(call)

    world.model.script, clock, request = script, SetClock(), "email ada@example.com"
    async with world.bot(clock=clock):
        await add_routine(world, "check")
        clock.advance(hours=1)
        await eventually(lambda: world.model.calls)

        root = await world.ask(request)
        card = await world.card(root)
        await world.say("meanwhile", thread=root)
        beside = await streamed(root)
        for gate in writer.gates["meanwhile"]:
            gate.set()
        await world.answer(root)
        await world.slack.click(world.member, card, "Approve")
        after = await streamed(root)
        for gate in (*writer.gates[request], *writer.gates["check"]):
            gate.set()
        await at_rest(world, clock)
    assert world.posts(root, "answer") == [beside, after]
    assert (world.answers(root), len(world.mail.messages)) == ([WHOLE, WHOLE], 1)
    assert not roots(world)
    assert len(world.slack.calls_to("chat.startStream")) == 2


async def test_a_stream_that_a_killed_process_left_is_replaced(world, writer):
    config = '[limits]\ntakeover_after = "1s"'
    first = await world.spawn(config)
    root = await writer.ask("killed")
    await streamed(root)
    await first.kill()
    writer.go_on(root)
    async with world.bot(config):
        await eventually(lambda: said(root) == [("answer", WHOLE)])


async def test_streaming_can_be_turned_off(world):
    async with world.bot("[slack]\nstream = false"):
        await world.answer(await world.ask("hello"))
    assert not world.model.calls[0].body.get("stream")
