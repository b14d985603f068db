"""Make one call, and say truly whether it can have had an effect."""

import asyncio

import httpx2
import mcp_types
from mcp import MCPError
from mcp.shared.exceptions import SessionNotFoundError

from graph.errors import OutcomeUnknown, ToolError
from graph.tools.mcp.client import Connection, Request, current_request, describe
from graph.tools.results import bounded_result
from graph.turn import Arguments

_REFUSED_UNSTARTED = (mcp_types.INVALID_PARAMS, mcp_types.METHOD_NOT_FOUND)
_REASONS = {
    401: "it does not accept the credentials",
    403: "the account is not allowed to do this",
    413: "the arguments are too large",
    429: "it has had too many requests",
}


class Disconnected(ToolError):
    """The call was not begun, and a new connection may take it."""


async def call_tool(connection: Connection, tool: mcp_types.Tool, arguments: Arguments) -> str:
    endpoint, request = connection.endpoint, Request()
    token = current_request.set(request)
    try:
        async with asyncio.timeout(endpoint.timeout):
            result = await connection.client.session.call_tool(tool.name, arguments)
    except Exception as error:
        raise _failure(endpoint.name, tool.name, request, error) from None
    finally:
        current_request.reset(token)
    text = bounded_result("".join(b.text for b in result.content if isinstance(b, mcp_types.TextContent)))
    if result.is_error:
        raise ToolError(f"The {endpoint.name} server reported an error: {text}")
    return text


def _failure(server: str, tool: str, request: Request, error: Exception) -> ToolError:
    status, why = request.status or 0, describe(error)
    if isinstance(error.__cause__, httpx2.ConnectError):
        return Disconnected(f"The {server} server is down, so nothing was done. Try again later.")
    if isinstance(error, SessionNotFoundError):
        return Disconnected(f"The {server} server has ended our session (HTTP 404), so nothing was done.")
    if 300 <= status < 500:
        wait = (
            f" Try again in {request.retry_after} seconds." if (request.retry_after or "").isdigit() else ""
        )
        why = f"{_REASONS[status]} ({why})" if status in _REASONS else why
        return ToolError(f"The {server} server answered HTTP {status}, so nothing was done: {why}.{wait}")
    if isinstance(error, MCPError) and error.code in _REFUSED_UNSTARTED:
        return ToolError(f"The {server} server refused the call, so nothing was done: {why}.")
    if status >= 500:
        why = f"it answered HTTP {status} ({why})"
    return OutcomeUnknown(
        f"The {server} server was asked to run {tool} but gave no result: {why}. "
        "It may have taken effect, so check before trying again."
    )
