"""An MCP server that everyone reaches through one connection, which is kept open."""

import asyncio
import logging
import time
from contextlib import suppress

import mcp_types

from graph.errors import ToolError
from graph.tools.mcp.calls import Disconnected, call_tool
from graph.tools.mcp.connection import Connection, connect, describe
from graph.tools.mcp.listing import FRESH_SECONDS, Listing
from graph.tools.mcp.server_address import ServerAddress
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments

logger = logging.getLogger(__name__)

# All in seconds. A turn waits for a connection or a list only this long after the attempt began.
_FIRST_WAIT = 8.0
_LATER_WAIT = 1.0
_SHORTEST_PAUSE = 1.0
_LONGEST_PAUSE = 30.0


class SharedServer:
    def __init__(self, address: ServerAddress) -> None:
        self.name = address.name
        self.problem: str | None = "it has not answered yet"
        self.listing = Listing()
        self._address = address
        self._connection: Connection | None = None
        self._tools: list[Tool] = []
        self._stale_at = time.monotonic()
        self._wait_ends_at = self._stale_at + _FIRST_WAIT
        self._attempt_over = asyncio.Event()
        self._wake = asyncio.Event()

    async def tools(self) -> list[Tool]:
        if time.monotonic() >= self._stale_at:
            self._attempt_now()
        await self._attempt_within(self._wait_ends_at - time.monotonic())
        return self._tools if self._connection else []

    async def stay_connected(self) -> None:
        """Runs until it is cancelled. While nobody wants its tools, a server that is up is sent nothing."""
        pause = _SHORTEST_PAUSE
        while True:
            try:
                await self._hold_connection()
                pause = _SHORTEST_PAUSE
            except Exception as error:
                # Closing a broken connection can raise in place of our own cancellation.
                if (task := asyncio.current_task()) and task.cancelling():
                    return
                if (problem := describe(error)) != self.problem:
                    logger.warning("MCP server %s is down, so its tools are off: %s", self.name, problem)
                self.problem, self._stale_at = problem, time.monotonic() + _SHORTEST_PAUSE
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wait_until_needed(), pause)
                pause = min(pause * 2, _LONGEST_PAUSE)
                self._attempt_now()

    async def _hold_connection(self) -> None:
        """Returns when a connection that worked has to be replaced."""
        async with connect(self._address, on_list_changed=self._mark_stale) as connection:
            following = asyncio.create_task(connection.follow_changes())
            try:
                await self._refresh(connection)
                logger.info("MCP server %s is up, with %d tools", self.name, len(self._tools))
                self._connection, self.problem = connection, None
                await self._wait_until_needed()
                with suppress(Exception):  # The next connection will show what is wrong.
                    while self._connection:
                        await self._refresh(connection)
                        if self._connection:
                            await self._wait_until_needed()
            finally:
                self._connection = None
                following.cancel()

    async def _wait_until_needed(self) -> None:
        self._wake.clear()
        self._attempt_over.set()
        await self._wake.wait()

    def _attempt_now(self) -> None:
        """Have the list read again, on a new connection if there is none."""
        if self._attempt_over.is_set():
            self._wait_ends_at = time.monotonic() + _LATER_WAIT
            self._attempt_over.clear()
            self._wake.set()

    async def _attempt_within(self, seconds: float) -> None:
        if not self._attempt_over.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._attempt_over.wait(), seconds)

    def _mark_stale(self) -> None:
        self._stale_at = 0

    async def _refresh(self, connection: Connection) -> None:
        self._stale_at = time.monotonic() + FRESH_SECONDS  # First, as the list may change while it is read.
        if (listing := await connection.list_tools()) != self.listing:
            self.listing, self._tools = listing, listing.offer(self._address, self._call)
            for name, flaw in listing.left_out:
                logger.warning("MCP server %s lists %s wrongly, so it is left out: %s", self.name, name, flaw)

    async def _call(self, tool: mcp_types.Tool, arguments: Arguments, context: ToolContext) -> str:
        """The call is sent again only if the server is known not to have begun it."""
        connection = self._connection
        # A pipe does not tell whether anyone was there to read, so a program is checked first.
        if connection and (self._address.config.url or await connection.is_alive()):
            with suppress(Disconnected):
                return await call_tool(connection, tool, arguments, context)
        if self._connection is connection:
            self._connection = None
            self._attempt_now()
        await self._attempt_within(self._address.timeout)
        if self._connection is None:
            raise ToolError(f"The {self.name} server is down, so nothing was done: {self.problem}.")
        return await call_tool(self._connection, tool, arguments, context)
