"""A stand-in for Slack, spoken to over real HTTP and WebSocket.

    async with SlackStandIn() as slack:
        ada = slack.add_user("Ada", admin=True)
        general = slack.add_channel("general")
        ...  # Start an app with slack.api_url, slack.bot_token and slack.app_token,
        ...  # or with slack.signing_secret and slack.send_events_to(its_request_url).

        slack.fail("chat.postMessage", status=429)
        question = await slack.say(ada, general, f"{slack.bot} hello", files={"a.csv": b"n\\n1\\n"})
        ...  # Wait for the app.
        card = slack.replies(question)[-1]
        assert "Edit" in card.buttons and not card.pings

        await slack.click(ada, card, "Edit")
        ...  # Wait for slack.modal(ada).
        await slack.submit(ada, {"Subject": "Better"})

Text is in Slack's wire form (`&amp;`, `<@U123>`), and users and channels format as their mentions.
Messages are live objects: `message.snapshot()` keeps one as it is now, for a stale click.
`slack.install(manifest)` limits the app to that manifest's scopes and events.
`slack.events` holds the transport's settings and faults, such as `retry_delays` and `silence_sockets()`.
"""

from bot.playground.slack.faults import Call, Fault
from bot.playground.slack.interactions import Unacknowledged
from bot.playground.slack.records import Channel, File, Json, Message, User, View
from bot.playground.slack.standin import SlackStandIn

__all__ = [
    "Call",
    "Channel",
    "Fault",
    "File",
    "Json",
    "Message",
    "SlackStandIn",
    "Unacknowledged",
    "User",
    "View",
]
