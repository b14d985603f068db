"""Put the bot together. The parts start from the database outwards, and stop in reverse."""

import asyncio
import logging
import os
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

import uvloop

from bot.accounts.connections import open_connections
from bot.approvals.deadlines import meet_deadlines
from bot.approvals.decisions import Decisions
from bot.approvals.ledger import Ledger
from bot.approvals.standing import void_by_policy
from bot.database.migrate import migrate
from bot.database.pool import database, open_pool
from bot.delivery.dispatcher import Dispatcher
from bot.intake.bolt_app import build_app
from bot.intake.catch_up import ThreadReader
from bot.intake.inbox import Inbox
from bot.intake.socket_mode import socket_mode
from bot.interactions.account_buttons import AccountsOnHome
from bot.interactions.agent_view import AgentView
from bot.interactions.clicks import Clicks
from bot.interactions.home_tab import Home
from bot.interactions.routine_buttons import RoutineButtons, routines_in_home
from bot.interactions.shortcut import AskShortcut
from bot.queue.activity import seldom_when_idle
from bot.receipts.week import week_for_admins
from bot.routines.clock import Clock
from bot.routines.management import Routines
from bot.routines.routine_tools import RoutineTools
from bot.routines.scheduler import IDLE_POLL_SECONDS, Scheduler
from bot.routines.watches import Watches
from bot.runs.admission import Admission
from bot.runs.briefing import Briefing
from bot.runs.controls import Controls
from bot.runs.fairness import Fairness
from bot.runs.forgetting import clear_stale_cache, forget_idle_threads
from bot.runs.runner import Runner
from bot.runs.worker import working
from bot.runtime.background import in_background, repeat
from bot.runtime.settings import Settings, check_for_serving, reveal
from bot.runtime.tuning import tune_process
from bot.service.web import WebFront
from bot.slack.client import identify, open_slack
from bot.slack.directory import Directory
from bot.workspace.channels.action_tokens import ActionTokens
from bot.workspace.channels.fetched_files import drop_unreadable_files
from bot.workspace.channels.slack_tools import channel_tools
from bot.workspace.knowledge.index import KnowledgeIndex
from bot.workspace.knowledge.search_tool import knowledge_tools
from bot.workspace.people import People
from bot.workspace.rights import ReadingRights
from graph.config.schema import Config
from graph.team import open_team
from graph.tools.web import web_tools

log = logging.getLogger(__name__)

# Apart from the runs' pool, so that a burst of work delays no acknowledgement, answer or heartbeat.
_INTAKE_CONNECTIONS = 4
_DELIVERY_CONNECTIONS = 4
_QUEUE_CONNECTIONS = 3
# Not every outage can be noticed, least of all over HTTP, so missed mentions are also sought by the clock.
_CATCH_UP_SECONDS = 60 * 60
_SHUTDOWN_SECONDS = 24


