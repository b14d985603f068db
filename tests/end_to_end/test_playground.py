"""`threadtower playground`, as a real process, driven through its page in a real browser."""

import asyncio
import csv
import os
import re
import signal
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from playwright.async_api import expect

from bot.playground.tour import guide
from tests.support.browser import become, button, open_browser, write
from tests.support.smtp import smtp_server

TOUR = guide()
ROWS = list(csv.DictReader(TOUR["data"].splitlines()))
ABOUT_PRICE = sum("price" in row["comment"].lower() for row in ROWS)


@pytest.fixture
async def page():
    async with open_browser() as page:
        yield page


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    """Shared, so that each start but the first finds an earlier one's data."""
    return tmp_path_factory.mktemp("data")


async def launch(folder, data_dir, *flags, port=0, **environment):
    inherited = {
        name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR", "PYTHONPATH") if name in os.environ
    }
    return await asyncio.create_subprocess_exec(
        *(Path(sys.executable).with_name("threadtower"), "playground", "--port", str(port), *flags),
        cwd=folder,
        env=inherited | {"TOWER_DATA_DIR": str(data_dir)} | environment,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )


@asynccontextmanager
async def playground(folder, data_dir, *flags, stop_with, **environment):
    """Yield the page's address. The process must then stop cleanly, having complained of nothing."""
    process = await launch(folder, data_dir, *flags, **environment)
    try:
        printed = ""
        while not (address := re.search(r"playground is at (\S+)", printed)):
            line = await process.stdout.readline()
            assert line, printed
            printed += line.decode()
        yield address[1]
    finally:
        if process.returncode is None:
            process.send_signal(stop_with)
        rest = (await process.communicate())[0].decode()
        print(rest)
    assert (process.returncode, rest) == (0, "")
    assert not list(data_dir.glob("playground/**/postmaster.pid"))


@pytest.mark.slow
async def test_the_tour_goes_from_an_upload_to_an_email_a_routine_and_own_tickets(page, tmp_path, data_dir):
    async with (
        smtp_server() as real_mail,
        playground(
            tmp_path,
            data_dir,
            stop_with=signal.SIGINT,
            SMTP_URL=real_mail.url,
            SMTP_FROM="real@example.org",
            DATABASE_URL=f"postgresql:///real?host={tmp_path}",
        ) as address,
    ):
        await page.goto(address)
        thread = page.get_by_role("region", name="Thread")
        await expect(page.get_by_text("the model’s turns are scripted")).to_be_visible()

        await button(page, "Fill in the question").click()
        await page.keyboard.press("Enter")
        await page.keyboard.type("half a thought")
        await expect(thread).to_contain_text(f"{ABOUT_PRICE} of {len(ROWS)} comments mention price")
        await expect(thread).to_contain_text(re.compile("data_agent.*ILIKE '%price%'.*doc_agent", re.DOTALL))
        draft = page.get_by_role("textbox", name="Reply")
        await expect(draft).to_be_focused()
        await expect(draft).to_have_value("half a thought")

        await button(page, "Switch and fill in the reply").click()
        await page.keyboard.press("Enter")
        await expect(button(thread, "Approve")).to_be_visible()
        await expect(thread.get_by_role("article").filter(has_text="email that to").first).to_contain_text(
            "Sample Colleague"
        )

        await become(page, "Sample Guest")
        await button(thread, "Approve").click()
        await expect(thread.get_by_text("Only visible to you")).to_be_visible()
        await become(page, "Sample Colleague")
        await expect(thread.get_by_text("Only visible to you")).to_be_hidden()
        await button(thread, "Approve").press("Enter")
        await expect(thread).to_contain_text(
            "The email was sent to team@example.com. Approved by Sample Colleague."
        )
        await expect(button(thread, "Approve")).to_be_hidden()
        await expect(thread.get_by_role("log")).to_be_focused()
        await page.keyboard.press("Escape")
        await expect(thread).to_be_hidden()
        await page.go_back()

        await write(thread, "@Tower <img src=x onerror=alert(1)> what else can you do?")
        await expect(thread).to_contain_text("OPENAI_BASE_URL")
        await expect(thread).to_contain_text("<img src=x onerror=alert(1)>")

        async with page.expect_download() as download:
            await thread.get_by_role("link", name="feedback.csv").click()
        assert (await (await download.value).path()).read_text() == TOUR["data"]

        await button(page, "Open the mailbox").click()
        await expect(page.get_by_role("article")).to_have_count(1)
        await expect(page.get_by_role("article")).to_contain_text(
            re.compile(f"tower@example.com.*team@example.com.*{ABOUT_PRICE} of {len(ROWS)}")
        )
        assert real_mail.messages == []

        await page.go_back()
        await button(page, "Ask about leave").click()
        await page.keyboard.press("Enter")
        await expect(thread).to_contain_text(re.compile("25 days of paid leave.*leave.md, page 1", re.DOTALL))
        await button(page, "Ask about #launch").click()
        await page.keyboard.press("Enter")
        await expect(thread).to_contain_text("so I read only this channel. Ask me in a DM.")
        await button(page, "Ask it privately").click()
        await page.keyboard.press("Enter")
        await expect(thread).to_contain_text("We launch on the 15th")
        await thread.get_by_role("link", name="Sample Admin, 20").click()
        await expect(thread).to_contain_text("Do we keep a free plan?")
        await page.get_by_role("link", name="general").click()

        await button(page, "Fill in the schedule").click()
        await page.keyboard.press("Enter")
        await expect(thread).to_contain_text("At 09:00 on Monday")
        await button(thread, "Approve").click()
        await button(page, "Fill in the request").click()
        await page.keyboard.press("Enter")
        run = page.get_by_role("article").filter(has_text="Run on request")
        await run.get_by_text("1 reply").click()
        await expect(thread).to_contain_text("This is your reminder")

        for name, own, others in [("Sample Member", "T-1", "T-2"), ("Sample Colleague", "T-2", "T-1")]:
            await expect(page.get_by_text(f"Send this as {name}")).to_be_visible()
            await button(page, "Switch and ask for my tickets").click()
            await page.keyboard.press("Enter")
            await button(thread, "This time").click()
            async with page.context.expect_page() as opening:
                await thread.get_by_text("Sign in", exact=True).click()
            tab = await opening.value
            await tab.get_by_role("link", name="Continue to").click()
            await tab.get_by_role("link", name=f"Sign in as {name}").click()
            await expect(thread).to_contain_text(own)
            await expect(thread).not_to_contain_text(others)
            await tab.close()
        await expect(page.get_by_text("That is the tour.")).to_be_visible()


