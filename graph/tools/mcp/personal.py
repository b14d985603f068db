"""An MCP server that each person reaches with their own account.

Nobody can list its tools before they have signed in. Until then, an agent holds one tool in their place,
and calls it if the task needs the server. A connection lasts for one operation and serves one person.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from typing import TypeVar

import mcp_types
from mcp.client.oauth import AuthorizationRequiredError

from graph.errors import ToolError
from graph.thread.files import ThreadFiles
from graph.tools.mcp.accounts import CONNECTED, Accounts
from graph.tools.mcp.calls import call_tool
from graph.tools.mcp.connection import Connection, connect, describe, innermost
from graph.tools.mcp.listing import FRESH_SECONDS, Listing
from graph.tools.mcp.server_address import ServerAddress
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments, Asker, Preview, Turn

T = TypeVar("T")

_LISTING_SECONDS = 8.0
_MOST_SIGN_INS = 3


class PersonalServer:
    def __init__(self, address: ServerAddress, accounts: Accounts) -> None:
        self.name = name = address.name
        self._address = address
        self._accounts = accounts
        self._lists: dict[str, tuple[float, list[Tool]]] = {}
        """By person: when their list goes stale, and the tools in it."""
        self.connect_tool = Tool(
            f"connect_{name}",
            f"Get the tools for {name}, which act with the asker's own account there. Call this first if the "
            f"task needs {name}, and otherwise not at all. It has the asker sign in if need be.",
            {"type": "object", "properties": {}},
            self._open,
        )

    async def tools(self, turn: Turn) -> list[Tool] | None:
        """None if `connect_tool` has to be called first."""
        person = turn.asker.id
        if not await self._accounts.has_consent(self.name, turn):
            return None
        if self._lists.get(person, (0, []))[0] <= time.monotonic():
            try:
                async with asyncio.timeout(_LISTING_SECONDS), self._connected(person) as connection:
                    self._keep(turn.asker, await connection.list_tools())
            except Exception:  # `connect_tool` will find out why, if the task needs this server.
                self._keep(turn.asker, Listing())
        return self._lists[person][1] or None

    def unlisted(self, name: str, owner: Asker) -> Tool:
        """A tool that was proposed before its owner's sign-in lapsed. It is looked up once they are back."""

        async def run(arguments: Arguments, context: ToolContext) -> str:
            await self._open({}, context)
            for tool in self._lists[owner.id][1]:
                if tool.name == name:
                    return await tool.run(arguments, context)
            raise ToolError(f"The {self.name} server no longer offers this tool, so nothing was done.")

        return self._owned(Tool(name, "", {}, run), owner)

    def _keep(self, owner: Asker, listing: Listing) -> None:
        now = time.monotonic()
        tools = [self._owned(tool, owner) for tool in listing.offer(self._address, self._call)]
        self._lists = {other: kept for other, kept in self._lists.items() if kept[0] > now}
        self._lists[owner.id] = now + FRESH_SECONDS, tools

    def _owned(self, tool: Tool, owner: Asker) -> Tool:
        async def preview(arguments: Arguments, files: ThreadFiles) -> Preview:
            return Preview((f"This acts in {self.name} with the account of {owner.name}.",), is_personal=True)

        return replace(tool, private=False, preview=preview, kept_for="card")

    async def _open(self, arguments: Arguments, context: ToolContext) -> str:
        async def list_tools(connection: Connection) -> Listing:
            with self._nothing_done_on_failure():
                return await connection.list_tools()

        await self._accounts.obtain_consent(self.name, context)
        listing = await self._signed_in(context, list_tools)
        self._keep(context.asker, listing)
        if not listing.tools:
            raise ToolError(f"The {self.name} server offers this account no tools.")
        return CONNECTED

    async def _call(self, tool: mcp_types.Tool, arguments: Arguments, context: ToolContext) -> str:
        async def call(connection: Connection) -> str:
            if "x-mcp-header" in str(tool.input_schema):
                with self._nothing_done_on_failure():
                    await connection.list_tools()  # The SDK learns from it which arguments are also headers.
            return await call_tool(connection, tool, arguments, context)

        return await self._signed_in(context, call)

    async def _signed_in(self, context: ToolContext, operation: Callable[[Connection], Awaitable[T]]) -> T:
        """A server that asks for a sign-in has done nothing, so the operation can be made again."""
        for attempt in range(_MOST_SIGN_INS + 1):
            try:
                async with self._connected(context.asker.id) as connection:
                    return await operation(connection)
            except AuthorizationRequiredError as error:
                scopes = error.challenge.scopes if error.challenge else ()
            if attempt < _MOST_SIGN_INS:
                await self._accounts.obtain_sign_in(self.name, context, scopes)
        raise ToolError(f"The {self.name} server does not accept the asker's sign-in, so nothing was done.")

    @asynccontextmanager
    async def _connected(self, person: str) -> AsyncIterator[Connection]:
        async with AsyncExitStack() as stack:
            with self._nothing_done_on_failure():
                auth = self._accounts.auth(self.name, person)
                # Some servers also serve strangers, and would answer "my tickets" with none.
                if (await auth.status()).state != "authorized":
                    raise AuthorizationRequiredError
                connection = await stack.enter_async_context(connect(self._address, auth=auth))
            yield connection

    @contextmanager
    def _nothing_done_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(cause := innermost(error), AuthorizationRequiredError):
                raise cause from None
            raise ToolError(
                f"The {self.name} server cannot be used just now, so nothing was done: {describe(error)}."
            ) from None
