"""The Socket Mode connection."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from bot.runtime.background import in_background, repeat
from bot.slack.client import SlackError, with_retry
from graph.errors import SetupError

_PING_SECONDS = 5
_CONNECT_SECONDS = 30


@asynccontextmanager
async def socket_mode(
    app: AsyncApp, app_token: str, on_connect: Callable[[], None]
) -> AsyncIterator[SocketModeClient]:
    socket = AsyncSocketModeHandler(app, app_token, ping_interval=_PING_SECONDS).client

    async def on_frame(_: object, frame: dict[str, Any], __: str | None) -> None:
        if frame.get("type") == "hello":
            on_connect()

    async def forget_used_address() -> None:
        # An address works once, but the SDK would go on trying the one that failed.
        if not await socket.is_connected():
            socket.wss_uri = None

    socket.message_listeners.append(on_frame)
    try:
        await _connect(socket)
        async with in_background(repeat(forget_used_address, every=1)):
            yield socket
    finally:
        with suppress(TimeoutError):
            async with asyncio.timeout(1):  # a silent socket never answers the goodbye
                await socket.disconnect()  # type: ignore[no-untyped-call]
        await socket.close()  # type: ignore[no-untyped-call]


async def _connect(socket: SocketModeClient) -> None:
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            socket.wss_uri = await with_retry(socket.issue_new_wss_url)
            await socket.connect()  # type: ignore[no-untyped-call]
    except SlackError as error:
        raise SetupError(
            f"Slack refused SLACK_APP_TOKEN ({error}). "
            "Make one with the connections:write scope on the app's Basic Information page."
        ) from None
    except TimeoutError:
        raise SetupError(
            "Slack's Socket Mode does not answer. Allow WebSockets, or unset SLACK_APP_TOKEN to use HTTP."
        ) from None
