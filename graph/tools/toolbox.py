"""Every tool that the config makes available, and which of them an agent holds."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from fnmatch import fnmatchcase
from typing import Any

from graph.config.checks import check_tool_names, python_references
from graph.config.roster import BUILT_IN_TOOLS, ROUTINE_TOOLS
from graph.config.schema import Config
from graph.environment import Environment
from graph.errors import SetupError
from graph.text import storable_json
from graph.tools.databases import database_tools
from graph.tools.documents import document_tools
from graph.tools.email import email_tools
from graph.tools.mcp import Accounts, McpServers
from graph.tools.own.imported import import_tool
from graph.tools.python import python_tools
from graph.tools.skills import Skills
from graph.tools.tables import table_tools
from graph.tools.tool import Tool

_LEGAL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
# Providers take 128, and every agent may have four built-in ones besides its own.
_MOST_TOOLS = 124


class Toolbox:
    def __init__(
        self, config: Config, environment: Environment, servers: McpServers, host_tools: Sequence[Tool] = ()
    ) -> None:
        self.servers = servers
        self.skills = Skills(config)
        self._server_names = tuple(config.mcp)
        self._imported = {reference: import_tool(reference) for reference in python_references(config)}
        self._local = [
            *python_tools(environment),
            *table_tools(environment),
            *database_tools(config),
            *document_tools(environment),
            *email_tools(config, environment),
            *self._imported.values(),
        ]
        taken = {tool.name for tool in self._local}
        self.host_tools = {tool.name: tool for tool in host_tools if tool.name not in taken}
        """An operator's tool keeps its name, so the host's tool of the same name is left out."""
        self.root_tools = [tool for tool in self.host_tools.values() if tool.name in ROUTINE_TOOLS]
        """The root supervisor's, which no agent's pattern matches."""
        self._local += [tool for tool in self.host_tools.values() if tool.name not in ROUTINE_TOOLS]

    async def all(self) -> list[Tool]:
        return [*self._local, *await self.servers.tools()]

    async def held(self, patterns: Sequence[str]) -> list[Tool]:
        """In the order of the patterns. An agent that wants no MCP tools never waits for a server."""
        wants_mcp = self._server_names and any(re.search(r"[.*?[]", p) and ":" not in p for p in patterns)
        return self._matching(await self.all(), patterns) if wants_mcp else self.local(patterns)

    def local(self, patterns: Sequence[str]) -> list[Tool]:
        """Those of the held tools that do not depend on a server."""
        return self._matching(self._local, patterns)

    @property
    def has_private_tools(self) -> bool:
        return bool(self._server_names) or any(tool.private for tool in self._local)

    def could_hold(self, patterns: Sequence[str], name: str) -> bool:
        """By the config alone: an MCP server that is down just now still counts."""
        exists = any(tool.name == name for tool in self._local) or name.startswith(
            tuple(f"{server}." for server in self._server_names)
        )
        return exists and any(self._matches(name, pattern) for pattern in patterns)

    def _matching(self, tools: list[Tool], patterns: Sequence[str]) -> list[Tool]:
        return [
            *{tool.name: tool for p in patterns for tool in tools if self._matches(tool.name, p)}.values()
        ]

    def _matches(self, name: str, pattern: str) -> bool:
        return name == self._imported[pattern].name if ":" in pattern else fnmatchcase(name, pattern)


@asynccontextmanager
async def open_toolbox(
    config: Config,
    environment: Environment,
    host_tools: Sequence[Tool] = (),
    accounts: Accounts | None = None,
) -> AsyncIterator[Toolbox]:
    async with McpServers(config.mcp, accounts) as servers:
        toolbox = await asyncio.to_thread(Toolbox, config, environment, servers, host_tools)
        names = [tool.name for tool in await toolbox.all()]
        unlisted = [server for server in config.mcp if not any(n.startswith(f"{server}.") for n in names)]
        check_tool_names(config, [*BUILT_IN_TOOLS, *names, *servers.left_out()], unlisted_servers=unlisted)
        for name, agent in config.agents.items():
            if problem := too_many_tools(name, await toolbox.held(agent.tools)):
                raise SetupError(problem)
        yield toolbox


def too_many_tools(agent: str, tools: Sequence[Tool]) -> str | None:
    if len(tools) <= _MOST_TOOLS:
        return None
    return (
        f"agents.{agent}.tools: this gives the agent {len(tools)} tools, but providers take 128 with the "
        f"built-in ones, which leaves {_MOST_TOOLS}. Name fewer, or divide them among several agents."
    )


def wire_name(name: str) -> str:
    """A name that models accept: `tickets.create` becomes `tickets__create`."""
    if _LEGAL_NAME.fullmatch(name):
        return name
    if "__" not in name and _LEGAL_NAME.fullmatch(joined := name.replace(".", "__")):
        return joined
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{re.sub(r'[^a-zA-Z0-9_-]', '_', name)[:55]}_{digest}"


def offer(name: str, description: str, schema: dict[str, Any]) -> dict[str, Any]:
    """A tool as Chat Completions takes it."""
    parameters = {"type": "object", "properties": {}, **schema}
    function = {"name": wire_name(name), "description": description, "parameters": parameters}
    return {"type": "function", "function": storable_json(function)}
