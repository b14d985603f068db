"""Make one call, and say truly whether it can have had an effect."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

import httpx2
import mcp_types
from mcp import MCPError
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.shared.exceptions import SessionNotFoundError, UrlElicitationRequiredError

from graph.errors import OutcomeUnknown, ToolError
from graph.text.outside_results import bounded_result
from graph.tools.mcp.connection import Connection, Request, current_request, describe
from graph.tools.mcp.elicitation import ask_for_server
from graph.tools.mcp.listing import only_reads
from graph.tools.tool import ToolContext
from graph.turn import Arguments

T = TypeVar("T")

_MOST_ROUNDS = 10
_REFUSED_UNSTARTED = (mcp_types.INVALID_PARAMS, mcp_types.METHOD_NOT_FOUND)
_REASONS = {
    401: "it does not accept the credentials",
    403: "the account is not allowed to do this",
    413: "the arguments are too large",
    429: "it has had too many requests",
}


class Disconnected(ToolError):
    """The call was not begun, and a new connection may take it."""


async def call_tool(
    connection: Connection, tool: mcp_types.Tool, arguments: Arguments, context: ToolContext
) -> str:
    """A server that needs something from the asker may want the call again, with their answer."""
    server, more = connection.address.name, dict[str, Any]()
    # After a pause the call is made from its start, which could repeat what it has done so far.
    may_pause = only_reads(tool)
    for _ in range(_MOST_ROUNDS):
        call = connection.client.session.call_tool(tool.name, arguments, allow_input_required=True, **more)
        match result := await _wait_for_reply(connection, tool, call, context):
            case mcp_types.InputRequiredResult():
                requests = (result.input_requests or {}).items()
                answers = {
                    key: await ask_for_server(server, request.params, context, may_pause=may_pause)
                    for key, request in requests
                }
                more = {"input_responses": answers or None, "request_state": result.request_state}
                if not answers:  # The server is still at work, and wants to be asked again.
                    await asyncio.sleep(1)
            case UrlElicitationRequiredError():
                for visit in result.elicitations:
                    if (await ask_for_server(server, visit, context, may_pause=True)).action != "accept":
                        raise ToolError(
                            f"Nothing was done: the {server} server needs a visit to its web page first, "
                            "which the asker has not made. Do not try again. Report this."
                        )
            case _:
                text = bounded_result("".join(getattr(block, "text", "") for block in result.content))
                if result.is_error:
                    raise ToolError(f"The {server} server reported an error: {text}")
                return text
    raise OutcomeUnknown(f"The {server} server was still not finished after {_MOST_ROUNDS} requests.")


async def _wait_for_reply(
    connection: Connection, tool: mcp_types.Tool, call: Coroutine[Any, Any, T], context: ToolContext
) -> T | UrlElicitationRequiredError:
    """Wait for the reply, and meanwhile answer the server's questions. Only the server's time is limited."""
    address, request, variables = connection.address, Request(), copy_context()
    variables.run(current_request.set, request)
    connection.open_requests.add(request)
    reply = asyncio.create_task(call, context=variables)
    try:
        while True:
            asked = asyncio.create_task(request.questions.get())
            try:
                await asyncio.wait([reply, asked], timeout=address.timeout, return_when="FIRST_COMPLETED")
            finally:
                asked.cancel()
            if reply.done() or not asked.done():
                break
            params, answer = asked.result()
            given = mcp_types.ElicitResult(action="cancel")
            try:
                # An address that comes during a call may last no longer than the call.
                may_pause = only_reads(tool) and params.mode != "url"
                given = await ask_for_server(address.name, params, context, may_pause=may_pause)
            finally:
                if not answer.done():
                    answer.set_result(given)
        error = reply.exception() if reply.done() else TimeoutError()
        if error is None:
            return reply.result()
        if isinstance(error, MCPError) and error.code == mcp_types.URL_ELICITATION_REQUIRED:
            with suppress(ValueError, AttributeError):
                return UrlElicitationRequiredError.from_error(error.error)
        if isinstance(error, AuthorizationRequiredError) and request.status != httpx2.codes.OK:
            raise error
        raise _failure(address.name, tool.name, request, error) from None
    finally:
        reply.cancel()
        connection.open_requests.remove(request)


def _failure(server: str, tool: str, request: Request, error: BaseException) -> ToolError:
    status, why = request.status or 0, describe(error)
    if isinstance(error.__cause__, httpx2.ConnectError):
        return Disconnected(f"The {server} server is down, so nothing was done. Try again later.")
    if isinstance(error, OAuthError) and status != httpx2.codes.OK:
        return ToolError(f"The asker's sign-in to {server} could not be used, so nothing was done: {why}.")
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
