"""One MCP server: its connection, its tools and the calls to them."""

import asyncio
import json
import logging
import time
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

import mcp_types
from fastmcp import Client
from mcp import MCPError

from graph.errors import OutcomeUnknown, ToolError
from graph.text import shorten
from graph.text.secrets import redact
from graph.tools.mcp.client import connect
from graph.tools.mcp.endpoint import Endpoint
from graph.tools.results import bounded_result
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments

logger = logging.getLogger(__name__)

# All in seconds. A turn waits for a connection only while the attempt is this young.
_FIRST_PATIENCE = 8.0
_LATER_PATIENCE = 1.0
_SHORTEST_PAUSE = 1.0
_CHECK_INTERVAL = 30.0

_REFUSED_UNSTARTED = (mcp_types.INVALID_PARAMS, mcp_types.METHOD_NOT_FOUND)


class Server:
    def __init__(self, endpoint: Endpoint) -> None:
        self.name = endpoint.name
        self.problem: str | None = "it has not answered yet"
        self._endpoint = endpoint
        self._timeout = endpoint.config.timeout.total_seconds()
        self._client: Client[Any] | None = None
        self._listing: list[mcp_types.Tool] = []
        self._tools: list[Tool] = []
        self._attempted_at = time.monotonic()
        self._patient_until = self._attempted_at + _FIRST_PATIENCE
        self._attempt_over = asyncio.Event()
        self._wake = asyncio.Event()

    async def tools(self) -> list[Tool]:
        if self._client is None:
            if time.monotonic() > self._attempted_at + _SHORTEST_PAUSE:
                self._reconnect_now()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._attempt_over.wait(), self._patient_until - time.monotonic())
        return self._tools if self._client else []

    async def stay_connected(self) -> None:
        """Runs until it is cancelled."""
        pause = _SHORTEST_PAUSE
        while True:
            self._wake.clear()
            try:
                async with connect(self._endpoint) as client:
                    await self._refresh(client)
                    logger.info("MCP server %s is up, with %d tools", self.name, len(self._tools))
                    self._client, self.problem, pause = client, None, _SHORTEST_PAUSE
                    self._attempt_over.set()
                    try:
                        while not await self._woken_within(_CHECK_INTERVAL):
                            await self._refresh(client)
                    finally:
                        self._client = None
            except Exception as error:
                # Closing a broken connection can raise in place of our own cancellation.
                if (task := asyncio.current_task()) and task.cancelling():
                    return
                if (problem := _describe(error)) != self.problem:
                    logger.warning("MCP server %s is down, so its tools are off: %s", self.name, problem)
                self.problem, self._attempted_at = problem, time.monotonic()
                if not self._wake.is_set():
                    self._attempt_over.set()
                    await self._woken_within(pause)
                    pause = min(pause * 2, _CHECK_INTERVAL)
            self._reconnect_now()

    def _reconnect_now(self) -> None:
        """Drop the connection or cut the pause short, unless an attempt is under way."""
        if self._attempt_over.is_set():
            self._client = None
            self._patient_until = time.monotonic() + _LATER_PATIENCE
            self._attempt_over.clear()
            self._wake.set()

    async def _woken_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._wake.wait()
        return self._wake.is_set()

    async def _refresh(self, client: Client[Any]) -> None:
        async with asyncio.timeout(self._timeout):
            listing = await client.list_tools()
        if listing != self._listing:
            self._listing, self._tools = listing, [self._offer(listed) for listed in listing]

    def _offer(self, listed: mcp_types.Tool) -> Tool:
        name = f"{self.name}.{listed.name}"
        is_read_only = bool(listed.annotations and listed.annotations.read_only_hint)
        patterns = (pattern.removeprefix(f"{self.name}.") for pattern in self._endpoint.config.exempt)
        is_exempt = any(fnmatchcase(listed.name, pattern) for pattern in patterns)

        async def run(arguments: Arguments, desk: ToolContext) -> str:
            return await self._call(listed.name, arguments)

        description = listed.description or listed.title or listed.name
        # Some model providers refuse an object schema that has no `properties`.
        schema = {"type": "object", "properties": {}} | listed.input_schema
        return Tool(name, description, schema, run, risky=not (is_read_only or is_exempt), private=True)

    async def _call(self, tool: str, arguments: Arguments) -> str:
        """The request is sent at most once."""
        client = await self._live_client()
        try:
            async with asyncio.timeout(self._timeout):
                result = await client.call_tool_mcp(tool, arguments)
        except Exception as error:
            if isinstance(error, MCPError) and error.code in _REFUSED_UNSTARTED:
                raise ToolError(f"The {self.name} server refused the call: {_describe(error)}") from None
            raise OutcomeUnknown(
                f"The {self.name} server was asked to run {tool} but gave no result: {_describe(error)}. "
                "It may have taken effect, so check before trying again."
            ) from None
        if result.is_error:
            raise ToolError(f"The {self.name} server reported an error: {_text(result)}")
        return _text(result)

    async def _live_client(self) -> Client[Any]:
        """Test the connection first, since a call into a dead one would have an unknown outcome."""
        if client := self._client:
            with suppress(Exception):
                await self._refresh(client)
                return client
        if self._client is client:
            self._reconnect_now()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._attempt_over.wait(), self._timeout)
        if self._client is None:
            raise ToolError(f"The {self.name} server is down, so nothing was done. Try again later.")
        return self._client


def _text(result: mcp_types.CallToolResult) -> str:
    parts = [_block_text(block) for block in result.content]
    if not parts and result.structured_content is not None:
        parts = [json.dumps(result.structured_content, ensure_ascii=False)]
    return bounded_result("\n".join(parts))


def _block_text(block: mcp_types.ContentBlock) -> str:
    match block:
        case mcp_types.TextContent(text=text):
            return text
        case mcp_types.EmbeddedResource(resource=mcp_types.TextResourceContents(text=text)):
            return text
        case mcp_types.ResourceLink(name=name, uri=uri):
            return f"{name}: {uri}"
    return f"[The result's {block.type} is left out: only text is passed on.]"


def _describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    return shorten(redact(" ".join(str(error).split()) or type(error).__name__), 300).rstrip(".")
