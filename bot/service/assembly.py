"""Put the bot together. The parts start from the database outwards, and stop in reverse."""

import asyncio
import logging
import os
import signal
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

import uvloop
from aiohttp.web import RouteDef

from bot.accounts.connections import Connections, open_connections
from bot.approvals.deadlines import meet_deadlines
from bot.approvals.standing import void_by_policy
from bot.database.migrate import migrate
from bot.database.pool import database, open_pool
from bot.delivery.dispatcher import Dispatcher
from bot.intake.socket_mode import socket_mode
from bot.queue.activity import seldom_when_idle
from bot.routines.clock import Clock
from bot.routines.scheduler import IDLE_POLL_SECONDS
from bot.runs.forgetting import clear_stale_cache, forget_idle_threads
from bot.runs.worker import working
from bot.runtime.background import in_background, repeat
from bot.runtime.settings import Settings, check_for_serving, reveal
from bot.runtime.tuning import tune_process
from bot.service.bot_tools import BotTools, Resources
from bot.service.handlers import Handlers
from bot.service.web import WebFront
from bot.slack.client import identify, open_slack
from bot.slack.directory import Directory
from graph.config.schema import Config
from graph.team import open_team

log = logging.getLogger(__name__)

# Apart from the runs' pool, so that a burst of work delays no acknowledgement, answer or heartbeat.
_INTAKE_CONNECTIONS = 4
_DELIVERY_CONNECTIONS = 4
_QUEUE_CONNECTIONS = 3
# Not every outage can be noticed, least of all over HTTP, so missed mentions are also sought every hour.
_CATCH_UP_SECONDS = 60 * 60
_SHUTDOWN_SECONDS = 24


@asynccontextmanager
async def running(settings: Settings, config: Config, clock: Clock | None = None) -> AsyncIterator[WebFront]:
    """The whole bot. Leaving the block stops intake, drains runs to a checkpoint and flushes the outbox."""
    check_for_serving(settings)
    async with AsyncExitStack() as stack:
        start = stack.enter_async_context
        client = await start(open_slack(reveal(settings.slack_bot_token), settings.slack_api_url))
        identity = await identify(client)
        directory = Directory(client, identity)
        environment = replace(settings.for_team(), look_up_email=directory.look_up_email)

        url = await start(database(settings))
        await migrate(url)
        pool = await start(open_pool(url, size=config.limits.database_connections))
        intake_pool = await start(open_pool(url, size=_INTAKE_CONNECTIONS))
        delivery_pool = await start(open_pool(url, size=_DELIVERY_CONNECTIONS))
        queue_pool = await start(open_pool(url, size=_QUEUE_CONNECTIONS))
        await void_by_policy(pool, config, identity.workspace)

        resources = Resources(config, client, identity, directory, pool, intake_pool, clock or Clock())
        tools = BotTools(resources)
        connections = await open_connections(settings, config, pool)
        team = await start(open_team(config, environment, pool, tools.all, connections))
        handlers = Handlers(resources, tools, team, connections)
        bolt = handlers.bolt_app(reveal(settings.slack_signing_secret))

        front, app_token = WebFront(intake_pool), reveal(settings.slack_app_token)
        if connections:
            front.routes = await start(_personal_accounts(connections, directory))
        await start(front.serving(settings.tower_host, settings.tower_port, None if app_token else bolt))
        wait_for_intake, lease = handlers.inbox.priority.wait_for_intake, config.limits.takeover_after
        await start(Dispatcher(client, identity, delivery_pool, lease, wait_for_intake).running())
        worker = await start(working(handlers.runner, queue_pool, wait_for_intake))
        front.checks["worker"] = worker.is_worker_alive
        if app_token:
            socket = await start(socket_mode(bolt, app_token, handlers.reader.may_have_missed_events.set))
            front.checks["socket"] = socket.is_connected
        await start(_background_tasks(resources, tools, handlers, environment.cache_dir))

        front.is_open = True
        log.info("ready: %s, port %d", "Socket Mode" if app_token else "HTTP at /slack/events", front.port)
        try:
            yield front
        finally:
            front.is_open = False


@asynccontextmanager
async def _personal_accounts(connections: Connections, directory: Directory) -> AsyncIterator[list[RouteDef]]:
    """Yields the sign-in pages, and meanwhile disconnects the accounts of people who have left."""
    # The MCP libraries are slow to import.
    from bot.accounts.departures import Departures
    from bot.accounts.routes import SignInRoutes

    async with in_background(repeat(Departures(connections, directory).disconnect, every=60 * 60)):
        yield SignInRoutes(connections, directory).table()


def _background_tasks(
    resources: Resources, tools: BotTools, handlers: Handlers, cache_dir: Path
) -> AbstractAsyncContextManager[None]:
    pool, retention, reader = resources.pool, resources.config.limits.retention, handlers.reader

    async def keep_deadlines() -> None:
        await meet_deadlines(pool)

    async def tidy_up() -> None:
        if retention:
            await forget_idle_threads(pool, retention)
        await clear_stale_cache(pool, cache_dir)

    return in_background(
        repeat(seldom_when_idle(keep_deadlines), every=1),
        repeat(seldom_when_idle(handlers.home.follow), every=1),
        repeat(tools.scheduler.keep_schedules, every=IDLE_POLL_SECONDS, or_when=resources.clock.alarm),
        tools.knowledge.follow_changes(),
        repeat(tidy_up, every=10 * 60),
        repeat(reader.catch_up, every=_CATCH_UP_SECONDS, or_when=reader.may_have_missed_events),
    )


def run_until_signalled(settings: Settings, config: Config) -> None:
    """SIGTERM or Ctrl-C begins an orderly shutdown. One that hangs is cut off, which loses nothing either."""
    uvloop.run(_serve(settings, config))


async def _serve(settings: Settings, config: Config) -> None:
    loop, service = asyncio.get_running_loop(), asyncio.current_task()
    signalled, is_up = asyncio.Event(), False

    def on_signal() -> None:
        signalled.set()
        loop.call_later(_SHUTDOWN_SECONDS, os._exit, 1)
        if service and not is_up:
            service.cancel()

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, on_signal)
    with suppress(asyncio.CancelledError):
        async with running(settings, config):
            is_up = True
            tune_process()
            await signalled.wait()
            log.info("shutting down")
