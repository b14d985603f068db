"""Speaks just enough Chat Completions for the bot's own client."""

import asyncio
import json
import secrets
from contextlib import suppress
from typing import Any, Self

from aiohttp import web

from bot.playground.tour.script import Asked, Slowly, Use, reply_to

_PACE_SECONDS = 0.25  # So that the steps can be watched as they happen.
_SLOW_SECONDS = 3


class TourModel:
    def __init__(self) -> None:
        self.url = ""

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/v1/chat/completions", _complete)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._runner.cleanup()


async def _complete(request: web.Request) -> web.StreamResponse:
    body = await request.json()
    asked = Asked.read(
        tools={tool["function"]["name"] for tool in body.get("tools", ())},
        said=[_text(message) for message in body["messages"] if message["role"] == "user"],
        results=[_text(message) for message in body["messages"] if message["role"] == "tool"],
    )
    reply = reply_to(asked)
    if isinstance(reply, Slowly) and body.get("stream"):
        return await _stream(request, reply)
    message: dict[str, Any] = {"role": "assistant", "content": reply}
    if isinstance(reply, Use):
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"id": f"call_{secrets.token_hex(8)}", "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [call]}
    choice = {"index": 0, "message": message, "finish_reason": "stop" if message["content"] else "tool_calls"}
    await asyncio.sleep(_PACE_SECONDS)
    return web.json_response(
        {"id": "tour", "object": "chat.completion", "created": 0, "model": body["model"], "choices": [choice]}
    )


async def _stream(request: web.Request, text: str) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    with suppress(ConnectionError):  # The run was stopped.
        for at, character in enumerate(text, 1):
            choice = {"delta": {"content": character}, "finish_reason": "stop" if at == len(text) else None}
            await response.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
            await asyncio.sleep(_SLOW_SECONDS / len(text))
    return response


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
