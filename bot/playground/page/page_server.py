"""Serves the page on loopback."""

import asyncio
import json
import secrets
from contextlib import suppress
from importlib import resources
from typing import Self
from urllib.parse import quote
from zoneinfo import ZoneInfo

from aiohttp import web
from aiohttp.typedefs import Handler

from bot.playground.mailbox import Mailbox
from bot.playground.page.acts import Acts
from bot.playground.page.scene import INLINE_IMAGES, Scene
from bot.playground.slack import Json, SlackStandIn, Unacknowledged

UPLOAD_MEGABYTES = 200
_POLL_SECONDS = 20
_STATIC = resources.files(__package__) / "static"
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Page:
    """`about` tells the page which model answers: `{"model": name}`, or `{"tour": ...}`."""

    def __init__(self, slack: SlackStandIn, mailbox: Mailbox, about: Json, *, port: int = 0) -> None:
        self.url = ""
        self._slack, self._mailbox, self._about, self._port = slack, mailbox, about, port
        self._token = secrets.token_urlsafe(24)
        self._assets = {file.name: file.read_text(encoding="utf-8") for file in _STATIC.iterdir()}
        self._version = 0
        self._changed = asyncio.Event()
        slack.on_change = mailbox.on_change = self.refresh

    async def __aenter__(self) -> Self:
        app = web.Application(middlewares=[self._guard], client_max_size=UPLOAD_MEGABYTES * 2**20)
        app.on_response_prepare.append(_add_headers)
        app.add_routes(
            [
                web.get("/", self._asset, name="index"),
                web.get("/static/{name}", self._asset, name="static"),
                web.get("/api/scene", self._watch),
                web.post("/api/say", self._say),
                web.post("/api/{act}", self._act),
                web.get("/files/{file}", self._file),
                web.get(r"/mail/{mail:\d+}/{attachment:\d+}", self._attachment),
            ]
        )
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, "127.0.0.1", self._port).start()
        except OSError:
            await self._runner.cleanup()
            raise
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/"
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._runner.cleanup()

    def refresh(self) -> None:
        self._version += 1
        self._changed.set()
        self._changed = asyncio.Event()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Another site cannot read the token out of the page, nor reach it by pointing its own name here."""
        if request.host.partition(":")[0] not in ("127.0.0.1", "localhost"):
            raise web.HTTPForbidden(text=f"Open the playground at {self.url}")
        if request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}":
            raise web.HTTPForbidden(text="Other sites may not use the playground.")
        if request.match_info.route.name not in ("index", "static"):
            token = request.headers.get("X-Playground-Token") or request.query.get("token", "")
            if not secrets.compare_digest(token.encode(errors="replace"), self._token.encode()):
                raise web.HTTPForbidden(text="The playground has been restarted. Reload this page.")
        try:
            return await handler(request)
        except web.HTTPRequestEntityTooLarge:
            raise web.HTTPBadRequest(text=f"A message takes up to {UPLOAD_MEGABYTES} MB of files.") from None
        except LookupError:
            raise web.HTTPNotFound(text="That is no longer there.") from None
        except (ValueError, Unacknowledged) as error:
            raise web.HTTPBadRequest(text=str(error)) from None

    async def _asset(self, request: web.Request) -> web.Response:
        name = request.match_info.get("name", "index.html")
        text = (
            self._assets[name].replace("{token}", self._token) if name == "index.html" else self._assets[name]
        )
        return web.Response(text=text, content_type=_TYPES[name.rpartition(".")[2]])

    async def _watch(self, request: web.Request) -> web.Response:
        """Answers as soon as there is something newer than the version that the page has."""
        if request.query.get("version") == str(self._version):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _POLL_SECONDS)
        people = [user for user in self._slack.users.values() if not user.bot_id]
        viewer = next((user for user in people if user.id == request.query.get("user")), people[0])
        with suppress(LookupError, ValueError, OSError):
            viewer.tz = ZoneInfo(request.query["zone"]).key
        scene = Scene(self._slack, self._mailbox, self._token, viewer).whole()
        return web.json_response(scene | self._about | {"version": self._version})

    async def _say(self, request: web.Request) -> web.Response:
        form = await request.post()
        given = {name: value for name, value in form.items() if isinstance(value, str)}
        uploads = [field for field in form.getall("file", []) if isinstance(field, web.FileField)]
        files = [(upload.filename, await asyncio.to_thread(upload.file.read)) for upload in uploads]
        return web.json_response(await Acts(self._slack, self._slack.users[given["user"]]).say(given, files))

    async def _act(self, request: web.Request) -> web.Response:
        given = json.loads(await request.read())
        await Acts(self._slack, self._slack.users[given["user"]]).do(request.match_info["act"], given)
        return web.json_response({})

    async def _file(self, request: web.Request) -> web.Response:
        file = self._slack.files[request.match_info["file"]]
        return _download(file.name, file.data, file.mimetype)

    async def _attachment(self, request: web.Request) -> web.Response:
        mail = self._mailbox.mails[int(request.match_info["mail"])]
        return _download(*mail.attachments[int(request.match_info["attachment"])])


def _download(name: str, data: bytes, mimetype: str = "") -> web.Response:
    """Never a type that a browser would run."""
    return web.Response(
        body=data,
        content_type=mimetype if mimetype in INLINE_IMAGES else "application/octet-stream",
        headers={
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='', errors='replace')}"
        },
    )


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
