"""The HTTP side of the Web API: tokens, scopes, planned faults, rate limits and file transfers."""

import functools
import secrets
from collections.abc import Callable

from aiohttp import web

from bot.playground.slack.faults import Call, Fault, RateLimits
from bot.playground.slack.methods import Methods
from bot.playground.slack.records import Json, Refusal
from bot.playground.slack.workspace import Workspace

SIGN_IN_PAGE = "<!DOCTYPE html><html><head><title>Slack</title></head><body>Sign in to continue</body></html>"
_NO_FAULT = Fault("")


class Gateway:
    def __init__(self, workspace: Workspace) -> None:
        self.calls: list[Call] = []
        self.faults: list[Fault] = []
        self.limits: RateLimits | None = None
        self._slack = workspace
        self._signature = secrets.token_hex(8)
        self._methods = Methods(workspace)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.route("*", "/api/{method}", self._api),
            web.get("/files-pri/{file}/{name:.*}", self._download),
            web.get("/files-edge/{signature}/{file}", self._redirected_download),
            web.post("/upload/{file}", self._upload),
        ]

    async def _api(self, request: web.Request) -> web.Response:
        arguments: Json = dict(request.query)
        if request.content_type == "application/json" and request.body_exists:
            try:
                arguments |= await request.json()
            except (ValueError, TypeError):
                return web.json_response({"ok": False, "error": "invalid_json"})
        elif request.body_exists:
            arguments |= await request.post()
        token = arguments.pop("token", None) or _bearer(request)
        call = Call(request.match_info["method"], {k: v for k, v in arguments.items() if v is not None})
        return await self._serve(request, call, functools.partial(self._dispatch, call, token))

    def _dispatch(self, call: Call, token: str) -> web.Response:
        slack = self._slack
        if call.method not in self._methods.table:
            raise Refusal("unknown_method")
        if token not in (slack.bot_token, slack.app_token):
            raise Refusal("invalid_auth" if token else "not_authed")
        if (token == slack.app_token) != (call.method == "apps.connections.open"):
            raise Refusal("not_allowed_token_type")
        method, scope = self._methods.table[call.method]
        if scope:
            self._methods.require(scope)
        if self.limits and (wait := self.limits.admit(call)):
            return _failure(call, 429, wait)
        headers = {"x-oauth-scopes": ",".join(sorted(slack.scopes))}
        return web.json_response({"ok": True} | method(call.arguments), headers=headers)

    async def _download(self, request: web.Request) -> web.Response:
        call = Call("download", {"file": request.match_info["file"]})

        def send() -> web.Response:
            if _bearer(request) != self._slack.bot_token or "files:read" not in self._slack.scopes:
                call.outcome = "sign_in"
                return web.Response(text=SIGN_IN_PAGE, content_type="text/html")
            if host := self._slack.download_host:
                call.outcome = "redirected"
                address = f"{host.rstrip('/')}/files-edge/{self._signature}/{call.arguments['file']}"
                return web.Response(status=302, headers={"Location": address})
            return self._file(call)

        return await self._serve(request, call, send)

    async def _redirected_download(self, request: web.Request) -> web.Response:
        """The address is signed, so it needs no token. The call records whether one came."""
        if request.match_info["signature"] != self._signature:
            raise web.HTTPForbidden
        arguments = {"file": request.match_info["file"], "had_token": bool(_bearer(request))}
        call = Call("redirected_download", arguments)
        return await self._serve(request, call, functools.partial(self._file, call))

    def _file(self, call: Call) -> web.Response:
        file = self._slack.files.get(call.arguments["file"])
        if file is None or file.deleted:
            return _failure(call, 404)
        return web.Response(body=file.data, content_type=file.mimetype)

    async def _upload(self, request: web.Request) -> web.Response:
        call, data = Call("upload", {"file": request.match_info["file"]}), await request.read()

        def take() -> web.Response:
            file, length = self._methods.uploads.get(call.arguments["file"], (None, 0))
            if file is None or len(data) != length:
                return _failure(call, 400)
            file.data = data
            return web.Response(text=f"OK - {length}")

        return await self._serve(request, call, take)

    async def _serve(self, request: web.Request, call: Call, act: Callable[[], web.Response]) -> web.Response:
        self.calls.append(call)
        fault = next((fault for fault in self.faults if fault.strikes(call)), _NO_FAULT)
        if fault is not _NO_FAULT:
            fault.hits += 1
            if fault.hits == fault.times:
                self.faults.remove(fault)
        if fault.hold:
            await fault.hold.wait()
        if fault.status:
            return _failure(call, fault.status, fault.retry_after)
        try:
            if fault.error:
                raise Refusal(fault.error)
            response = act()
        except Refusal as refusal:
            call.outcome, call.detail = refusal.body["error"], str(refusal)
            return web.json_response(refusal.body)
        if call.outcome == "pending":
            call.outcome = "ok"
        if fault.hold_reply:
            await fault.hold_reply.wait()
        if fault.drop_after_accepting and request.transport:
            call.outcome = "dropped"
            request.transport.abort()
        return response


def _failure(call: Call, status: int, retry_after: int = 1) -> web.Response:
    if status == 429:
        call.outcome = "ratelimited"
        body = {"ok": False, "error": "ratelimited"}
        return web.json_response(body, status=429, headers={"Retry-After": str(retry_after)})
    call.outcome = f"http_{status}"
    return web.Response(
        status=status, text=f"<html><body>Error {status}</body></html>", content_type="text/html"
    )


def _bearer(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer").strip()
