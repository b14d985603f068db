"""What the team knows of a thread."""

import asyncio

import pytest

from graph.thread.files import MAX_FILE_BYTES
from tests.support.model import delegate, status, use
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES, held


def summing(call):
    if call.agent == "main":
        return delegate("data_agent", final=True)
    return call.results[-1] if call.results else use("run_sql", sql="SELECT sum(n) AS total FROM sales")


async def test_a_thread_is_remembered_across_restarts_and_seen_by_no_other(world):
    async with world.bot():
        root = await world.ask("the code word is heron")
        await world.answer(root)
    async with world.bot():
        await world.ask("what is the code word?", by=world.colleague, thread=root)
        await world.answer(root, 2)
        await world.answer(await world.ask("and here?"))
    _, same_thread, other_thread = world.model.calls
    assert "You said: the code word is heron" in same_thread.prompt
    assert "heron" not in other_thread.text
    assert not await world.query("SELECT 1 FROM checkpoints WHERE thread_id LIKE %s", f"%:{root.ts}")


async def test_mentioned_late_it_reads_every_page_and_every_form_and_answers_once(world):
    slack, monitor = world.slack, world.slack.add_user("Monitor", bot=True)
    alert = [{"title": "Checkout is down", "fields": [{"title": "Region", "value": "eu-west"}]}]
    root = await slack.say(monitor, world.general, "", attachments=alert, deliver=False)
    await world.ask("an old mention that nobody answered", by=world.admin, thread=root, deliver=False)
    for number in range(230):
        await world.say(f"n{number}.", by=world.colleague, thread=root, deliver=False)
    await world.say("figures", by=world.admin, thread=root, files={"sales.csv": b"n\n2\n3\n"}, deliver=False)
    world.model.script = summing
    async with world.bot("[limits]\nhistory_tokens = 20000"):
        await world.ask("sum it up", thread=root)
        await world.settled()
    prompt = world.model.calls[0].prompt
    assert all(text in prompt for text in ("Checkout is down", "eu-west", "Monitor", "sales.csv"))
    assert all(f"n{number}." in prompt for number in range(230))
    [answer] = world.answers(root)
    assert "| 5 |" in answer


async def test_it_knows_who_said_what_between_mentions(world):
    async with world.bot():
        root = await world.ask("let us plan")
        await world.answer(root)
        await world.say("ship on Friday", by=world.colleague, thread=root)
        text = f"no, ask {world.bystander} in {world.general} &amp; see <https://example.com/plan|the plan>"
        await world.say(text, by=world.admin, thread=root, deliver=False)
        await world.ask("do it", thread=root)
        await world.answer(root, 2)
    call = world.model.calls[-1]
    lines = call.prompt.splitlines()
    friday = next(number for number, line in enumerate(lines) if "ship on Friday" in line)
    assert "Sample Colleague" in "".join(lines[friday - 1 : friday + 1])
    assert "ask @Sample Bystander in #general & see [the plan](https://example.com/plan)" in call.prompt
    assert call.request == "do it"
    assert "Asia/Tokyo" in call.prompt


async def test_deleted_messages_and_files_leave_but_answers_remain(world):
    async with world.bot(NO_SERIES):
        root = await world.ask("first", files={"kept.csv": b"n\n1\n", "withdrawn.csv": b"n\n2\n"})
        await world.answer(root)
        secret = await world.say("swordfish", by=world.colleague, thread=root, files={"pay.csv": b"n\n3\n"})
        await world.ask("second", thread=root)
        await world.settled()
        assert "swordfish" in world.model.calls[-1].prompt

        await world.slack.delete(secret)
        await world.slack.delete_file(root.files[1])
        await world.slack.redeliver(secret)
        await world.settled()
        assert not await world.query("SELECT 1 FROM checkpoint_blobs WHERE position('swordfish' IN blob) > 0")
        await world.ask("third", thread=root)
        await world.settled()
    prompt = world.model.calls[-1].prompt
    assert "swordfish" not in prompt
    assert "You said: second" in prompt
    assert await world.query("SELECT name FROM files") == [{"name": "kept.csv"}]
    assert not await world.query("SELECT 1 FROM inbox WHERE text LIKE '%swordfish%'")


