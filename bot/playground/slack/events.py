"""Carries payloads to the app, by Socket Mode or signed HTTP, and retries events as Slack does."""

import asyncio
import hmac
import itertools
import json
import secrets
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from bot.playground.slack.content import Json

NO_ANSWER = 0
MAX_SOCKETS = 10


@dataclass(frozen=True)
class Ack:
    status: int
    """The HTTP status, 200 for a socket's acknowledgement, or 0 when nothing answered."""
    body: Json = field(default_factory=dict)
    reason: str = "http_error"
    final: bool = False

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


@dataclass(frozen=True)
class Attempt:
    kind: str
    """The event's type, or the interaction's."""
    ts: str | None
    retry: int
    status: int
    seconds: float


@dataclass(eq=False)
class _Socket:
    wire: web.WebSocketResponse
    silent: bool = False
    retiring: bool = False


class Events:
    def __init__(self, signing_secret: str) -> None:
        self.request_urls: Sequence[str] = ()
        """Used in turn. With none, payloads go by Socket Mode."""
        self.ack_timeout = 3.0
        self.retry_delays: Sequence[float] = (0, 60, 300)
        self.losing = False
        self.attempts: list[Attempt] = []
        self.unacknowledged = 0
        """Events that are on their way or waiting for a retry."""
        self.given_up: list[Json] = []
        self._signing_secret = signing_secret
        self._sockets: list[_Socket] = []
        self._tickets: set[str] = set()
        self._waiting: dict[str, asyncio.Future[Json]] = {}
        self._turns = itertools.count()
        self._tasks: set[asyncio.Task[None]] = set()
        self._http: aiohttp.ClientSession | None = None

    @property
    def live_sockets(self) -> int:
        return sum(not (socket.silent or socket.retiring) for socket in self._sockets)

    def silence_sockets(self) -> None:
        """The open sockets stay open, but carry nothing more in either direction, not even pongs."""
        for socket in self._sockets:
            socket.silent = True

    async def refresh_sockets(self, reason: str = "refresh_requested", *, grace: float = 10) -> None:
        """Ask the app to reconnect, and close its present sockets after `grace` seconds."""
        for socket in list(self._sockets):
            socket.retiring = True
            with suppress(ConnectionError):
                await socket.wire.send_json({"type": "disconnect", "reason": reason})
            self._spawn(self._close_after(socket, grace))

    async def drop_sockets(self) -> None:
        await asyncio.gather(*(socket.wire.close() for socket in self._sockets))

    def publish(self, payload: Json, *, first_attempt: int = 0) -> asyncio.Future[Ack]:
        """Deliver an event, with retries in the background. The future holds the first attempt's result."""
        first: asyncio.Future[Ack] = asyncio.get_running_loop().create_future()
        self.unacknowledged += 1
        self._spawn(self._insist(payload, first_attempt, first))
        return first

    async def send(self, payload: Json, *, retry: int = 0, reason: str = "") -> Ack:
        """Make one attempt."""
        started = time.monotonic()
        try:
            async with asyncio.timeout(self.ack_timeout):
                carry = self._by_http if self.request_urls else self._by_socket
                ack = await carry(payload, retry, reason)
        except TimeoutError:
            ack = Ack(NO_ANSWER, reason="http_timeout")
        except (aiohttp.ClientError, ConnectionError):
            ack = Ack(NO_ANSWER, reason="connection_failed")
        event = payload.get("event", payload)
        seconds = time.monotonic() - started
        self.attempts.append(
            Attempt(event.get("type", "command"), event.get("ts"), retry, ack.status, seconds)
        )
        return ack

    def issue_ticket(self) -> str:
        self._tickets.add(ticket := secrets.token_hex(12))
        return ticket

    async def serve_socket(self, request: web.Request) -> web.WebSocketResponse:
        ticket = request.query.get("ticket", "")
        if ticket not in self._tickets or len(self._sockets) >= MAX_SOCKETS:
            raise web.HTTPForbidden(text="The ticket is unknown or used, or there are too many sockets.")
        self._tickets.remove(ticket)
        socket = _Socket(web.WebSocketResponse(autoping=False, timeout=1, compress=False))
        await socket.wire.prepare(request)
        self._sockets.append(socket)
        try:
            with suppress(ConnectionError):
                await socket.wire.send_json({"type": "hello", "num_connections": len(self._sockets)})
                async for frame in socket.wire:
                    if not socket.silent:
                        await self._receive(socket, frame)
        finally:
            self._sockets.remove(socket)
        return socket.wire

    async def close(self) -> None:
        self.losing = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.drop_sockets()
        if self._http:
            await self._http.close()

    async def _receive(self, socket: _Socket, frame: aiohttp.WSMessage) -> None:
        if frame.type is aiohttp.WSMsgType.PING:
            await socket.wire.pong(frame.data)
        elif frame.type is aiohttp.WSMsgType.TEXT:
            ack = json.loads(frame.data)
            waiter = self._waiting.get(ack.get("envelope_id"))
            if waiter and not waiter.done():
                waiter.set_result(ack.get("payload") or {})

    async def _insist(self, payload: Json, first_attempt: int, first: asyncio.Future[Ack]) -> None:
        ack, lost = Ack(NO_ANSWER, reason="http_timeout"), self.losing
        try:
            for retry, delay in enumerate(
                [] if lost else [0, *self.retry_delays][first_attempt:], first_attempt
            ):
                if delay:
                    await asyncio.sleep(delay)
                ack = await self.send(payload, retry=retry, reason=ack.reason if retry else "")
                if not first.done():
                    first.set_result(ack)
                if ack.ok or ack.final:
                    break
            if not ack.ok:
                self.given_up.append(payload)
        finally:
            self.unacknowledged -= 1
            if not first.done():
                first.set_result(ack)

    async def _by_socket(self, payload: Json, retry: int, reason: str) -> Ack:
        # Slack cannot tell that a socket has gone silent, so such a socket still takes its share.
        sockets = [socket for socket in self._sockets if not socket.retiring]
        if not sockets:
            raise ConnectionError
        socket = sockets[next(self._turns) % len(sockets)]
        envelope_id = secrets.token_hex(12)
        envelope: Json = {"envelope_id": envelope_id, "payload": payload}
        if "event" in payload:
            envelope |= {"type": "events_api", "accepts_response_payload": False}
            envelope |= {"retry_attempt": retry, "retry_reason": reason and "timeout"}
        else:
            envelope["type"] = "slash_commands" if "command" in payload else "interactive"
            envelope["accepts_response_payload"] = payload.get("type") != "block_actions"
        self._waiting[envelope_id] = asyncio.get_running_loop().create_future()
        try:
            if not socket.silent:
                await socket.wire.send_json(envelope)
            return Ack(200, await self._waiting[envelope_id])
        finally:
            del self._waiting[envelope_id]

    async def _by_http(self, payload: Json, retry: int, reason: str) -> Ack:
        if "event" in payload or payload.get("type") == "url_verification":
            body, content_type = json.dumps(payload), "application/json"
        else:
            form = payload if "command" in payload else {"payload": json.dumps(payload)}
            body, content_type = urlencode(form), "application/x-www-form-urlencoded"
        now = str(int(time.time()))
        signature = hmac.new(self._signing_secret.encode(), f"v0:{now}:{body}".encode(), "sha256").hexdigest()
        headers = {
            "Content-Type": content_type,
            "X-Slack-Request-Timestamp": now,
            "X-Slack-Signature": f"v0={signature}",
        }
        if retry:
            headers |= {"X-Slack-Retry-Num": str(retry), "X-Slack-Retry-Reason": reason}
        self._http = self._http or aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        url = self.request_urls[next(self._turns) % len(self.request_urls)]
        async with self._http.post(url, data=body, headers=headers) as response:
            text = await response.text()
            answer = json.loads(text) if text and response.content_type == "application/json" else {}
            return Ack(response.status, answer, final=response.headers.get("X-Slack-No-Retry") == "1")

    async def _close_after(self, socket: _Socket, seconds: float) -> None:
        await asyncio.sleep(seconds)
        await socket.wire.close()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
