"""A streamed, steered conversation in a direct message, in Slack's agent view as the playground draws it."""

import asyncio

from playwright.async_api import expect

from bot.playground.mailbox import Mailbox
from bot.playground.page import Page
from bot.setup.manifest import build_manifest
from tests.support.browser import button, open_browser, write
from tests.support.model import delegate, slowly, use
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES

SALES = {
    "name": "sales.csv",
    "mimeType": "text/csv",
    "buffer": b"city,amount\nTokyo,120\nOsaka,30\nTokyo,4\n",
}


async def test_a_direct_message_is_streamed_steered_questioned_and_stopped(world):
    may_query, may_finish = asyncio.Event(), asyncio.Event()

    async def script(call):
        if call.agent == "data_agent":
            if not call.used:
                await may_query.wait()
                return use("run_sql", sql="SELECT count(*) FROM sales")
            if len(call.used) == 1:
                where = "WHERE city = 'Tokyo'" if "only Tokyo" in call.text else ""
                return use("run_sql", sql=f"SELECT sum(amount) FROM sales {where}")
            return call.results[-1]
        if call.request.startswith("what is the total"):
            if not call.used:
                return delegate("data_agent", "Add it up.")
            return slowly(
                "The **total** is ", may_finish, "124." if "124" in call.results[-1] else "unknown."
            )
        if call.request.startswith("compare"):
            if not call.used:
                return use("ask_person", question="With which city?", options=["Osaka", "Kyoto"])
            return slowly("Compared with Osaka, ", asyncio.Event())
        return "Noted."

    world.model.script = script
    world.slack.install(build_manifest(agent=True))
    async with (
        world.bot(NO_SERIES),
        Page(world.slack, Mailbox(), {"model": "scripted"}) as server,
        open_browser() as page,
    ):
        await page.goto(server.url)
        direct, thread = page.get_by_role("main"), page.get_by_role("region", name="Thread")
        status, being_written = thread.get_by_role("group", name="Status"), thread.locator("[aria-busy]")
        await page.get_by_role("link", name="Tower").click()
        await expect(button(page, "Explore data")).to_be_visible()
        await direct.get_by_label("Attach").set_input_files(SALES)
        await write(direct, "here are the sales")
        await expect(thread).to_contain_text("Noted.")

        await write(direct, "what is the total?")
        await expect(thread.get_by_role("heading")).to_have_text("what is the total?")
        await eventually(lambda: world.model.calls[-1].agent == "data_agent")
        await page.keyboard.type("only Tokyo\n")
        await expect(thread.get_by_title(":eyes:")).to_have_count(2)
        may_query.set()
        await expect(being_written).to_contain_text("The total is", timeout=60_000)
        await expect(thread).to_contain_text("Your message · only Tokyo")
        await expect(status).to_contain_text("Tower is working")
        may_finish.set()
        await expect(thread.get_by_text("The total is 124.")).to_be_visible()
        await expect(being_written.or_(status)).to_have_count(0)
        await expect(thread).not_to_contain_text("while viewing")
        assert "viewing #general" in world.model.calls[-1].request

        await write(direct, "compare it with another city")
        await expect(status).to_contain_text("waiting for an answer")
        assert "is 124." in world.model.calls[-1].text
        await page.keyboard.type("osaka\n")
        await expect(being_written).to_contain_text("Compared with Osaka,")
        assert await world.query("SELECT answer FROM approvals") == [{"answer": "Osaka"}]
        await button(status, "Stop").click()
        await expect(thread).to_contain_text("Stopped before the end of this answer.")
        await expect(being_written.or_(status)).to_have_count(0)
