"""What is on people's screens reaches the model, however Slack sends it."""

from tests.support.model import delegate, together, use
from tests.support.world import NO_SERIES

EMAIL = {
    "mode": "email",
    "title": "Invoice 7",
    "subject": "Invoice 7",
    "from": [{"name": "Sample Vendor", "original": "Sample Vendor <vendor@example.com>"}],
    "attachments": [{"filename": "invoice.pdf"}],
    "preview_plain_text": "Dear all,",
    "plain_text": "Dear all,\nPlease pay by Friday.",
}


async def test_previews_and_an_apps_new_text_are_seen_and_start_no_run(world):
    slack = world.slack
    app, group = slack.add_user("Sample App", bot=True), slack.add_group([world.admin])

    async def change(message, **fields):
        event = {"type": "message", "subtype": "message_changed", "ts": slack.new_ts()}
        event |= {"channel": message.channel.id, "previous_message": message.wire()}
        await slack.deliver(payload := slack.wrap(event | {"message": message.wire() | fields}))
        return payload

    async with world.bot(NO_SERIES):
        root = await world.ask("see <https://example.com/a>")
        streamed = await world.say("", by=app, thread=root)
        await world.settled()
        await change(root, attachments=[{"title": "Quarterly plan", "text": "Sales are up."}])
        older = await change(streamed, text="The build")
        await change(streamed, text=f"The build failed, {slack.bot} <!subteam^{group}>")
        await slack.deliver(older)
        await world.settled()
        assert len(world.model.calls) == 1
        await world.say("so?", thread=root)
        await world.settled()
    assert all(
        said in world.model.calls[-1].prompt for said in ("Sales are up.", "The build failed", "@group-s")
    )


async def test_slacks_own_kinds_of_file_are_read_or_named_as_unreadable(world):
    slack = world.slack

    def script(call):
        if call.agent == "main":
            return delegate("doc_agent", "Read.", final=True)
        names = ("Invoice 7.txt", "Plan.html", "Memo (transcript).txt")
        return "\n".join(call.results) or together(*(use("read_document", name=name) for name in names))

    world.model.script = script
    files = {
        "mail": b"<p>Hi</p>",
        "canvas.html": b"<div><h1>Ship in May</h1></div>",
        "list": b"{}",
        "clip": b"1",
    }
    async with world.bot():
        root = await slack.say(world.colleague, world.general, "", files=files, deliver=False)
        email, canvas, table, clip = root.files
        transcript = slack.add_file(world.colleague, "clip.vtt", b"WEBVTT\n\nCall me back.")
        email.particulars = EMAIL
        canvas.particulars = {"mode": "quip", "title": "Plan", "size": 5565}
        table.particulars = {"mode": "list", "name": "Tasks"}
        clip.particulars = {"subtype": "slack_audio", "title": "Memo", "vtt": transcript.url}
        await world.ask("read these", thread=root)
        await world.settled(timeout=60)
    assert "From: Sample Vendor <vendor@example.com>" in world.model.calls[0].prompt
    [answer] = world.answers(root)
    assert all(words in answer for words in ("invoice.pdf", "pay by Friday", "Ship in May", "Call me back."))
    [remark] = world.posts(root, "remark")
    assert remark.shown.startswith("I couldn't read Tasks: Slack gives me no copy of this list.")
