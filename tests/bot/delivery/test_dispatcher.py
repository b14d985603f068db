import asyncio

import pytest

from tests.support.model import delegate, use
from tests.support.waiting import eventually
from tests.support.world import kind_of, mailer, text_of

PARAGRAPHS = [f"Paragraph {number}. " + "Some words. " * 40 for number in range(160)]


def is_answer(arguments):
    return arguments.get("metadata", {}).get("event_type") == "tower_answer"


def via_doc_agent(call):
    return delegate("doc_agent", final=True) if call.agent == "main" else f"On {call.request}."


def exporting(call):
    if call.agent == "main":
        return delegate("doc_agent", final=True)
    return "Written." if call.results else use("write_document", name="plan.md", content="# Plan")


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 429},
        {"status": 503, "times": 2},
        {"error": "internal_error"},
        {"drop_after_accepting": True},
    ],
    ids=str,
)
async def test_an_answer_arrives_once_whatever_slack_does(world, fault):
    struck = world.slack.fail("chat.postMessage", **fault)
    async with world.bot():
        root = await world.ask("hello")
        await world.settled()
    assert struck.hits
    assert world.answers(root) == ["You said: hello"]


async def test_a_card_whose_post_was_in_doubt_still_reaches_its_final_state(world):
    world.model.script = via_doc_agent
    world.slack.fail("chat.postMessage", drop_after_accepting=True)
    world.slack.fail("chat.update", status=500, times=2)
    async with world.bot():
        root = await world.ask("cats")
        await world.settled()
    [progress] = world.posts(root, "progress")
    assert progress.shown.startswith("*Done*")


async def test_an_archived_or_busy_channel_delays_no_other(world):
    slack = world.slack
    archived, busy = slack.add_channel("archived"), slack.add_channel("busy")
    slack.fail("chat.postMessage", error="is_archived", channel=archived, times=None)
    throttled = slack.fail("chat.postMessage", status=429, retry_after=600, channel=busy, times=None)
    async with world.bot():
        await world.ask("one", channel=archived)
        await world.ask("two", channel=busy)
        await eventually(lambda: world.query("SELECT 1 FROM outbox WHERE error = 'ratelimited'"))
        await world.ask("three", channel=busy)
        await world.answer(await world.ask("four"))
        await eventually(
            lambda: world.query("SELECT 1 FROM outbox WHERE error = 'is_archived' AND due_at IS NULL")
        )
    assert throttled.hits == 1


async def test_under_a_rate_limit_answers_go_ahead_of_progress(world):
    world.model.script = via_doc_agent
    throttled = world.slack.fail("chat.postMessage", status=429, times=None)
    async with world.bot():
        roots = [await world.ask(f"topic {number}") for number in range(3)]
        await eventually(lambda: world.query("SELECT 1 FROM runs HAVING count(ended_at) = 3"))
        await world.query(
            "UPDATE outbox SET created_at = now() - interval '1 min'"
        )  # no card has a head start
        hits = throttled.hits
        await eventually(lambda: throttled.hits > hits)
        throttled.clear()
        await world.settled()
    posts = sorted((reply for root in roots for reply in root.replies), key=lambda reply: reply.ts)
    assert [kind_of(post) for post in posts] == ["answer"] * 3 + ["progress"] * 3


async def test_a_long_answer_arrives_whole_and_in_order(world):
    world.model.script = lambda call: "\n\n".join(PARAGRAPHS[:60])
    world.slack.fail("chat.postMessage", status=500)
    async with world.bot():
        root = await world.ask("write")
        await world.settled()
    parts = world.posts(root, "answer")
    assert " ".join(text_of(part) for part in parts).split() == " ".join(PARAGRAPHS[:60]).split()
    assert [part.buttons for part in parts] == [[]] * (len(parts) - 1) + [["Good answer", "Bad answer"]]


