"""The HTTP side of the scripted model."""

import asyncio
import inspect
import json
from dataclasses import replace
from functools import partial

from aiohttp import web

from tests.support.model.apis import APIS, Written
from tests.support.model.calls import Call
from tests.support.model.profiles import Profile
from tests.support.model.replies import Reply, say, status
from tests.support.model.rules import problems


class ScriptedModel:
    key = "sk-scripted-model-key"

    def __init__(self, script=lambda call: "Hello.", *, record=True, report_usage=True, profile=None):
        self.script = script
        self.record = record
        self.report_usage = report_usage
        self.profile = profile or Profile()
        self.models = [{"id": "gpt-4o-mini", "object": "model", "owned_by": "script"}]
        self.calls = []
        """Every accepted request, if `record` is on."""
        self.refusals = []
        """Why each invalid request was refused. A correct client leaves this empty."""
        self.objections = []
        """Why the profile refused each request that was valid, but not for that provider."""
        self.call_count = 0
        self.bytes_received = 0
        self.url = ""
        self._script_errors = []
        self._written = {}

    async def __aenter__(self):
        app = web.Application(client_max_size=256 * 1024 * 1024)
        for name, api in APIS.items():
            app.router.add_post(api.path, partial(self._complete, name))
        app.router.add_get("/v1/models", self._models)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *exc_info):
        await self._runner.cleanup()
        if self._script_errors:
            raise self._script_errors[0]

    def calls_by(self, agent):
        return [call for call in self.calls if call.agent == agent]

    async def _models(self, request):
        if (refusal := self._check_key(request)) is not None:
            return refusal
        return web.json_response({"object": "list", "data": self.models})

    def _check_key(self, request):
        given = request.headers.get("x-api-key") or request.headers.get("Authorization", "").removeprefix(
            "Bearer "
        )
        if given == self.key:
            return None
        return self._error(status(401, f"Incorrect API key provided: {given}.", error_code="invalid_api_key"))

    async def _complete(self, api, request):
        if api not in self.profile.apis:
            raise web.HTTPNotFound
        if (refusal := self._check_key(request)) is not None:
            return refusal
        raw = await request.read()
        call = Call(json.loads(raw), len(raw), api, request.headers)
        if problem := next(problems(call), None):
            self.refusals.append(problem)
            return self._error(status(400, problem))
        if objection := next(self.profile.objections(call, self._written), None):
            self.objections.append(objection)
            return self._error(status(self.profile.refusal_status, objection))
        self.call_count += 1
        self.bytes_received += call.size
        if self.record:
            self.calls.append(call)
        number = self.call_count
        reply = await self._run_script(call)
        if reply.raw is not None:
            return web.Response(text=reply.raw, status=reply.status, headers=reply.headers)
        if reply.error:
            return self._error(reply)
        if reply.fault == "hang":
            await asyncio.Event().wait()
        written = self._write(call, reply, number)
        if call.body.get("stream") and reply.fault != "trickle":
            return await _stream(request, APIS[api], written)
        return await self._send_whole(request, APIS[api], written)

    async def _run_script(self, call):
        try:
            reply = self.script(call)
            reply = await reply if inspect.isawaitable(reply) else reply
            reply = say(reply) if isinstance(reply, str) else reply
            assert isinstance(reply, Reply), f"the script returned {reply!r} to {call.agent}"
        except Exception as error:
            self._script_errors.append(error)
            return status(400, f"The script raised {error!r}")
        return reply

    def _write(self, call, reply, number):
        usage = reply.usage or (call.size // 4, len(json.dumps([reply.content, reply.tool_calls])) // 4 + 5)
        ids = [self.profile.call_id.format(reply=number, index=n) for n in range(len(reply.tool_calls))]
        written = Written(call, reply, number, ids, (*usage, 0)[:3] if self.report_usage else None)
        written = replace(written, **self.profile.additions(written))
        if self.record:
            self._written |= dict.fromkeys(ids, written)
        return written

    async def _send_whole(self, request, api, written):
        fault = written.reply.fault
        for piece in written.reply.pieces:
            await _pause(piece)
        if fault == "error":
            return self._error(status(500))
        body = json.dumps(api.whole(written)).encode()
        if not fault:
            return web.Response(body=body, content_type="application/json")
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        response.content_length = None if fault == "trickle" else len(body)
        await response.prepare(request)
        while fault == "trickle":
            await response.write(b"\n")
            await asyncio.sleep(0.02)
        await response.write(body[: len(body) // 2])
        request.transport.close()
        return response

    def _error(self, reply):
        body = self.profile.error_body(reply.error)
        return web.json_response(body, status=reply.status, headers=reply.headers)


async def _stream(request, api, written):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    *events, last = api.events(written)
    fault = written.reply.fault
    if fault:
        events = [event for event in events if not api.is_ending(event)] + [api.error] * (fault == "error")
    for event in events if fault else [*events, last]:
        if isinstance(event, dict):
            name = f"event: {event['type']}\n" if "type" in event else ""
            await response.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        elif isinstance(event, bytes):
            await response.write(event)
        else:
            await _pause(event)
    if fault == "cut":
        request.transport.close()
    return response


async def _pause(piece):
    if isinstance(piece, asyncio.Event):
        await piece.wait()
    elif not isinstance(piece, str):
        await asyncio.sleep(piece)