@pytest.mark.slow
async def test_two_admins_approve_an_edited_email_across_a_restart_and_one_rejects(page, tmp_path, data_dir):
    (tmp_path / "tower.toml").write_text('[approvals.send_email]\napprovers = ["admins"]\nquorum = 2\n')
    longer = TOUR["data"] + "25,Sample customer 25,Team,1,That price!\n"
    async with playground(tmp_path, data_dir, "--fresh", stop_with=signal.SIGTERM) as address:
        await page.goto(address)
        thread, modal = page.get_by_role("region", name="Thread"), page.get_by_role("dialog")
        upload = {"name": "feedback.csv", "mimeType": "text/csv", "buffer": longer.encode()}
        await page.get_by_label("Attach").set_input_files(upload)
        await write(page, f"@Tower {TOUR['question_in_chinese']}")
        await expect(thread).to_contain_text(f"{len(ROWS) + 1} 条反馈中有 {ABOUT_PRICE + 1} 条")
        await write(thread, "@Tower email that to team@example.com")

        await become(page, "Sample Admin")
        await button(thread, "Edit").click()
        await modal.get_by_role("textbox", name="to").fill("not an address")
        await modal.get_by_role("textbox", name="subject").fill("Price, edited")
        await page.keyboard.press("Enter")
        await expect(modal.get_by_role("alert")).to_be_visible()
        await expect(modal.get_by_role("textbox", name="subject")).to_have_value("Price, edited")
        await modal.get_by_role("textbox", name="to").fill("sales@example.com")
        await page.keyboard.press("Enter")
        await expect(thread).to_contain_text("Price, edited")

        await button(thread, "Approve").click()
        await expect(thread).to_contain_text("1 of 2")
        place = page.url.removeprefix(address)

    async with playground(tmp_path, data_dir, stop_with=signal.SIGTERM) as address:
        await page.goto(address + place)
        async with page.expect_download() as download:
            await thread.get_by_role("link", name="feedback.csv").click()
        assert (await (await download.value).path()).read_text() == longer
        await become(page, "Sample Manager")
        await button(thread, "Approve").click()
        await expect(thread).to_contain_text(
            re.compile("sent to sales@example.com.*Sample Admin edited it first")
        )

        await write(thread, "@Tower email that to all@example.com")
        await button(thread, "Reject").click()
        await modal.get_by_role("textbox").fill("Once is enough")
        await modal.get_by_role("button").last.click()
        await expect(thread).to_contain_text(
            re.compile("Not sent: Sample Manager rejected it.*Once is enough")
        )

        await page.get_by_role("link", name="Home").click()
        await expect(page.get_by_role("main")).to_contain_text(re.compile("approval", re.IGNORECASE))
        await page.get_by_role("link", name="Mailbox").click()
        await expect(page.get_by_role("article")).to_have_count(1)
        await expect(page.get_by_role("article")).to_contain_text(
            re.compile("Price, edited.*sales@example.com")
        )


async def test_a_port_in_use_is_reported_in_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        process = await launch(tmp_path, tmp_path, port=port)
        printed = (await process.communicate())[0].decode()
    assert process.returncode == 1
    assert printed.splitlines()[-1] == (
        f"Port {port} cannot be used (address already in use): choose another with --port."
    )
