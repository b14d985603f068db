"""Open one connection to an MCP server."""

import logging
import os
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from typing import Any, TextIO

from fastmcp import Client
from fastmcp.client.logging import LogMessage
from fastmcp.client.transports import ClientTransport, StdioTransport, StreamableHttpTransport

from graph.secrets import redact
from graph.tools.mcp.endpoint import Endpoint
from graph.tools.sizes import MB

logger = logging.getLogger(__name__)

# Well above what we keep of a result, so that a large one is cut and not lost.
_MAX_EVENT_BYTES = 32 * MB


@asynccontextmanager
async def connect(endpoint: Endpoint) -> AsyncIterator[Client[Any]]:
    async def log(message: LogMessage) -> None:
        _log(endpoint.name, str(message.data))

    config = endpoint.config
    transport: ClientTransport
    with ExitStack() as stack:
        if config.url:
            transport = StreamableHttpTransport(
                config.url, headers=endpoint.headers, max_sse_event_size=_MAX_EVENT_BYTES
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
