"""A real browser, and the playground's page as a person uses it."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect

expect.set_options(timeout=30_000)


@asynccontextmanager
async def open_browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("Chromium is not on PATH: apt-get install chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium)
        page = await browser.new_page(viewport={"width": 1360, "height": 860}, timezone_id="Asia/Tokyo")
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        await browser.close()
    assert errors == []


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def become(page, name):
    await page.get_by_role("group", name="You are").get_by_text(name).click()
    await expect(page.get_by_placeholder(f" as {name}").last).to_be_visible()


async def write(within, text):
    """The first word goes in key by key, as a check that no handler swallows typing."""
    first, _, rest = text.partition(" ")
    await within.get_by_role("textbox").press_sequentially(f"{first} ")
    await within.get_by_role("textbox").page.keyboard.insert_text(rest)
    await within.get_by_role("textbox").press("Enter")