@pytest.mark.parametrize("uploads_work", [True, False])
async def test_beyond_a_few_messages_the_answer_goes_up_as_a_file_or_else_is_posted(world, uploads_work):
    whole = "\n\n".join(PARAGRAPHS).strip()
    world.model.script = lambda call: whole
    if not uploads_work:
        world.slack.fail("files.getUploadURLExternal", error="file_uploads_disabled")
    async with world.bot():
        root = await world.ask("write")
        await world.settled()
    if uploads_work:
        assert len(world.answers(root)) == 4
        assert root.replies[-1].files[0].data.decode() == whole
    else:
        assert " ".join(world.answers(root)).split() == whole.split()


async def test_markdown_that_slack_refuses_goes_out_as_text(world):
    world.model.script = lambda call: "**Still** here <!channel>"
    world.slack.fail("chat.postMessage", error="invalid_blocks", matching=is_answer)
    async with world.bot():
        answer = await world.answer(await world.ask("hello"))
    assert answer.shown.startswith("**Still** here")
    assert not answer.pings


async def test_an_upload_of_unknown_fate_is_shared_once(world):
    world.model.script = exporting
    world.slack.fail("files.completeUploadExternal", drop_after_accepting=True)
    async with world.bot():
        root = await world.ask("write a plan")
        await world.settled()
    assert [file.name for reply in root.replies for file in reply.files] == ["plan.md"]
    assert text_of(root.replies[-1]) == "Written."


async def test_model_output_pings_only_people_in_the_thread_and_never_unfurls(world):
    group = world.slack.add_group([world.admin])
    shout = f"<!channel> @here <!subteam^{group}> {world.bystander} {world.member} https://example.com/x"
    world.model.script = lambda call: (
        delegate("doc_agent", shout, final=True) if call.agent == "main" else shout
    )
    async with world.bot():
        root = await world.ask("shout")
        await world.settled()
    assert [reply.pings for reply in root.replies] == [set(), {world.member.id}]
    assert "https://example.com/x" in root.replies[1].shown
    assert not any(reply.unfurls for reply in root.replies)


async def test_a_refused_upload_is_reported_and_holds_nothing_up(world):
    world.model.script = exporting
    world.slack.fail("upload", status=403, times=None)
    async with world.bot():
        root = await world.ask("write a plan")
        await world.settled()
    assert world.answers(root) == ["Written."]
    assert "couldn't share plan.md" in world.posts(root, "remark")[0].shown


@pytest.mark.parametrize("refusals", [1, 2])
async def test_a_card_that_slack_refuses_is_sent_smaller_or_else_the_thread_is_told(world, refusals):
    world.slack.fail(
        "chat.postMessage",
        error="msg_blocks_too_long",
        times=refusals,
        matching=lambda it: "Approval" in it["text"],
    )
    async with world.bot():
        root = await world.ask(f"email team@example.com {'word ' * 100}")
        await world.settled()
    last = root.replies[-1]
    assert "Show all" in last.buttons if refusals == 1 else "wouldn't take the card" in last.shown


async def test_progress_cards_leave_enough_updates_for_an_approval_card(world):
    release = asyncio.Event()

    async def script(call):
        if call.request.startswith("email"):
            return mailer(call)
        if call.agent != "main":
            await release.wait()
        return via_doc_agent(call)

    world.model.script = script
    async with world.bot():
        card = await world.card(await world.ask("email team@example.com"))
        roots = [
            await world.ask("topic", channel=world.slack.add_channel(f"c{number}")) for number in range(55)
        ]
        await eventually(lambda: all(root.replies for root in roots))
        world.slack.enforce_rate_limits()
        release.set()
        await eventually(lambda: all(map(world.answers, roots)))
        await world.query("UPDATE approvals SET expires_at = now()")
        await world.shows(card, "Expired")
    updates = world.slack.calls_to("chat.update")
    [expiry] = [call for call in updates if call.arguments["ts"] == card.ts]
    assert {call.outcome for call in updates if call.time <= expiry.time} == {"ok"}
