"""Servers that break the rules or turn a call away, written by hand since FastMCP does neither."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from bot.setup import doctor
from graph.config.schema import Config, McpConfig
from graph.environment import Environment
from graph.errors import OutcomeUnknown, SetupError, ToolError
from graph.tools.mcp import McpServers, shared_server
from graph.tools.toolbox import open_toolbox
from tests.support.model import delegate
from tests.support.waiting import eventually

FIND = {"name": "find", "inputSchema": {"type": "object"}}


class Remote:
    """Speaks the protocol of 2025-06-18. A call's arguments say what it is to answer."""

    def __init__(self, tools=(FIND,), instructions=None):
        self.tools, self.instructions = list(tools), instructions
        self.methods, self.session, self.events = [], 1, asyncio.Queue()

    async def post(self, request):
        message = await request.json()
        self.methods.append(method := message["method"])
        if method != "initialize" and request.headers.get("Mcp-Session-Id") != str(self.session):
            return web.Response(status=404 if "Mcp-Session-Id" in request.headers else 400)
        if "id" not in message:
            return web.Response(status=202)
        asked = message.get("params", {}).get("arguments", {})
        if "status" in asked:
            return web.Response(status=asked["status"], headers={"Retry-After": "7"})
        hello = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "remote", "version": "1"}}
        results = {
            "initialize": hello | {"capabilities": {"tools": {}}, "instructions": self.instructions},
            "tools/list": {"tools": self.tools},
            "tools/call": asked,
        }
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": results[method]}
        return web.json_response(reply, headers={"Mcp-Session-Id": str(self.session)})

    async def stream(self, request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        while True:
            event = {"jsonrpc": "2.0", "method": await self.events.get()}
            await response.write(f"data: {json.dumps(event)}\n\n".encode())

    @asynccontextmanager
    async def serving(self):
        app = web.Application()
        app.add_routes([web.post("/mcp", self.post), web.get("/mcp", self.stream)])
        runner = web.AppRunner(app, shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        try:
            yield f"http://127.0.0.1:{runner.addresses[0][1]}/mcp"
        finally:
            await runner.cleanup()

    @asynccontextmanager
    async def connected(self):
        async with self.serving() as url, McpServers({"remote": McpConfig(url=url)}) as servers:
            await eventually(servers.tools)
            yield servers


def text(*parts):
    return [{"type": "text", "text": part} for part in parts]


async def test_a_call_that_is_turned_away_was_not_done_and_says_why():
    remote = Remote()
    async with remote.connected() as servers:
        [find] = await servers.tools()
        statuses = (400, 401, 403, 413, 429, 500, 502)
        calls = (find.run({"status": status}, None) for status in statuses)
        errors = dict(zip(statuses, await asyncio.gather(*calls, return_exceptions=True), strict=True))
        for status, error in errors.items():
            assert f"HTTP {status}" in str(error)
            assert type(error) is (OutcomeUnknown if status >= 500 else ToolError)
            assert ("nothing was done" in str(error)) == (status < 500)
        assert "Try again in 7 seconds" in str(errors[429])
        assert remote.methods.count("tools/call") == len(statuses)

        with pytest.raises(ToolError, match=r"HTTP 404\), so nothing was done"):
            await find.run({"status": 404}, None)
        remote.session += 1
        assert await find.run({"content": text("In a new session.")}, None) == "In a new session."


async def test_a_result_is_passed_on_whole_and_once_whatever_its_schema_says():
    counted = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
    cases = [
        (text("Found many."), None, "Found many."),
        (text("Found many."), {"count": "many"}, 'Found many.\n{"count": "many"}'),
        (text("Found 2."), [1, 2], "Found 2.\n[1, 2]"),
        (text('{\n "count": 2}'), {"count": 2}, '{\n "count": 2}'),
        (text("2"), {"result": "2"}, "2"),
        (text("1", "2"), {"result": [1, 2]}, "1\n2"),
        ([], {"result": []}, '{"result": []}'),
        (
            [{"type": "video"}, *text("Seen.")],
            None,
            "[The result's video is left out: only text is passed on.]\nSeen.",
        ),
    ]
    async with Remote([FIND | {"outputSchema": counted}]).connected() as servers:
        [find] = await servers.tools()
        for content, structured, expected in cases:
            assert await find.run({"content": content, "structuredContent": structured}, None) == expected


async def test_malformed_tools_cost_only_themselves_and_are_named():
    def taking(field):
        return {"type": "object", "properties": {"a": field}}

    malformed = [
        {"name": "no_schema"},
        {"name": "no_object", "inputSchema": {"type": "array"}},
        {"name": "no_such_type", "inputSchema": taking({"type": "str"})},
        FIND | {"name": "odd_description", "description": 7},
        {"inputSchema": {"type": "object"}},
    ]
    usable = [
        FIND | {"outputSchema": "none", "icons": 1},
        {"name": "either", "inputSchema": {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}},
        {"name": "letters", "inputSchema": taking({"type": "string", "pattern": r"^\p{L}+$"})},
    ]
    async with Remote([*malformed, *usable]).connected() as servers:
        assert [tool.name for tool in await servers.tools()] == [f"remote.{t['name']}" for t in usable]
        flaws = servers.left_out()
    assert list(flaws) == [f"remote.{tool.get('name', 'a tool with no name')}" for tool in malformed]
    assert flaws["remote.no_such_type"].startswith("inputSchema.properties.a.type: 'str'")


async def test_the_list_is_read_again_only_when_it_has_changed_or_is_stale_and_wanted(monkeypatch):
    remote = Remote()
    async with remote.connected() as servers:

        async def offers(count):
            return len(await servers.tools()) == count

        await (await servers.tools())[0].run({}, None)
        remote.tools.append(FIND | {"name": "second"})
        assert await offers(1)
        assert remote.methods.count("tools/list") == 1

        monkeypatch.setattr(shared_server, "FRESH_SECONDS", 0)
        remote.events.put_nowait("notifications/tools/list_changed")
        await eventually(lambda: offers(2))
        remote.tools.append(FIND | {"name": "third"})
        await eventually(lambda: offers(3))


async def test_an_agent_is_told_the_instructions_and_cannot_hold_more_tools_than_providers_take(office):
    def config(url, *tools):
        return (
            f'[mcp.remote]\nurl = "{url}"\n[agents.clerk]\ndescription = "Errands."\ntools = {list(tools)}\n'
        )

    def script(call):
        return delegate("clerk", "Look.", final=True) if call.agent == "main" else "Looked."

    many = [FIND | {"name": f"tool_{number}"} for number in range(130)]
    async with Remote([FIND, {"name": "broken"}, *many], "Search before you file.").serving() as url:
        with pytest.raises(SetupError, match=r"agents.clerk.tools: .* 131 tools, .* divide them"):
            await office.open(script, config(url, "remote.*"))
        await office.open(script, config(url, "remote.find", "remote.tool_1", "remote.broken"))
        await office.ask()
    assert [str(call.body).count("Search before you file.") for call in office.model.calls] == [0, 1]


async def test_doctor_names_a_malformed_tool(tmp_path):
    async with (
        Remote([FIND, {"name": "broken"}]).serving() as url,
        open_toolbox(Config(mcp={"remote": McpConfig(url=url)}), Environment(tmp_path)) as toolbox,
    ):
        with pytest.raises(doctor.Caution, match=r"tools: 1\..* remote.broken \(inputSchema"):
            await doctor._check_mcp(toolbox, "remote")
