"""The playground's page in a real browser, in front of a stand-in that the test can reach as well."""

import asyncio
import io
import re

import pytest
from PIL import Image
from playwright.async_api import expect
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from bot.playground.mailbox import Mailbox
from bot.playground.page import Page
from bot.playground.slack import SlackStandIn
from tests.support.browser import become, button, open_browser
from tests.support.waiting import eventually

PHONE = {"width": 375, "height": 700}


def plain(text):
    return {"type": "plain_text", "text": text}


def field(label, kind, **more):
    element = {"type": kind, "action_id": "value", **more}
    return {"type": "input", "block_id": label, "label": plain(label), "element": element}


OPTIONS = [{"text": plain(name), "value": name.lower()} for name in ("Red", "Blue")]
FORM = {
    "type": "modal",
    "callback_id": "form",
    "title": plain("Order"),
    "submit": plain("Save"),
    "blocks": [
        {"type": "section", "text": plain("First line\n" + "More\n" * 60)},
        field("Note", "plain_text_input", multiline=True),
        field("Select", "static_select", options=OPTIONS),
        field("Radio", "radio_buttons", options=OPTIONS, initial_option=OPTIONS[0]),
        field("Boxes", "checkboxes", options=OPTIONS),
        field("Count", "number_input", is_decimal_allowed=False, max_value="9"),
        field("Day", "datepicker"),
    ],
}


@pytest.fixture
async def slack():
    async with SlackStandIn() as slack:
        slack.add_user("Sample Member", user_id="U0MEMBER")
        admin = slack.add_user("Sample Admin", user_id="U0ADMIN")
        slack.add_channel("general", channel_id="C0GENERAL")
        slack.add_channel("secret", private=True, members=[admin])
        slack.shortcuts = {"Order this": "order"}
        yield slack


@pytest.fixture
async def app(slack):
    """An app that opens `FORM` from its shortcut, and keeps what it hears."""
    app = AsyncApp(client=AsyncWebClient(slack.bot_token, base_url=slack.api_url))
    app.heard = []

    @app.shortcut("order")
    async def on_shortcut(ack, body, client):
        await ack()
        await client.views_open(trigger_id=body["trigger_id"], view=FORM)

    @app.view("form")
    @app.action("visit")
    @app.event(re.compile(""))
    async def on_anything(ack, body):
        app.heard.append(body)
        await ack()

    handler = AsyncSocketModeHandler(app, slack.app_token)
    await handler.connect_async()
    await eventually(lambda: slack.live_sockets)
    yield app
    await handler.close_async()


@pytest.fixture
async def page(slack, app):
    async with Page(slack, Mailbox(), {"model": "any"}) as server, open_browser() as page:
        await page.goto(server.url)
        yield page


def link(page, name):
    return page.get_by_role("navigation").get_by_role("link", name=name)


async def choose(message, entry):
    await button(message, "More actions").click()
    await button(message, entry).click()


async def test_writing_keeps_each_draft_in_its_place_and_messages_can_be_changed(slack, app, page):
    general, box = slack.channels["C0GENERAL"], page.get_by_role("main").get_by_role("textbox")
    await expect(box).to_be_focused()
    await app.client.chat_postMessage(channel="U0MEMBER", text="Hello")
    await expect(link(page, "Tower")).to_contain_text("1")
    await link(page, "Tower").click()
    await box.fill("Direct")
    twins = [{"name": "a.txt", "mimeType": "text/plain", "buffer": data} for data in (b"one", b"two")]
    await page.get_by_label("Attach").set_input_files(twins)
    await link(page, "general").click()
    await expect(box).to_have_value("")
    await expect(button(page, "Remove a.txt")).to_have_count(0)
    await box.fill("see this")

    await expect(link(page, "secret")).to_be_hidden()
    await become(page, "Sample Admin")
    await expect(box).to_have_value("")
    await expect(link(page, "secret")).to_be_visible()
    await become(page, "Sample Member")
    await page.reload()
    await expect(box).to_have_value("see this")
    await expect(link(page, "Tower")).not_to_contain_text("1")

    for number in range(30):
        await app.client.chat_postMessage(channel=general.id, text=f"Line {number}")
    await expect(page.get_by_text("Line 29")).to_be_in_viewport()
    await page.get_by_text("Line 0").scroll_into_view_if_needed()
    await button(page, "@Tower").click()
    let_through = asyncio.Event()

    async def delay(route):
        await let_through.wait()
        await route.continue_()

    await page.route("**/api/say", delay, times=1)
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("Sending…")).to_be_visible()
    await page.keyboard.type("sto")
    let_through.set()
    mine = page.get_by_role("main").get_by_role("article").filter(has_text="see this")
    await expect(mine).to_be_in_viewport()
    await expect(page.get_by_role("textbox", name="Reply")).to_be_focused()
    await page.keyboard.type("p\n")
    root = slack.messages(general)[-1]
    [reply] = await eventually(lambda: root.replies)
    assert (root.text, reply.text) == (f"see this {slack.bot}", "stop")

    await choose(mine, "Edit message")
    await expect(page.get_by_role("textbox", name="Edit message")).to_have_value("see this @Tower")
    await page.get_by_role("textbox", name="Edit message").fill("@Tower see this, too")
    await page.keyboard.press("Enter")
    await expect(mine).to_contain_text("(edited)")
    assert root.text == f"{slack.bot} see this, too"
    page.once("dialog", lambda question: question.accept())
    await choose(page.get_by_role("article").filter(has_text="stop"), "Delete message")
    await eventually(lambda: reply.deleted)

    await link(page, "Tower").click()
    await expect(box).to_have_value("Direct")
    await page.keyboard.press("Enter")
    sent = await eventually(lambda: slack.messages(slack.dm(root.author))[-1].files)
    assert [file.data for file in sent] == [b"one", b"two"]


