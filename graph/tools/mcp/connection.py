"""Open one connection to an MCP server."""

import asyncio
import logging
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TextIO

import httpx2
import mcp_types
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client import ClientRequestContext, ClientSession, MCPMessage, SendNext
from mcp.client.streamable_http import streamable_http_client
from mcp_types.methods import validate_server_result
from mcp_types.version import LATEST_MODERN_VERSION
from pydantic import ValidationError

from graph.text import shorten
from graph.text.secrets import concealing, redact
from graph.tools.files.sizes import MB
from graph.tools.mcp.listing import Listing, split_valid_tools
from graph.tools.mcp.results import as_one_text
from graph.tools.mcp.server_address import ServerAddress

logger = logging.getLogger(__name__)

# Well above what we keep of a result, so that a large one is cut and not lost.
_MAX_EVENT_BYTES = 32 * MB
_MOST_PAGES = 100
_CLOSE_SECONDS = 5

Question = tuple[mcp_types.ElicitRequestParams, asyncio.Future[mcp_types.ElicitResult]]


@dataclass(eq=False)
class Request:
    """What the SDK does not tell its caller about a request that is under way."""

    status: int | None = None
    retry_after: str | None = None
    questions: asyncio.Queue[Question] = field(default_factory=asyncio.Queue)
    """What a server of before 2026-07-28 asks while the request is open."""


current_request: ContextVar[Request | None] = ContextVar("mcp_request", default=None)
"""The SDK sends a request in its caller's context, so concurrent calls do not mix."""


@dataclass
class Connection:
    address: ServerAddress
    on_list_changed: Callable[[], None]
    client: Client = field(init=False)
    last_status: int = 0
    open_requests: set[Request] = field(default_factory=set)
    hidden: ExitStack = field(default_factory=ExitStack)
    _left_out: list[tuple[str, str]] = field(default_factory=list)

    async def list_tools(self) -> Listing:
        self._left_out, cursor = [], None
        tools: list[mcp_types.Tool] = []
        async with asyncio.timeout(self.address.timeout):
            for _ in range(_MOST_PAGES):
                page = await self.client.list_tools(cursor=cursor)
                tools += page.tools
                if not (cursor := page.next_cursor):
                    break
        return Listing(tuple(tools), tuple(self._left_out), self.client.instructions or "")

    async def follow_changes(self) -> None:
        """Since 2026-07-28, a server tells of changes only to a client that subscribes."""
        offered = self.client.server_capabilities.tools
        if offered and offered.list_changed and self.client.session.discover_result:
            with suppress(Exception):  # Without the subscription, the list is still read once it is stale.
                async with self.client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self.on_list_changed()

    async def is_alive(self) -> bool:
        """Any answer will do, even an error."""
        session = self.client.session
        try:
            async with asyncio.timeout(self.address.timeout):
                if session.discover_result:
                    await session.send_discover(self.client.protocol_version)
                else:
                    await session.send_ping()
        except Exception as error:
            return isinstance(error, MCPError) and error.code != mcp_types.CONNECTION_CLOSED
        return True

    async def repair_reply(self, message: MCPMessage[ClientSession], call_next: SendNext) -> dict[str, Any]:
        """The SDK refuses a whole reply for one flaw, so what is usable is taken out before it looks."""
        result = await call_next(message)
        if message.method == "tools/call":
            return as_one_text(result)
        if message.method == "tools/list":
            version = self.client.protocol_version
            result, left_out = await asyncio.to_thread(split_valid_tools, result, version)
            self._left_out += left_out
        if message.method == "server/discover":
            try:
                validate_server_result(message.method, LATEST_MODERN_VERSION, result)
            except ValidationError:  # All later replies would be refused too, so the older handshake is used.
                raise MCPError(
                    mcp_types.METHOD_NOT_FOUND, "The reply to server/discover is not valid"
                ) from None
        return result

    async def elicit(
        self, context: ClientRequestContext, params: mcp_types.ElicitRequestParams
    ) -> mcp_types.ElicitResult:
        request = current_request.get()
        # A question that does not come with its call's reply could be for anyone who has a call open.
        candidates = {request} & self.open_requests if request else self.open_requests
        if len(candidates) != 1:
            return mcp_types.ElicitResult(action="cancel")
        answer = asyncio.Future[mcp_types.ElicitResult]()
        next(iter(candidates)).questions.put_nowait((params, answer))
        return await answer

    async def prepare(self, request: httpx2.Request) -> None:
        if request.method == "DELETE":  # It only ends the session, and a result may be waiting behind it.
            request.extensions["timeout"] = httpx2.Timeout(_CLOSE_SECONDS).as_dict()
        if self.address.is_personal and (header := request.headers.get("Authorization")):
            self.hidden.enter_context(concealing(header.removeprefix("Bearer ")))

    async def note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self.last_status = response.status_code
            # Once the server has taken a request, no later status says that it has not.
            if (request := current_request.get()) and request.status != httpx2.codes.OK:
                request.status = response.status_code
                request.retry_after = response.headers.get("Retry-After")

    async def on_message(self, message: object) -> None:
        if isinstance(message, mcp_types.ToolListChangedNotification):
            self.on_list_changed()

    async def log(self, params: mcp_types.LoggingMessageNotificationParams) -> None:
        if not self.address.is_personal:  # Such a server's lines may tell of the person's account.
            _log(self.address.name, str(params.data))


