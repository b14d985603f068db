import asyncio
import json
import logging
import socket
import subprocess
import sys

import psutil
import pytest
from fastmcp.server.auth import StaticTokenVerifier

from graph.config.schema import McpConfig
from graph.errors import OutcomeUnknown, SetupError, ToolError
from graph.tools.mcp import McpServers
from tests.support import tickets_server as script
from tests.support.tickets_server import serving, tickets_server
from tests.support.waiting import eventually


@pytest.fixture
def ledger(tmp_path):
    path = tmp_path / "ledger"
    path.touch()
    return path


def over_http(port, **settings):
    return McpConfig(url=f"http://127.0.0.1:{port}/mcp", **settings)


async def offered(servers):
    return {tool.name: tool for tool in await eventually(servers.tools)}


async def test_tools_are_private_and_gated_unless_read_only_or_exempt(ledger):
    async with (
        serving(tickets_server(ledger)) as port,
        McpServers({"tickets": over_http(port, exempt=["add_*", "tickets.close_slowly", "t*"])}) as servers,
    ):
        tools = await offered(servers)
        assert [name for name, tool in tools.items() if tool.risky] == ["tickets.close"]
        assert all(tool.private for tool in tools.values())
        assert tools["tickets.find"].description == "Find tickets."
        assert tools["tickets.find"].schema["required"] == ["text"]

        assert await tools["tickets.close"].run({"ticket": 7}, None) == "Closed 7."
        assert "returned nothing" in await tools["tickets.add_label"].run({}, None)
        with pytest.raises(ToolError, match=r"reported an error: There is no ticket 0"):
            await tools["tickets.close"].run({"ticket": 0}, None)
        long = await tools["tickets.find"].run({"text": "x", "times": 2_000_000}, None)
        assert len(long) < 51_000
        assert "of 2,000,000 characters" in long
        assert (await offered(servers))["tickets.find"] is tools["tickets.find"]


async def test_tokens_and_headers_come_from_the_environment(ledger, monkeypatch):
    monkeypatch.setenv("RIGHT", "right-token-123")
    monkeypatch.setenv("WRONG", "wrong-token-123")
    monkeypatch.setenv("HEADER", "Bearer right-token-123")
    auth = StaticTokenVerifier({"right-token-123": {"client_id": "tower"}})
    async with serving(tickets_server(ledger, auth=auth)) as port:
        configs = {
            "right": over_http(port, token_env="RIGHT"),
            "wrong": over_http(port, token_env="WRONG"),
            "header": over_http(port, headers_env={"Authorization": "HEADER"}),
        }
        async with McpServers(configs) as servers:
            tools = await offered(servers)
            assert {name.split(".")[0] for name in tools} == {"right", "header"}
            assert list(servers.problems()) == ["wrong"]
            assert "401" in servers.problems()["wrong"]
            assert await tools["right.find"].run({"text": "right-token-123"}, None) == "[hidden]"


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"url": "http://127.0.0.1/mcp", "token_env": "UNSET_TOKEN"}, "UNSET_TOKEN"),
        ({"command": "tickets", "env": ["UNSET_KEY"]}, "UNSET_KEY"),
        ({"command": "tickets", "token_env": "PATH"}, "With command, use env"),
        ({"url": "127.0.0.1/mcp"}, "must start with"),
        ({"command": "tickets", "auth": "person"}, "needs a url that starts with https"),
        ({"url": "http://127.0.0.1/mcp", "auth": "person", "token_env": "PATH"}, "Remove one"),
        ({"url": "http://127.0.0.1/mcp", "auth": "person", "client_id_env": "UNSET_ID"}, "UNSET_ID"),
        ({"url": "http://127.0.0.1/mcp", "scopes": ["read"]}, 'go with auth = "person"'),
        ({}, "either url or command"),
    ],
)
def test_a_wrong_setting_is_named(config, named):
    with pytest.raises(SetupError, match=rf"\[mcp.tickets\].*{named}"):
        McpServers({"tickets": McpConfig(**config)})


async def test_servers_that_hang_or_cannot_start_cost_only_their_own_tools(ledger):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        async with serving(tickets_server(ledger)) as port:
            configs = {
                "silent": over_http(silent.getsockname()[1], timeout="0.3s"),
                "absent": McpConfig(command=str(ledger.with_name("no-such-program"))),
                "tickets": over_http(port),
            }
            async with McpServers(configs) as servers:
                assert {name.split(".")[0] for name in await offered(servers)} == {"tickets"}
                assert set(servers.problems()) == {"silent", "absent"}


