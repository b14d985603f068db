"""Tools from MCP servers. A server that is down costs only its own tools."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Self

from graph.config.schema import McpConfig
from graph.tools.mcp.endpoint import Endpoint
from graph.tools.tool import Tool

if TYPE_CHECKING:
    from graph.tools.mcp.server import SharedServer

__all__ = ["McpServers"]


class McpServers:
    """While open, keeps a connection to each server, and reconnects in the background."""

    def __init__(self, configs: Mapping[str, McpConfig]) -> None:
        self._endpoints = [Endpoint.resolve(name, config) for name, config in configs.items()]
        self._servers: list[SharedServer] = []
        self._tasks: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        if self._endpoints:
            from graph.tools.mcp.server import SharedServer  # The MCP libraries are slow to import.

            self._servers = [SharedServer(endpoint) for endpoint in self._endpoints]
            self._tasks = [asyncio.create_task(server.stay_connected()) for server in self._servers]
        return self

    async def __aexit__(self, *exception: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._servers, self._tasks = [], []

    async def tools(self) -> list[Tool]:
        """The tools of the servers that are up: the very same objects, until a server's list changes."""
        offers = await asyncio.gather(*(server.tools() for server in self._servers))
        return [tool for offer in offers for tool in offer]

    def problems(self) -> dict[str, str]:
        """For each server that is not connected, why."""
        return {server.name: server.problem for server in self._servers if server.problem}

    def left_out(self) -> dict[str, str]:
        """For each tool that its server lists wrongly, the flaw."""
        return {f"{s.name}.{name}": flaw for s in self._servers for name, flaw in s.listing.left_out}
