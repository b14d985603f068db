"""A real MCP server. Run as a script it speaks stdio; `serving` offers it over HTTP on loopback."""

import asyncio
import os
import sys
from pathlib import Path

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError


def tickets_server(ledger: Path, **options):
    """Every call that changes something adds a line to `ledger`."""
    server = FastMCP("tickets", **options)

    def record(line):
        with ledger.open("a") as file:
            print(line, file=file)

    @server.tool(annotations={"readOnlyHint": True})
    def find(text: str, times: int = 1) -> str:
        """Find tickets."""
        return text * times

    @server.tool(annotations={"readOnlyHint": True})
    def surroundings() -> dict:
        return {"pid": os.getpid(), "variables": dict(os.environ)}

    @server.tool
    def close(ticket: int) -> str:
        if ticket == 0:
            raise ToolError("There is no ticket 0.")
        record(f"closed {ticket}")
        return f"Closed {ticket}."

    @server.tool
    async def close_slowly() -> str:
        record("began")
        await asyncio.Event().wait()

    @server.tool
    def add_label() -> None:
        record("labelled")

    return server


def serving(server, port=0):
    """Yield the port. Leaving drops every connection at once, as a crash would."""
    from bot.playground.tickets import serving_mcp  # As a program, this file imports nothing of ours.

    return serving_mcp(lambda url: server, port)


if __name__ == "__main__":
    print("starting with", os.environ.get("TICKETS_KEY"), file=sys.stderr)
    tickets_server(Path(sys.argv[1])).run(show_banner=False)