@asynccontextmanager
async def running(settings: Settings, config: Config, clock: Clock | None = None) -> AsyncIterator[WebFront]:
    """The whole bot. Leaving the block stops intake, drains runs to a checkpoint and flushes the outbox."""
    check_for_serving(settings)
    limits, clock = config.limits, clock or Clock()
    async with AsyncExitStack() as stack:
        start = stack.enter_async_context
        client = await start(open_slack(reveal(settings.slack_bot_token), settings.slack_api_url))
        identity = await identify(client)
        directory = Directory(client, identity)
        environment = replace(settings.for_team(), look_up_email=directory.look_up_email)

        url = await start(database(settings))
        await migrate(url)
        pool = await start(open_pool(url, size=limits.database_connections))
        intake_pool = await start(open_pool(url, size=_INTAKE_CONNECTIONS))
        delivery_pool = await start(open_pool(url, size=_DELIVERY_CONNECTIONS))
        queue_pool = await start(open_pool(url, size=_QUEUE_CONNECTIONS))
        await void_by_policy(pool, config, identity.workspace)
        scheduler = Scheduler(pool, config, directory, identity.workspace, clock)
        routines = Routines(intake_pool, config, directory, scheduler)
        knowledge = KnowledgeIndex(pool, {name: source.path for name, source in config.knowledge.items()})
        tools = [*RoutineTools(routines).all(), *knowledge_tools(config, knowledge), *web_tools(config)]
        action_tokens, people = ActionTokens(), People(directory)
        rights = ReadingRights(client, directory, people, config.access)
        tools += channel_tools(client, identity, people, rights, action_tokens)
        connections = await open_connections(settings, config, pool)
        team = await start(open_team(config, environment, pool, tools, connections))

        decisions = Decisions(intake_pool, config, directory, team)
        controls = Controls(intake_pool, config, directory, decisions)
        inbox = Inbox(intake_pool, config, identity, directory, controls, Watches(intake_pool, config, clock))
        reader = ThreadReader(client, inbox)
        briefing = Briefing(client, identity, directory, reader)
        admission = Admission(config, directory, briefing, team, partial(drop_unreadable_files, rights))
        runner = Runner(
            pool, config, team, directory, admission, Ledger(pool), Fairness(limits.concurrent_runs)
        )
        accounts = AccountsOnHome(connections)
        sections = [partial(week_for_admins, pool, directory), partial(routines_in_home, routines)]
        home = Home(pool, config, client, identity, directory, [accounts.section, *sections])
        bolt = build_app(
            client,
            reveal(settings.slack_signing_secret),
            inbox,
            [
                action_tokens.listen,
                Clicks(client, decisions, controls).listen,
                AgentView(
                    client, identity, config, team, controls
                ).listen,  # before Home, which takes any tab
                AskShortcut(client, identity, controls).listen,
                home.listen,
                partial(accounts.listen, redraw=home.redraw),
                RoutineButtons(client, routines, home.redraw).listen,
            ],
            on_failure=reader.suspects_a_gap.set,
        )

        async def keep_deadlines() -> None:
            await meet_deadlines(pool)

        async def tidy_up() -> None:
            if limits.retention:
                await forget_idle_threads(pool, limits.retention)
            await clear_stale_cache(pool, environment.cache_dir)

        app_token = reveal(settings.slack_app_token)
        wait_for_intake = inbox.priority.wait_for_intake
        front = WebFront(intake_pool)
        if connections:
            # The MCP libraries are slow to import.
            from bot.accounts.departures import Departures
            from bot.accounts.routes import SignInRoutes

            front.routes = SignInRoutes(connections, directory).table()
            await start(in_background(repeat(Departures(connections, directory).disconnect, every=60 * 60)))
        await start(front.serving(settings.tower_host, settings.tower_port, None if app_token else bolt))
        await start(
            Dispatcher(client, identity, delivery_pool, limits.takeover_after, wait_for_intake).running()
        )
        front.checks["worker"] = (await start(working(runner, queue_pool, wait_for_intake))).is_worker_alive
        if app_token:
            socket = await start(socket_mode(bolt, app_token, on_connect=reader.suspects_a_gap.set))
            front.checks["socket"] = socket.is_connected
        await start(
            in_background(
                repeat(seldom_when_idle(keep_deadlines), every=1),
                repeat(seldom_when_idle(home.follow), every=1),
                repeat(scheduler.keep_schedules, every=IDLE_POLL_SECONDS, or_when=clock.alarm),
                knowledge.follow_changes(),
                repeat(tidy_up, every=10 * 60),
                repeat(reader.catch_up, every=_CATCH_UP_SECONDS, or_when=reader.suspects_a_gap),
            )
        )
        front.is_open = True
        log.info("ready: %s, port %d", "Socket Mode" if app_token else "HTTP at /slack/events", front.port)
        try:
            yield front
        finally:
            front.is_open = False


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
