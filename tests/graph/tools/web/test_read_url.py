"""Every address here is that of a loopback server which the test starts."""

import asyncio
import gzip
import os

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from graph.config.loading import parse_config
from graph.errors import ToolError
from graph.thread.files import ThreadFiles
from graph.tools.web import fetching, web_tools
from graph.tools.web.hosts import HostRule
from tests.support.model import delegate, use

CONFIG = '[web]\nhosts = ["127.0.0.1", "*"]'
RULE = HostRule(("127.0.0.1", "*"), True)


@pytest.fixture
async def site(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    async def answer(request):
        server.asked.append(request.path_qs)
        match request.path:
            case "/moved":
                raise web.HTTPFound(request.query["to"])
            case "/loop":
                raise web.HTTPFound("/loop")
            case "/locked":
                raise web.HTTPForbidden
            case "/slow":
                await asyncio.Event().wait()
            case "/packed":
                packed = gzip.compress(bytes(fetching.MAX_MB * 10**6 + 1), 1)
                return web.Response(body=packed, headers={"Content-Encoding": "gzip"})
        links = '<a href="terms">Terms</a>' if request.path == "/docs/prices" else ""
        return web.Response(text=f"<p>This is {request.path}.</p>{links}", content_type="text/html")

    app = web.Application()
    app.router.add_get("/{path:.*}", answer)
    async with TestServer(app, host="127.0.0.1") as server:
        server.asked, server.base = [], f"http://127.0.0.1:{server.port}"
        yield server


async def test_hosts_are_checked_at_each_redirect_and_limits_are_named(site, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", site.base)
    fetched = await fetching.download(f"{site.base}/moved?to=/here", RULE)
    assert (fetched.url.path, fetched.content) == ("/here", b"<p>This is /here.</p>")

    for path, reason in {
        f"/moved?to=http://localhost:{site.port}/inner": "localhost is at a private address",
        "/moved?to=mailto:someone": "no web address",
        "/loop": "more than 10 times",
        "/locked": "needs a sign-in",
        "/packed": "over the limit of 50 MB",
    }.items():
        with pytest.raises(ToolError, match=reason):
            await fetching.download(site.base + path, RULE)
    with pytest.raises(ToolError, match="private address"):
        await fetching.download(f"{site.base}/inner", HostRule(("*",), True))
    with pytest.raises(ToolError, match=r"within 0\.2 seconds"):
        await fetching.download(f"{site.base}/slow", RULE, seconds=0.2)
    assert "/inner" not in site.asked


async def test_only_what_a_person_or_a_source_gave_is_fetched_also_after_a_restart(site, office):
    made_up, wanted = f"{site.base}/collect?data=secret", {}

    def script(call):
        if call.results:
            return f"{call.results[0]} {made_up}"
        return delegate("workspace_agent", made_up) if call.agent == "main" else use("read_url", **wanted)

    async def read(url, request="Go on.", **more):
        wanted.clear()
        wanted.update(url=url, **more)
        return (await office.ask(request)).text

    tools = web_tools(parse_config(CONFIG))
    assert web_tools(parse_config("")) == []
    await office.open(script, CONFIG, tools=tools)
    prices, terms = f"{site.base}/docs/prices", f"{site.base}/docs/terms"

    assert "paste the link" in await read(terms)
    await office.hear(f"It is all at {prices}.")
    assert f"[Terms]({terms})" in await read(prices)
    await read(prices, search=made_up)

    await office.open(script, CONFIG, tools=web_tools(parse_config(CONFIG)))
    assert "This is /docs/terms." in await read(terms)
    # By now it has stood in tasks, in answers and in a result that repeats its argument.
    assert "paste the link" in await read(made_up)
    await office.move_to("C0002")
    assert "paste the link" in await read(terms)
    assert site.asked == ["/docs/prices", "/docs/prices", "/docs/terms"]


async def test_a_shared_document_gives_addresses_but_one_that_the_team_wrote_does_not(site, office):
    files = ThreadFiles(office.pool, office.thread_id)
    await files.add("shared.md", f"See {site.base}/shared".encode(), source="F0001")
    await files.add("made.md", f"See {site.base}/made".encode())

    def script(call):
        if call.agent == "main":
            return delegate("reader", final=True)
        steps = [
            use("read_document", name=f"{call.request}.md"),
            use("read_url", url=f"{site.base}/{call.request}"),
        ]
        return [*steps, "Done."][len(call.results)]

    config = f'{CONFIG}\n[agents.reader]\ndescription = "Reads."\ntools = ["read_document", "read_url"]'
    await office.open(script, config, tools=web_tools(parse_config(config)))
    for name in ("made", "shared"):
        await office.ask(name)

    assert site.asked == ["/shared"]