@asynccontextmanager
async def connect(
    address: ServerAddress,
    *,
    auth: httpx2.Auth | None = None,
    on_list_changed: Callable[[], None] = lambda: None,
) -> AsyncIterator[Connection]:
    config, connection = address.config, Connection(address, on_list_changed)
    async with AsyncExitStack() as stack:
        stack.enter_context(connection.hidden)
        if config.url:
            # Each operation has a time-out of its own.
            http = httpx2.AsyncClient(
                headers=address.headers,
                auth=auth,
                timeout=None,
                event_hooks={"request": [connection.prepare], "response": [connection.note_status]},
            )
            transport = streamable_http_client(
                config.url,
                http_client=await stack.enter_async_context(http),
                max_sse_event_size=_MAX_EVENT_BYTES,
                keep_open_on_network_error=True,
            )
        else:
            program = StdioServerParameters(
                command=config.command or "", args=list(config.args), env=address.variables
            )
            transport = stdio_client(program, stack.enter_context(_logged_pipe(address.name)))
        connection.client = Client(
            transport,
            logging_callback=connection.log,
            log_level="debug",
            elicitation_callback=connection.elicit,
            message_handler=connection.on_message,
            middleware=[connection.repair_reply],
            validate_tool_results=False,
        )
        try:
            async with asyncio.timeout(address.timeout):
                await stack.enter_async_context(connection.client)
        except Exception as error:
            # The SDK words every HTTP error the same way.
            if isinstance(innermost(error), MCPError) and (status := connection.last_status) >= 400:
                advice = address.credentials if status in (401, 403) else "its url and its own log"
                raise ConnectionError(f"it answered HTTP {status}; check {advice}") from error
            raise
        try:
            yield connection
            return
        except Exception as error:  # The SDK's task groups would wrap it in a group, so it goes around them.
            failure = error
    raise failure


def innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def describe(error: BaseException) -> str:
    error = innermost(error)
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error.__cause__, httpx2.RequestError):
        error = error.__cause__
    return shorten(redact(" ".join(str(error).split()) or type(error).__name__), 300).rstrip(".")


@contextmanager
def _logged_pipe(server: str) -> Iterator[TextIO]:
    """A server's standard error may quote its secrets, so it passes through `redact`."""
    reading, writing = os.pipe()

    def forward() -> None:
        with os.fdopen(reading, errors="replace") as lines:
            for line in lines:
                _log(server, line)

    threading.Thread(target=forward, name=f"mcp-{server}-stderr", daemon=True).start()
    with os.fdopen(writing, "w") as pipe:
        yield pipe


def _log(server: str, text: str) -> None:
    if text.strip():
        logger.info("MCP server %s says: %s", server, redact(text.rstrip()))
