"""The stand-in's Web API, called by Slack's own SDK."""

import asyncio

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from tests.support.waiting import eventually


async def refusal(call):
    with pytest.raises(SlackApiError) as caught:
        await call
    return caught.value.response["error"]


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text, **more):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **more}}


def markdown(text):
    return {"type": "markdown", "text": text}


def actions(*buttons):
    return {"type": "actions", "elements": [{"type": "button", "text": plain("Go"), **b} for b in buttons]}


def rich(*elements):
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": list(elements)}]}


async def test_tokens_and_scopes_are_checked(slack, client, general):
    identity = await client.auth_test()
    assert (identity["user_id"], identity["url"]) == (slack.bot_user_id, slack.url)
    assert "chat:write" in identity.headers["x-oauth-scopes"]

    assert await refusal(AsyncWebClient("xoxb-wrong", slack.api_url).auth_test()) == "invalid_auth"
    assert await refusal(client.apps_connections_open(app_token=slack.bot_token)) == "not_allowed_token_type"
    slack.scopes -= {"chat:write", "channels:read"}
    assert await refusal(client.chat_postMessage(channel=general.id, text="Hi")) == "missing_scope"
    assert await refusal(client.conversations_info(channel=general.id)) == "missing_scope"


async def test_a_message_is_posted_updated_reacted_to_and_deleted(slack, client, ada, general):
    root = await slack.say(ada, general, "Question")
    ts = (await client.chat_postMessage(channel=general.id, thread_ts=root.ts, text="One"))["ts"]
    [reply] = slack.replies(root)
    before = reply.snapshot()

    await client.chat_update(channel=general.id, ts=ts, text="Two", blocks=[section("a &lt; b"), actions({})])
    await client.reactions_add(channel=general.id, timestamp=ts, name="eyes")
    assert (before.shown, reply.shown, reply.buttons, reply.reactions) == (
        "One",
        "a < b\nGo",
        ["Go"],
        ["eyes"],
    )
    assert (
        await refusal(client.reactions_add(channel=general.id, timestamp=ts, name="eyes"))
        == "already_reacted"
    )
    assert await refusal(client.chat_update(channel=general.id, ts=ts, text="x" * 4001)) == "msg_too_long"
    assert (
        await refusal(client.chat_update(channel=general.id, ts=root.ts, text="x")) == "cant_update_message"
    )

    await client.chat_delete(channel=general.id, ts=ts)
    assert slack.replies(root) == []


async def test_a_post_to_a_user_opens_the_direct_message(slack, client, ada):
    posted = await client.chat_postMessage(channel=ada.id, text="Psst")
    assert posted["channel"] == slack.dm(ada).id
    assert [message.text for message in slack.messages(slack.dm(ada))] == ["Psst"]


async def test_a_whisper_needs_a_member_and_a_thread_that_exists(slack, client, ada, general):
    root = await slack.say(ada, general, "Question")
    await client.chat_postEphemeral(channel=general.id, user=ada.id, thread_ts=root.ts, text="Too soon")
    await slack.say(ada, general, "More", thread=root)
    await client.chat_postEphemeral(channel=general.id, user=ada.id, thread_ts=root.ts, text="Seen")
    assert [message.text for message in slack.ephemerals(ada)] == ["Seen"]

    closed = slack.add_channel("closed", members=[])
    assert (
        await refusal(client.chat_postEphemeral(channel=closed.id, user=ada.id, text="x"))
        == "user_not_in_channel"
    )


INVALID = {
    "unknown block": [{"type": "carousel"}],
    "unknown field": [{"type": "divider", "colour": "red"}],
    "51 blocks": [{"type": "divider"}] * 51,
    "empty section": [section("")],
    "section without text": [{"type": "section"}],
    "long section": [section("x" * 3001)],
    "long header": [{"type": "header", "text": plain("x" * 151)}],
    "mrkdwn header": [{"type": "header", "text": {"type": "mrkdwn", "text": "x"}}],
    "crowded context": [{"type": "context", "elements": [plain("x")] * 11}],
    "long value": [actions({"value": "x" * 2001})],
    "repeated action id": [actions({"action_id": "a"}, {"action_id": "a"})],
    "repeated block id": [{"type": "divider", "block_id": "b"}] * 2,
    "empty rich text": [rich({"type": "text", "text": ""})],
    "wide table": [{"type": "table", "rows": [[{"type": "raw_text", "text": "x"}] * 21]}],
}


