import asyncio
import re
from email.message import EmailMessage
from urllib.parse import urlsplit

import aiohttp
import aiosmtplib
import pytest

from bot.playground.mailbox import Mailbox
from bot.playground.page import Page
from bot.playground.sample import populate


@pytest.fixture
async def mailbox():
    async with Mailbox() as mailbox:
        yield mailbox


@pytest.fixture
async def http(slack, mailbox):
    """A session that holds the page's token, as the page's own script does."""
    populate(slack)
    async with Page(slack, mailbox, {"model": "any"}) as page, aiohttp.ClientSession(page.url) as session:
        index = await (await session.get("/")).text()
        session.headers["X-Playground-Token"] = re.search(r'name="token" content="(.+)"', index)[1]
        yield session


async def scene(http, user="U0MEMBER", **query):
    return await (await http.get("/api/scene", params={"user": user, **query})).json()


def saying(text, **files):
    form = aiohttp.FormData({"user": "U0MEMBER", "channel": "C0GENERAL", "text": text})
    for extension, data in files.items():
        form.add_field("file", data, filename=f"upload.{extension}")
    return form


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Playground-Token": "guess"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "evil.example"},
    ],
    ids=str,
)
async def test_other_sites_cannot_speak_or_read(slack, http, headers):
    assert (await http.post("/api/say", data=saying("Hi"), headers=headers)).status == 403
    assert (await http.get("/api/scene", headers=headers)).status == 403
    assert slack.channels["C0GENERAL"].messages == {}


async def test_other_sites_cannot_frame_the_page_or_get_its_token(http):
    assert "frame-ancestors 'none'" in (await http.get("/")).headers["Content-Security-Policy"]
    assert (await http.get("/", headers={"Host": "evil.example"})).status == 403


async def test_a_waiting_page_hears_of_a_new_message(slack, http):
    waiting = asyncio.create_task(scene(http, version=(await scene(http, zone="Asia/Tokyo"))["version"]))
    await http.post("/api/say", data=saying("Hello"))
    [message] = (await waiting)["channels"][0]["messages"]
    assert message["body"] == [["div", {"class": "words"}, "Hello"]]
    assert slack.users["U0MEMBER"].tz == "Asia/Tokyo"


async def test_an_empty_or_overlong_message_is_refused_with_the_reason(http):
    assert "Write something" in await (await http.post("/api/say", data=saying(" "))).text()
    assert "40,000" in await (await http.post("/api/say", data=saying("x" * 40_001))).text()


async def test_only_pictures_are_served_under_their_own_type(http):
    await http.post("/api/say", data=saying("", png=b"pixels", html=b"<script>", svg=b"<svg>"))
    files = (await scene(http))["channels"][0]["messages"][0]["files"]
    served = [((got := await http.get(file["url"])).content_type, await got.read()) for file in files]
    download = "application/octet-stream"
    assert served == [("image/png", b"pixels"), (download, b"<script>"), (download, b"<svg>")]


async def test_whispers_and_direct_messages_are_shown_to_one_person(http, client):
    await client.chat_postEphemeral(channel="C0GENERAL", user="U0GUEST", text="Whisper")
    await client.chat_postMessage(channel="U0GUEST", text="Direct")
    guest, member = str(await scene(http, "U0GUEST")), str(await scene(http))
    assert [(word in guest, word in member) for word in ("Whisper", "Direct")] == [(True, False)] * 2


async def test_a_private_channel_is_for_its_members_and_a_message_for_its_author(slack, http):
    admin = slack.users["U0ADMIN"]
    private = slack.add_channel("secret", private=True, members=[admin])
    public = slack.add_channel("open", members=[admin])
    for user, expected in (
        ("U0ADMIN", {private.id, public.id}),
        ("U0MEMBER", {public.id}),
        ("U0GUEST", set()),
    ):
        listed = {channel["id"] for channel in (await scene(http, user))["channels"]}
        assert listed & {private.id, public.id} == expected
    refused = await http.post("/api/say", data={"user": "U0MEMBER", "channel": private.id, "text": "Hi"})
    assert "not in that channel" in await refused.text()
    message = await slack.say(admin, public, "Mine")
    refused = await http.post("/api/delete", json={"user": "U0MEMBER", "on": f"{public.id}/{message.ts}"})
    assert "only your own" in await refused.text()


async def test_mail_is_shown_with_its_attachments(http, mailbox):
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = "a@example.com", "b@example.com", "价格"
    mail.set_content("Body")
    mail.add_attachment(b"1,2", maintype="text", subtype="csv", filename="a.csv")
    await aiosmtplib.send(mail, hostname="127.0.0.1", port=urlsplit(mailbox.url).port, local_hostname="test")

    [shown] = (await scene(http))["mails"]
    assert (shown["to"], shown["subject"], shown["body"]) == ("b@example.com", "价格", "Body\n")
    assert await (await http.get(shown["files"][0]["url"])).read() == b"1,2"


async def test_the_ids_in_a_config_get_stand_ins(slack):
    populate(slack, ["U0123", "C0456", "S0OPS", "admins", "dms", "U0ADMIN"])
    assert slack.users["U0123"].name == "Sample U0123"
    assert slack.users["U0ADMIN"].admin
    assert list(slack.channels) == ["C0GENERAL", "C0LAUNCH", "C0SUPPORT", "C0LEADERSHIP", "C0456"]
    assert slack.groups == {"S0OPS": ["U0ADMIN", "U0MANAGER"]}