async def test_on_a_phone_forms_links_private_messages_and_pictures_are_within_reach(slack, app, page):
    general, admin = slack.channels["C0GENERAL"], slack.users["U0ADMIN"]
    await page.set_viewport_size(PHONE)
    Image.new("RGB", (1600, 900), "teal").save(chart := io.BytesIO(), "png")
    root = await slack.say(admin, general, "A chart", files={"chart.png": chart.getvalue()})
    replies = [await slack.say(admin, general, f"Reply {number}.", thread=root) for number in range(30)]
    await button(page, "chart.png").click()
    assert (await page.get_by_role("dialog").get_by_role("img").bounding_box())["width"] >= 800
    await button(page, "Close").click()

    await choose(page.get_by_role("article"), "Order this")
    modal = page.get_by_role("dialog")
    await expect(modal.get_by_label("Note")).to_be_focused()
    assert await modal.locator(".blocks").evaluate("blocks => blocks.scrollTop") == 0
    await page.keyboard.insert_text("x" * 3001)
    await expect(modal.locator("label.over")).to_have_attribute("data-count", "3001 of 3000 characters")
    await modal.get_by_label("Count").fill("10")
    await button(modal, "Save").click()
    problems = ["Note takes 1 to 3000", "Select is required", "Boxes is", "Count must be at most 9", "Day is"]
    await expect(modal.get_by_role("alert")).to_contain_text(problems)
    await expect(modal.get_by_role("alert").first).to_be_in_viewport()
    for label, value in {"Note": "Soon", "Count": "3", "Day": "2027-01-31"}.items():
        await modal.get_by_label(label).fill(value)
    await modal.get_by_label("Select").select_option("Blue")
    for checkbox in await modal.get_by_role("checkbox").all():
        await checkbox.check()
    await button(modal, "Save").click()
    await expect(modal).to_be_hidden()
    state = [list(each["value"].values())[1] for each in app.heard[-1]["view"]["state"]["values"].values()]
    assert state == ["Soon", OPTIONS[1], OPTIONS[0], OPTIONS, "3", "2027-01-31"]

    permalink = f"{slack.url}archives/{general.id}/p{replies[2].ts.replace('.', '')}?thread_ts={root.ts}"
    visit = {"type": "button", "action_id": "visit", "text": plain("Visit"), "url": page.url}
    blocks = [
        {"type": "markdown", "text": f"See {permalink}. <!date^0^{{time}}>"},
        {"type": "actions", "elements": [visit]},
    ]
    await app.client.chat_postMessage(channel=general.id, text="Links", blocks=blocks)
    await expect(page.get_by_role("article").last).to_contain_text(". 09:00")  # in the browser's zone
    async with page.expect_popup():
        await page.get_by_role("link", name="Visit").click()
    await eventually(lambda: "actions" in app.heard[-1])
    await page.get_by_role("link", name=permalink).click()
    await expect(page.get_by_text("Reply 2.")).to_be_in_viewport()

    await app.client.chat_postEphemeral(channel=general.id, thread_ts=root.ts, user="U0MEMBER", text="Here")
    await expect(page.get_by_text("Here", exact=True)).to_be_in_viewport()
    await app.client.chat_postEphemeral(channel=general.id, user="U0MEMBER", text="Elsewhere")
    await page.get_by_role("link", name="only for you").click()
    await expect(page.get_by_text("Elsewhere")).to_be_in_viewport()
