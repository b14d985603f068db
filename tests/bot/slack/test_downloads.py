"""A loopback proxy answers for every host here, so no request leaves the machine."""

import asyncio
import os

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from bot.slack.client import open_slack
from bot.slack.downloads import NotDownloaded, download
from tests.support.waiting import eventually

CONTENT = os.urandom(1_500_000)


class Proxy:
    def __init__(self):
        self.requests, self.redirect, self.release = [], None, asyncio.Event()

    async def answer(self, request):
        self.requests.append((request.raw_path, request.headers.get("Authorization")))
        if request.path == "/slow":
            await self.release.wait()
        if request.path == "/moved":
            return web.Response(status=302, headers={"Location": self.redirect})
        return web.json_response({"ok": True}) if "/api/" in request.path else web.Response(body=CONTENT)


@pytest.fixture
def proxy():
    return Proxy()


@pytest.fixture
async def client(proxy, monkeypatch):
    async with RawTestServer(proxy.answer) as server:
        monkeypatch.setenv("HTTPS_PROXY", str(server.make_url("")))
        async with open_slack("xoxb-token", "http://slack.test/api/") as client:
            yield client


def shared(path):
    return {"id": path, "name": "a.bin", "url_private": f"http://slack.test/{path}"}


@pytest.mark.parametrize("host", ["slack-files.com", "a.slack-edge.com"])
async def test_a_signed_link_is_followed_as_it_is_and_without_the_token(client, proxy, files, host):
    proxy.redirect = f"http://{host}/file?signature=a%2Fb%3A"
    stored = await download(client, shared("moved"), files, "U1")
    assert await files.read(stored) == CONTENT
    assert proxy.requests == [("http://slack.test/moved", "Bearer xoxb-token"), (proxy.redirect, None)]


async def test_a_redirect_to_anywhere_else_is_not_followed(client, proxy, files):
    proxy.redirect = "http://slack-files.com.elsewhere.test/file"
    with pytest.raises(NotDownloaded):
        await download(client, shared("moved"), files, "U1")
    assert len(proxy.requests) == 1


async def test_slow_downloads_hold_up_neither_the_api_nor_another_persons_file(client, proxy, files):
    flood = [asyncio.create_task(download(client, shared("slow"), files, "U1")) for _ in range(120)]
    await eventually(lambda: len(proxy.requests) >= 25)
    await client.auth_test()
    assert (await download(client, shared("quick"), files, "U2")).size == len(CONTENT)
    assert len(proxy.requests) == 27
    for task in flood:
        task.cancel()
    await asyncio.wait(flood)
    proxy.release.set()