async def test_a_server_that_goes_down_is_picked_up_when_it_returns(ledger):
    async with serving(tickets_server(ledger)) as port:
        pass
    async with McpServers({"tickets": over_http(port)}) as servers:
        assert await servers.tools() == []
        async with serving(tickets_server(ledger), port):
            close = (await offered(servers))["tickets.close"]
        with pytest.raises(ToolError, match="is down, so nothing was done"):
            await close.run({"ticket": 1}, None)
        assert await servers.tools() == []
        async with serving(tickets_server(ledger), port):
            assert await close.run({"ticket": 2}, None) == "Closed 2."
    assert ledger.read_text() == "closed 2\n"


async def test_a_call_that_times_out_has_an_unknown_outcome_and_is_not_repeated(ledger):
    async with (
        serving(tickets_server(ledger)) as port,
        McpServers({"tickets": over_http(port, timeout="1.5s")}) as servers,
    ):
        tools = await offered(servers)
        with pytest.raises(OutcomeUnknown):
            await tools["tickets.close_slowly"].run({}, None)
        await tools["tickets.close"].run({"ticket": 1}, None)
    assert ledger.read_text() == "began\nclosed 1\n"


async def test_a_connection_lost_during_a_call_is_an_unknown_outcome(ledger):
    async with serving(tickets_server(ledger)) as port:
        pass
    async with McpServers({"tickets": over_http(port)}) as servers:
        async with serving(tickets_server(ledger), port):
            call = asyncio.create_task((await offered(servers))["tickets.close_slowly"].run({}, None))
            await eventually(ledger.read_text)
        with pytest.raises(OutcomeUnknown):
            await call
    assert ledger.read_text() == "began\n"


async def test_a_stdio_server_gets_only_its_variables_and_is_restarted(ledger, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "graph.tools.mcp")
    monkeypatch.setenv("TICKETS_KEY", "tickets-secret-key")
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-not-for-servers")
    config = McpConfig(command=sys.executable, args=[script.__file__, str(ledger)], env=["TICKETS_KEY"])
    async with McpServers({"tickets": config}) as servers:
        tools = await offered(servers)
        first = json.loads(await tools["tickets.surroundings"].run({}, None))
        assert first["variables"]["TICKETS_KEY"] == "[hidden]"
        assert "SLACK_BOT_TOKEN" not in first["variables"]

        call = asyncio.create_task(tools["tickets.close_slowly"].run({}, None))
        await eventually(ledger.read_text)
        psutil.Process(first["pid"]).kill()
        with pytest.raises(OutcomeUnknown):
            await call
        second = json.loads(await tools["tickets.surroundings"].run({}, None))
    assert ledger.read_text() == "began\n"
    assert not psutil.pid_exists(second["pid"])
    assert "starting with [hidden]" in caplog.text
    assert "tickets-secret-key" not in caplog.text


async def test_closing_ends_a_stdio_server_that_never_answered(tmp_path):
    pid = tmp_path / "pid"
    config = McpConfig(command="sh", args=["-c", 'echo $$ > "$0"; exec cat 3>&1 > /dev/null', str(pid)])
    async with McpServers({"mute": config}):
        started = int(await eventually(lambda: pid.exists() and pid.read_text()))
    await eventually(lambda: not psutil.pid_exists(started), timeout=10)


def test_the_mcp_libraries_are_not_imported_without_a_server():
    program = (
        "import asyncio, sys; from graph.tools.mcp import McpServers;"
        "asyncio.run(McpServers({}).__aenter__()); sys.exit('fastmcp' in sys.modules or 'mcp' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


OLDER_SERVER = """
import json, sys
results = {
    "initialize": {
        "protocolVersion": "2025-03-26", "capabilities": {"tools": {}},
        "serverInfo": {"name": "a", "version": "1"}
    },
    "tools/list": {"tools": [{"name": "draw", "inputSchema": {"type": "object"}}]},
    "tools/call": {
        "content": [{"type": "text", "text": "Drawn."},
                    {"type": "image", "data": "AAAA", "mimeType": "image/png"}]
    },
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


async def test_a_server_of_an_older_protocol_version_works():
    async with McpServers({"older": McpConfig(command=sys.executable, args=["-c", OLDER_SERVER])}) as servers:
        draw = (await offered(servers))["older.draw"]
        assert draw.schema == {"type": "object", "properties": {}}
        assert await draw.run({}, None) == "Drawn.\n[The result's image is left out: only text is passed on.]"
