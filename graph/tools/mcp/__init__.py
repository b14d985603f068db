"""Tools from MCP servers. A server that is down costs only its own tools."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Self

from graph.config.checks import may_match_server
from graph.config.schema import McpConfig
from graph.tools.mcp.accounts import Accounts
from graph.tools.mcp.server_address import ServerAddress
from graph.tools.tool import Tool
from graph.turn import Turn

if TYPE_CHECKING:
    from graph.tools.mcp.personal import PersonalServer
    from graph.tools.mcp.shared_server import SharedServer

__all__ = ["Accounts", "McpServers"]


class McpServers:
    """While open, keeps a connection to each shared server, and reconnects in the background."""

    def __init__(self, configs: Mapping[str, McpConfig], accounts: Accounts | None = None) -> None:
        """Without `accounts`, personal servers offer nothing."""
        self._accounts = accounts
        self._personal: list[PersonalServer] = []
        self._addresses = [ServerAddress.resolve(name, config) for name, config in configs.items()]
        self._servers: list[SharedServer] = []
        self._tasks: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        if self._addresses:
            # The MCP libraries are slow to import.
            from graph.tools.mcp.personal import PersonalServer
            from graph.tools.mcp.shared_server import SharedServer

            for address in self._addresses:
                if not address.is_personal:
                    self._servers.append(SharedServer(address))
                elif self._accounts:
                    self._personal.append(PersonalServer(address, self._accounts))
            self._tasks = [asyncio.create_task(server.stay_connected()) for server in self._servers]
        return self

    async def __aexit__(self, *exception: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._servers, self._personal, self._tasks = [], [], []

    async def tools(self) -> list[Tool]:
        """The tools of the shared servers that are up: the same objects, until a server's list changes."""
        offers = await asyncio.gather(*(server.tools() for server in self._servers))
        return [tool for offer in offers for tool in offer]

    async def personal_tools(self, patterns: Sequence[str], turn: Turn) -> list[Tool]:
        """The asker's own tools that match. A server that they have yet to connect offers `connect_…`."""
        if not (self._personal and turn.personal_tools):
            return []
        wanted = [s for s in self._personal if any(may_match_server(p, s.name) for p in patterns)]
        held: list[Tool] = []
        for server, tools in zip(wanted, await asyncio.gather(*(s.tools(turn) for s in wanted)), strict=True):
            held += (
                [t for t in tools if any(fnmatchcase(t.name, p) for p in patterns)]
                if tools
                else [server.connect_tool]
            )
        return held

    def substitute(self, name: str, held: Collection[Tool], turn: Turn, *, was_proposed: bool) -> Tool | None:
        """The tool to call in place of one that the agent no longer holds, if there is any.

        The asker may have connected a personal server, or lost it, since the model was shown its tools.
        """
        for server in self._personal:
            prefix = f"{server.name}."
            if server.connect_tool in held and name.startswith(prefix):
                return server.unlisted(name, turn.asker) if was_proposed else server.connect_tool
            if name == server.connect_tool.name and any(tool.name.startswith(prefix) for tool in held):
                return server.connect_tool
        return None

    def problems(self) -> dict[str, str]:
        """For each server that is not connected, why."""
        return {server.name: server.problem for server in self._servers if server.problem}

    def left_out(self) -> dict[str, str]:
        """For each tool that its server lists wrongly, the flaw."""
        return {f"{s.name}.{name}": flaw for s in self._servers for name, flaw in s.listing.left_out}
