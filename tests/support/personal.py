"""The playground's ticket tracker with more tools, and people who sign in to it."""

import re
import socket
from contextlib import asynccontextmanager
from html import unescape

import aiohttp
from fastmcp.server.dependencies import get_access_token
from starlette.middleware import Middleware
from starlette.responses import Response

from bot.playground.tickets import SampleAccounts, serving_mcp, ticket_tracker
from bot.runtime.settings import new_secret_key
from tests.support.model import delegate, use
from tests.support.waiting import eventually


class Tracker(SampleAccounts):
    def __init__(self, url):
        super().__init__(url)
        self.refreshes, self.closed = 0, []

    async def exchange_refresh_token(self, *arguments):
        self.refreshes += 1
        return await super().exchange_refresh_token(*arguments)

    def get_middleware(self):
        return [*super().get_middleware(), Middleware(self._archiving_needs_a_scope)]

    def _archiving_needs_a_scope(self, app):
        async def check(scope, receive, send):
            is_archiving = (b"mcp-name", b"archive") in scope.get("headers", ())
            if is_archiving and "archive" not in scope["auth"].scopes:
                challenge = {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="archive"'}
                return await Response(status_code=403, headers=challenge)(scope, receive, send)
            return await app(scope, receive, send)

        return check

    def expire(self, account):
        self.access_tokens = {t: v for t, v in self.access_tokens.items() if self.owners[t] != account}

    def revoke(self, account):
        self.expire(account)
        self.refresh_tokens = {t: v for t, v in self.refresh_tokens.items() if self.owners[t] != account}

    def config(self, more=""):
        return (
            f'[mcp.tickets]\nurl = "{self.url}/mcp"\nauth = "person"\n{more}\n'
            '[agents.clerk]\ndescription = "Tickets."\ntools = ["tickets.*"]\n'
        )


@asynccontextmanager
async def tracker(*, registers=True):
    built = []

    def build(url):
        built.append(accounts := Tracker(url))
        accounts.client_registration_options.enabled = registers
        server = ticket_tracker(accounts)

        @server.tool(annotations={"readOnlyHint": True})
        def whoami() -> str:
            return f"Your token is {get_access_token().token}."

        @server.tool(annotations={"readOnlyHint": True})
        def archive() -> str:
            return "The archive is empty."

        @server.tool(annotations={"readOnlyHint": True})
        def diary() -> str:
            return f"The diary of {accounts.caller()}. " + "A quiet day. " * 300

        @server.tool
        def close(ticket: int) -> str:
            accounts.closed.append((accounts.caller(), ticket))
            return f"Closed {ticket}."

        return server

    async with serving_mcp(build):
        yield built[0]


def public_settings():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    return {
        "TOWER_PORT": str(port),
        "TOWER_PUBLIC_URL": f"http://127.0.0.1:{port}",
        "TOWER_SECRET_KEY": new_secret_key(),
    }


def clerk(call):
    """Calls the tool that the request's first word names, connecting first if that is offered."""
    tool = call.request.split()[0]
    if call.agent == "main":
        return delegate("clerk", final=True)
    if call.results:
        return call.results[-1]
    if "connect_tickets" in call.tools:
        return use("connect_tickets")
    return use(f"tickets__{tool}", **({"ticket": 7} if tool == "close" else {}))


async def private(world, person, label):
    """The person's next private message that has this button. It is then gone, as after a reload of Slack."""
    messages = world.slack.ephemeral_messages[person.id]
    found = await eventually(lambda: next((m for m in messages if label in m.buttons), None))
    messages.remove(found)
    return found


def address_in(message):
    return message.blocks[-1]["elements"][0]["url"]


async def link_for(world, person):
    return address_in(await private(world, person, "Sign in"))


def plain_browser():
    return aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True))


async def way_back(browser, link, account):
    """Sign in as far as the address that returns to the bot."""
    start = await (await browser.get(link)).text()
    login = await browser.get(unescape(re.search(r'href="(.*?)"', start)[1]))
    chosen = await browser.get(login.url.with_query(account=account), allow_redirects=False)
    return chosen.headers["Location"]


async def agree(world, person, choice):
    await world.slack.click(person, await private(world, person, choice), choice)


async def sign_in(world, person, account):
    async with plain_browser() as browser:
        page = await browser.get(await way_back(browser, await link_for(world, person), account))
        assert "tickets is connected" in await page.text()