@pytest.mark.parametrize("deleted", ["file", "message"])
async def test_a_file_that_the_bot_shared_leaves_when_it_is_deleted(world, deleted):
    def script(call):
        if call.agent == "main":
            return delegate("doc_agent", final=True)
        return "Written." if call.results else use("write_document", name="plan.md", content="# Plan")

    world.model.script = script
    async with world.bot():
        root = await world.ask("write", files={"kept.md": b"Notes"})
        await world.settled()
        [upload] = [reply for reply in root.replies if reply.files]
        await (world.slack.delete_file(upload.files[0]) if deleted == "file" else world.slack.delete(upload))
    assert await world.query("SELECT name FROM files") == [{"name": "kept.md"}]


async def test_during_a_run_a_deleted_file_leaves_at_once_and_a_new_one_reaches_the_next_request(world):
    release = asyncio.Event()

    def script(call):
        return summing(call) if call.request == "sum the sheet" else "Hello."

    world.model.script = held(script, until=release)
    async with world.bot(NO_SERIES):
        root = await world.slack.say(world.colleague, world.general, "let us begin")
        mistake = await world.say("here", by=world.colleague, thread=root, files={"pay.csv": b"n\n9\n"})
        await world.ask("slow", thread=root)
        await eventually(lambda: world.model.calls)
        await world.ask("sum the sheet", thread=root)
        await world.slack.delete(mistake)
        assert not await world.query("SELECT name FROM files")
        await world.say("this one", by=world.colleague, thread=root, files={"sales.csv": b"n\n4\n"})
        release.set()
        assert "| 4 |" in (await world.answer(root, 2)).shown


async def test_retry_keeps_the_files_of_a_request(world):
    world.model.script = lambda call: status(400)
    async with world.bot():
        root = await world.ask("", files={"sales.csv": b"n\n4\n"})
        failure = await world.post(root, "remark")
        world.model.script = summing
        await world.slack.click(world.member, failure, "Retry")
        assert "| 4 |" in (await world.answer(root)).shown


async def test_a_slack_connect_stub_is_looked_up_and_a_hiccup_retried(world):
    world.model.script = summing
    world.slack.fail("download", status=503)
    async with world.bot():
        root = await world.slack.say(world.member, world.general, "", files={"sales.csv": b"n\n7\n"})
        root.files[0].stub = True
        await world.ask("sum it", thread=root)
        assert "| 7 |" in (await world.answer(root)).shown
    assert world.slack.calls_to("files.info")


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("no scope", "sign-in page"),
        ("deleted", "has been deleted"),
        ("huge", "over the limit of 100 MB"),
        ("other host", "not hosted by Slack"),
    ],
)
async def test_a_file_that_cannot_be_fetched_is_named_and_the_thread_goes_on(world, trouble, cause):
    async with world.bot():
        root = await world.ask("look", files={"sales.csv": b"n\n1\n"}, deliver=False)
        event = next(event for event in root.events if event["event"]["type"] == "message")
        [file] = event["event"]["files"]
        match trouble:
            case "no scope":
                world.slack.scopes.remove("files:read")
            case "deleted":
                root.files[0].deleted = True
            case "huge":
                file["size"] = MAX_FILE_BYTES + 1
            case "other host":  # the scripted model's server stands in for a host that is not Slack
                file["url_private_download"] = f"{world.model.url}/models"
        await world.slack.deliver(event)
        await world.answer(root)
    remark = world.posts(root, "remark")[0].shown
    assert "sales.csv" in remark
    assert cause in remark
    assert cause in world.model.calls[0].request
