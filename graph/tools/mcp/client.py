"""Open one connection to an MCP server."""

import logging
import os
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from typing import Any, TextIO

import httpx2
from fastmcp import Client
from fastmcp.client.logging import LogMessage
from fastmcp.client.transports import ClientTransport, StdioTransport, StreamableHttpTransport

from graph.text.secrets import redact
from graph.tools.files.sizes import MB
from graph.tools.mcp.endpoint import Endpoint

logger = logging.getLogger(__name__)

# Well above what we keep of a result, so that a large one is cut and not lost.
_MAX_EVENT_BYTES = 32 * MB


@asynccontextmanager
async def connect(endpoint: Endpoint) -> AsyncIterator[Client[Any]]:
    async def log(message: LogMessage) -> None:
        _log(endpoint.name, str(message.data))

    statuses: deque[int] = deque(maxlen=1)

    async def note_status(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            statuses.append(response.status_code)

    def http_client(*arguments: Any, **options: Any) -> httpx2.AsyncClient:
        # The session enforces the configured time-out.
        return httpx2.AsyncClient(
            headers=endpoint.headers, timeout=None, event_hooks={"response": [note_status]}
        )

    config = endpoint.config
    transport: ClientTransport
    with ExitStack() as stack:
        if config.url:
            transport = StreamableHttpTransport(
                config.url, httpx_client_factory=http_client, max_sse_event_size=_MAX_EVENT_BYTES
            )
        else:
            transport = StdioTransport(
                config.command or "",
                list(config.args),
                env=endpoint.variables,
                keep_alive=False,
                log_file=stack.enter_context(_logged_pipe(endpoint.name)),
            )
        try:
            async with Client(
                transport, timeout=config.timeout, init_timeout=config.timeout, log_handler=log
            ) as client:
                yield client
        except Exception as error:
            # The SDK words every HTTP error the same way.
            if statuses and statuses[0] >= 400:
                advice = (
                    "token_env and headers_env" if statuses[0] in (401, 403) else "its url and its own log"
                )
                raise ConnectionError(f"it answered HTTP {statuses[0]}; check {advice}") from error
            raise
        finally:
            await transport.close()  # type: ignore[no-untyped-call]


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