@pytest.mark.parametrize("blocks", INVALID.values(), ids=INVALID)
async def test_invalid_blocks_are_refused(slack, client, general, blocks):
    assert (
        await refusal(client.chat_postMessage(channel=general.id, text="x", blocks=blocks))
        == "invalid_blocks"
    )
    assert "json-pointer:/blocks" in slack.calls[-1].detail
    assert slack.messages(general) == []


async def test_the_size_of_a_whole_message_is_limited(client, general):
    def post(*blocks):
        return client.chat_postMessage(channel=general.id, text="x", blocks=list(blocks))

    await post(markdown("字" * 12_000))
    assert await refusal(post(markdown("x" * 6000), markdown("x" * 6001))) == "msg_blocks_too_long"
    assert await refusal(post(*[section("x" * 3000)] * 5)) == "msg_blocks_too_long"


async def test_views_refuse_blocks_that_only_messages_take(slack, client, ada):
    def publish(*blocks):
        return client.views_publish(user_id=ada.id, view={"type": "home", "blocks": list(blocks)})

    assert await refusal(publish(markdown("x"))) == "invalid_arguments"
    await publish(*[section("x")] * 100)
    assert len(slack.home(ada).blocks) == 100


@pytest.mark.parametrize(
    ("block", "pinged"),
    [
        (section("<@U1> <!subteam^S1|ops> <!channel>"), {"U1", "S1", "channel"}),
        (section("@here"), {"here"}),
        (section("@here &lt;@U1&gt; <!date^1^{time}|then>", verbatim=True), set()),
        (markdown("`<!everyone>` @here"), {"everyone", "here"}),
        (rich({"type": "text", "text": "<!here>"}, {"type": "user", "user_id": "U1"}), {"U1"}),
        ({"type": "section", "text": plain("<!here>")}, set()),
    ],
)
async def test_pings_are_recorded(slack, client, general, block, pinged):
    await client.chat_postMessage(channel=general.id, text="x", blocks=[block])
    assert slack.messages(general)[0].pings == pinged


async def test_a_link_unfurls_unless_both_switches_are_off(slack, client, general):
    for switches in ({}, {"unfurl_links": False}, {"unfurl_links": False, "unfurl_media": False}):
        await client.chat_postMessage(channel=general.id, text="https://example.com", **switches)
    assert [message.unfurls for message in slack.messages(general)] == [True, True, False]


async def test_replies_come_in_short_pages_each_led_by_the_parent(slack, client, ada, general):
    slack.page_size = 2
    root = await slack.say(ada, general, "root")
    replies = [await slack.say(ada, general, str(number), thread=root) for number in range(5)]

    async def pages(**bounds):
        first = await client.conversations_replies(channel=general.id, ts=root.ts, limit=100, **bounds)
        return [[message["text"] for message in page["messages"]] async for page in first]

    assert await pages() == [["root", "0", "1"], ["root", "2", "3"], ["root", "4"]]
    assert await pages(oldest=replies[1].ts, latest=replies[3].ts) == [["root", "2"]]
    assert await pages(oldest=replies[1].ts, latest=replies[2].ts, inclusive=True) == [["root", "1", "2"]]


async def test_metadata_is_read_back_only_on_request(client, general):
    metadata = {"event_type": "post", "event_payload": {"key": "1"}}
    ts = (await client.chat_postMessage(channel=general.id, text="x", metadata=metadata))["ts"]
    without = await client.conversations_replies(channel=general.id, ts=ts)
    asked = await client.conversations_replies(channel=general.id, ts=ts, include_all_metadata=True)
    assert "metadata" not in without["messages"][0]
    assert asked["messages"][0]["metadata"] == metadata


