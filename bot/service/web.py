"""The bot's HTTP port: health, metrics, sign-ins and, outside Socket Mode, Slack's events."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import psycopg
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp

from bot.service.backlog import measure_backlog
from graph.errors import SetupError
from graph.thread.postgres import Pool

_CHECK_SECONDS = 2
_LARGEST_REQUEST = 8 * 1024 * 1024


@dataclass
class WebFront:
    pool: Pool
    routes: Sequence[web.RouteDef] = ()
    """The sign-in pages, if people have accounts of their own."""
    checks: dict[str, Callable[[], Awaitable[bool]]] = field(default_factory=dict)
    is_open: bool = False
    """False while starting and while shutting down."""
    port: int = 0

    @asynccontextmanager
    async def serving(self, host: str, port: int, events_for: AsyncApp | None) -> AsyncIterator[None]:
        app = web.Application(client_max_size=_LARGEST_REQUEST)
        app.router.add_get("/healthz", self._alive)
        app.router.add_get("/readyz", self._ready)
        app.router.add_get("/metrics", self._metrics)
        app.add_routes(self.routes)
        if events_for:
            app.router.add_post("/slack/events", partial(self._event, events_for))
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, host, port).start()
            except OSError as error:
                raise SetupError(
                    f"Cannot listen on {host}:{port} ({error.strerror}). Set TOWER_PORT to a free port."
                ) from None
            self.port = runner.addresses[0][1]
            yield
        finally:
            await runner.cleanup()

    async def _alive(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _ready(self, _: web.Request) -> web.Response:
        results = {"intake": self.is_open, "database": await self._database_answers()}
        results |= {name: await check() for name, check in self.checks.items()}
        return web.json_response(results, status=200 if all(results.values()) else 503)

    async def _database_answers(self) -> bool:
        with suppress(TimeoutError, psycopg.OperationalError):
            async with asyncio.timeout(_CHECK_SECONDS), self.pool.connection() as conn:
                await conn.execute("SELECT")
            return True
        return False

    async def _metrics(self, _: web.Request) -> web.Response:
        with suppress(TimeoutError, psycopg.OperationalError):  # the counters are worth most in an outage
            async with asyncio.timeout(_CHECK_SECONDS):
                await measure_backlog(self.pool)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _event(self, bolt: AsyncApp, request: web.Request) -> web.Response:
        if not self.is_open:
            return web.Response(status=503)  # Slack will try again, perhaps at another replica
        try:
            bolt_request = await to_bolt_request(request)
        # Bolt parses the body before it checks the signature.
        except (ValueError, TypeError, AttributeError, KeyError):
            return web.Response(status=400, text="This is not a request from Slack.\n")
        return await to_aiohttp_response(await bolt.async_dispatch(bolt_request))
