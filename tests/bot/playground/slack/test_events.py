"""What the stand-in sends, received by a real Bolt app over both transports."""

from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.errors import SlackApiError

from tests.support.waiting import eventually

MODAL = {
    "type": "modal",
    "callback_id": "form",
    "title": {"type": "plain_text", "text": "Edit"},
    "submit": {"type": "plain_text", "text": "Save"},
    "blocks": [
        {
            "type": "input",
            "block_id": "subject",
            "label": {"type": "plain_text", "text": "Subject"},
            "element": {"type": "plain_text_input", "action_id": "value", "initial_value": "Old"},
        }
    ],
}
BUTTON = {"type": "button", "action_id": "edit", "value": "7", "text": {"type": "plain_text", "text": "Edit"}}


@pytest.fixture(params=["socket", "http"])
async def app(request, slack, client):
    """Records what it hears. It fails on the next `failures` events, and refuses the subject "Bad"."""
    heard = SimpleNamespace(events=[], clicks=[], subjects=[], failures=0)
    bolt = AsyncApp(
        client=client,
        signing_secret=slack.signing_secret,
        process_before_response=True,
        ignoring_self_events_enabled=False,
    )

    async def on_event(event):
        if heard.failures:
            heard.failures -= 1
            raise RuntimeError("planned")
        heard.events.append(event)

    for kind in ("message", "app_mention", "file_deleted", "app_home_opened"):
        bolt.event(kind)(on_event)

    @bolt.action("edit")
    async def on_click(ack, body):
        heard.clicks.append(body)
        await ack()

    @bolt.view("form")
    async def on_submit(ack, view):
        heard.subjects.append(subject := view["state"]["values"]["subject"]["value"]["value"])
        await (ack(response_action="errors", errors={"subject": "No."}) if subject == "Bad" else ack())

    if request.param == "socket":
        handler = AsyncSocketModeHandler(bolt, slack.app_token)
        await handler.connect_async()
        yield heard
        await handler.close_async()
    else:
        runner = web.AppRunner(bolt.web_app())
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        slack.send_events_to(f"http://127.0.0.1:{runner.addresses[0][1]}/slack/events")
        yield heard
        await runner.cleanup()


def kinds(app):
    """Takes the events heard so far. Their order is not promised."""
    events, app.events = app.events, []
    return sorted(event.get("subtype", event["type"]) for event in events)


async def test_each_deed_sends_the_events_that_slack_would(slack, app, client, ada, general):
    root = await slack.say(ada, general, f"{slack.bot} hello", files={"a.csv": b"1"})
    assert {event["ts"] for event in app.events} == {root.ts}
    assert kinds(app) == ["app_mention", "file_share"]

    await slack.say(ada, slack.dm(ada), f"{slack.bot} hello")
    assert kinds(app) == ["message"]

    reply = await slack.say(ada, general, "Aside", thread=root, broadcast=True)
    assert kinds(app) == ["thread_broadcast"]

    await slack.edit(reply, f"{slack.bot} now you")
    assert any(event["ts"] == reply.ts and "edited" in event for event in app.events)
    assert len(kinds(app)) == 2

    await slack.delete(reply)
    await slack.delete_file(root.files[0])
    await slack.open_home(ada)
    assert kinds(app) == ["app_home_opened", "file_deleted", "message_deleted"]

    await client.chat_postMessage(channel=general.id, text="Echo")
    [echo] = await eventually(lambda: app.events)
    assert echo["bot_id"] == slack.bot.bot_id


async def test_a_file_from_another_organisation_arrives_as_a_stub(slack, app, client):
    outsider = slack.add_user("Sample Outsider", external=True)
    await slack.say(outsider, slack.add_channel("joint", shared=True), "Here", files={"a.csv": b"1"})
    [stub] = app.events[0]["files"]
    assert app.events[0]["user_team"] == outsider.team_id
    assert stub["file_access"] == "check_file_info"
    assert "url_private" not in stub
    assert "url_private" in (await client.files_info(file=stub["id"]))["file"]


async def test_an_event_is_retried_three_times_and_then_given_up(slack, app, ada, general):
    slack.events.ack_timeout, slack.events.retry_delays = 0.2, (0, 0, 0)
    app.failures = 4
    await slack.say(ada, general, "Doomed")
    await eventually(lambda: slack.events.given_up)
    assert [attempt.retry for attempt in slack.events.attempts] == [0, 1, 2, 3]


async def test_a_retry_can_be_the_only_copy_and_an_outage_leaves_none(slack, app, ada, general):
    with slack.outage():
        await slack.say(ada, general, "Lost")
    late = await slack.say(ada, general, "Late", deliver="retry-only")
    await slack.redeliver(late)

    assert [event["text"] for event in app.events] == ["Late", "Late"]
    assert [attempt.retry for attempt in slack.events.attempts] == [1, 1]
    assert [message.text for message in slack.messages(general)] == ["Lost", "Late"]


async def test_a_click_opens_a_modal_whose_errors_keep_it_open(slack, app, client, ada, general):
    await client.chat_postMessage(
        channel=general.id, text="x", blocks=[{"type": "actions", "elements": [BUTTON]}]
    )
    assert await slack.click(ada, slack.messages(general)[0], "Edit") == 200
    [click] = app.clicks
    assert (click["user"]["id"], click["actions"][0]["value"]) == (ada.id, "7")

    await client.views_open(trigger_id=click["trigger_id"], view=MODAL)
    with pytest.raises(SlackApiError, match="exchanged_trigger_id"):
        await client.views_open(trigger_id=click["trigger_id"], view=MODAL)
    with pytest.raises(ValueError, match="Subject is required"):
        await slack.submit(ada, {"Subject": ""})
    await slack.submit(ada, {"Subject": "Bad"})
    assert slack.modal(ada).errors == {"subject": "No."}
    assert await slack.submit(ada) == {}
    assert (slack.modal(ada), app.subjects) == (None, ["Bad", "Old"])

    slack.trigger_lifetime = 0
    await slack.click(ada, slack.messages(general)[0], "Edit")
    with pytest.raises(SlackApiError, match="expired_trigger_id"):
        await client.views_open(trigger_id=app.clicks[-1]["trigger_id"], view=MODAL)


@pytest.mark.parametrize("app", ["socket"], indirect=True)
async def test_the_sdk_reconnects_when_asked_to(slack, app, ada, general):
    await slack.events.refresh_sockets()
    await eventually(lambda: len(slack.calls_to("apps.connections.open")) == 2 and slack.live_sockets == 1)
    await slack.say(ada, general, "Still there?")
    assert kinds(app) == ["message"]


async def test_a_silent_socket_gets_no_envelopes_and_no_pongs(slack, client, ada, general):
    slack.events.ack_timeout, slack.events.retry_delays = 0.05, ()
    url = (await client.apps_connections_open(app_token=slack.app_token))["url"]
    async with aiohttp.ClientSession() as session, session.ws_connect(url, autoping=False) as socket:
        assert (await socket.receive_json())["type"] == "hello"
        await socket.ping()
        assert (await socket.receive()).type is aiohttp.WSMsgType.PONG

        slack.events.silence_sockets()
        await socket.ping()
        await slack.say(ada, general, "Anyone?")
        with pytest.raises(TimeoutError):
            await socket.receive(timeout=0.05)
        assert (slack.live_sockets, len(slack.events.given_up)) == (0, 1)