async def test_people_groups_and_channels_are_described(slack, client, ada, general):
    outsider = slack.add_user("Sample Outsider", external=True)
    secret = slack.add_channel("secret", private=True, members=[outsider])

    assert (await client.users_info(user=outsider.id))["user"]["team_id"] != slack.team_id
    assert [user["id"] for user in (await client.users_list())["members"]] == [slack.bot_user_id, ada.id]
    assert (await client.usergroups_users_list(usergroup=slack.add_group([ada])))["users"] == [ada.id]
    assert (await client.conversations_info(channel=secret.id))["channel"]["is_private"]
    mine = await client.users_conversations(user=ada.id, types="public_channel,private_channel")
    assert [channel["id"] for channel in mine["channels"]] == [general.id]


async def test_an_upload_is_shared_in_its_thread(slack, client, ada, general):
    root = await slack.say(ada, general, "Chart, please")
    await client.files_upload_v2(channel=general.id, thread_ts=root.ts, filename="图.png", content=b"pixels")
    [file] = slack.replies(root)[0].files
    assert (file.name, file.data) == ("图.png", b"pixels")
    assert await refusal(client.files_getUploadURLExternal(filename="a", length=0)) == "missing_argument"


async def test_a_download_without_token_or_scope_gets_a_sign_in_page(slack, ada, general):
    [file] = (await slack.say(ada, general, "", files={"a b.csv": b"n\n1\n"})).files
    bearer = {"Authorization": f"Bearer {slack.bot_token}"}

    async def download(headers):
        async with aiohttp.request("GET", file.url, headers=headers) as response:
            return response.status, await response.read()

    assert await download(bearer) == (200, b"n\n1\n")
    assert b"Sign in" in (await download({}))[1]
    slack.scopes.remove("files:read")
    assert b"Sign in" in (await download(bearer))[1]


async def test_faults_strike_only_the_calls_they_name(slack, client, general):
    other = slack.add_channel("other")
    slack.fail("chat.postMessage", status=429, times=2, channel=general)
    slack.fail("chat.postMessage", error="fatal_error", matching=lambda given: given["text"] == "doomed")

    await client.chat_postMessage(channel=other.id, text="x")
    for _ in range(2):
        await refusal(client.chat_postMessage(channel=general.id, text="x"))
    await client.chat_postMessage(channel=general.id, text="x")
    await refusal(client.chat_postMessage(channel=general.id, text="doomed"))
    slack.archive(general)
    await refusal(client.chat_postMessage(channel=general.id, text="x"))

    outcomes = ["ok", "ratelimited", "ratelimited", "ok", "fatal_error", "is_archived"]
    assert [call.outcome for call in slack.calls] == outcomes


async def test_a_post_can_land_although_its_connection_drops(slack, client, general):
    slack.fail("chat.postMessage", drop_after_accepting=True)
    with pytest.raises(aiohttp.ClientError):
        await client.chat_postMessage(channel=general.id, text="Landed")
    assert [message.text for message in slack.messages(general)] == ["Landed"]


async def test_a_held_post_lands_when_released(slack, client, general):
    fault = slack.fail("chat.postMessage", hold=asyncio.Event())
    posting = asyncio.create_task(client.chat_postMessage(channel=general.id, text="Late"))
    await eventually(lambda: fault.hits)
    assert slack.messages(general) == []
    fault.hold.set()
    await posting
    assert len(slack.messages(general)) == 1


async def test_rate_limits_apply_by_channel_and_by_method(slack, client, general):
    slack.enforce_rate_limits(minute=3600)
    for _ in range(3):
        await client.chat_postMessage(channel=general.id, text="x")
    assert await refusal(client.chat_postMessage(channel=general.id, text="x")) == "ratelimited"
    await client.chat_postMessage(channel=slack.add_channel("quiet").id, text="x")

    for _ in range(20):
        await client.users_list()
    with pytest.raises(SlackApiError) as caught:
        await client.users_list()
    assert int(caught.value.response.headers["Retry-After"]) > 3000
