"""Runs the unmodified bot with the playground's Slack, mailbox and, if need be, scripted model around it."""

import asyncio
import errno
import fcntl
import os
import shutil
import signal
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

import psycopg
import typer
from pydantic import SecretStr

from bot.database.embedded import embedded_postgres
from bot.playground.mailbox import Mailbox
from bot.playground.page import Page
from bot.playground.sample import HANDBOOK, populate
from bot.playground.saved import Saved
from bot.playground.slack import SlackStandIn
from bot.playground.tickets import SampleAccounts, serving_mcp, ticket_tracker
from bot.playground.tour import TourModel, guide
from bot.runtime.settings import Settings, lacks_a_model, new_secret_key
from bot.service.assembly import running
from bot.setup.manifest import build_manifest
from graph.config.roster import BUILT_IN_TOOLS, needs_a_model
from graph.config.schema import AgentConfig, Config, KnowledgeConfig, McpConfig
from graph.errors import SetupError


async def play(
    settings: Settings, config: Config, port: int, *, agent: bool = False, fresh: bool = False
) -> None:
    """Run until Ctrl-C, SIGTERM or the terminal's closing."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    async with AsyncExitStack() as stack:
        start = stack.enter_async_context
        saved = Saved(settings.tower_data_dir / "playground" / "slack")
        fresh = fresh or not saved.exists()
        with _reading_saved():
            slack = await start(SlackStandIn(port=0 if fresh else saved.port))
        slack.install(build_manifest(agent=agent))
        mailbox = await start(Mailbox())
        settings = _confined(settings, slack, mailbox)
        about: dict[str, object] = {"model": settings.tower_model or config.model.name}
        if not needs_a_model(config):
            about = {"model": "your graph's own"}
        if lacks_a_model(settings, config):
            typer.echo("No model is configured, so the page offers a scripted tour.")
            settings = settings.model_copy(update={"openai_base_url": (await start(TourModel())).url})
            tracker_port = await start(serving_mcp(lambda url: ticket_tracker(SampleAccounts(url))))
            config = for_tour(config, f"http://127.0.0.1:{tracker_port}/mcp")
            about = {"tour": guide()}
        config = with_handbook(config)
        populate(slack, _slack_ids(config))
        if not fresh:
            with _reading_saved():
                saved.restore(slack, mailbox)
        try:
            page = await start(Page(slack, mailbox, about, port=port))
        except OSError as error:
            reason = os.strerror(error.errno or errno.EINVAL).lower()
            raise SetupError(f"Port {port} cannot be used ({reason}): choose another with --port.") from None
        database_url = await start(_own_database(settings.tower_data_dir))
        if fresh:
            saved.discard()
            await _empty(database_url, settings.tower_data_dir)
        await start(saved.kept_current(slack, mailbox))
        await start(running(_with_sign_in(settings), config))
        typer.echo(f"The playground is at {page.url} (Ctrl-C stops it).")
        await stop.wait()


def for_tour(config: Config, tracker_url: str) -> Config:
    """The script knows only the default team and the sample tracker, so the rules for other tools go."""
    approvals = {
        pattern: rule
        for pattern, rule in config.approvals.items()
        if any(fnmatchcase(tool, pattern) for tool in BUILT_IN_TOOLS)
    }
    return Config(
        approvals=approvals,
        email=config.email,
        limits=config.limits,
        mcp={"tickets": McpConfig(url=tracker_url, auth="person")},
        agents={"tickets_agent": AgentConfig(description="The asker's own tickets.", tools=("tickets.*",))},
    )


def _with_sign_in(settings: Settings) -> Settings:
    """The bot has to know its address before it listens, so a free port is found first."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    return settings.model_copy(
        update={
            "tower_port": port,
            "tower_public_url": f"http://127.0.0.1:{port}",
            "tower_secret_key": SecretStr(new_secret_key()),
        }
    )


def with_handbook(config: Config) -> Config:
    """The sample handbook, unless the config has documents of its own."""
    sample = KnowledgeConfig(
        path=HANDBOOK, description="A sample staff handbook: leave, expenses, remote work."
    )
    return config.model_copy(update={"knowledge": config.knowledge or {"handbook": sample}})


def _confined(settings: Settings, slack: SlackStandIn, mailbox: Mailbox) -> Settings:
    """Whatever the environment says, the real workspace, database and mail server stay untouched."""
    return settings.model_copy(
        update={
            "slack_api_url": slack.api_url,
            "slack_bot_token": SecretStr(slack.bot_token),
            "slack_app_token": SecretStr(slack.app_token),
            "slack_signing_secret": SecretStr(slack.signing_secret),
            "database_url": None,
            "tower_data_dir": settings.tower_data_dir / "playground",
            "tower_host": "127.0.0.1",
            "smtp_url": SecretStr(mailbox.url),
            "smtp_from": "tower@example.com",
            **dict.fromkeys(("smtp_oauth_token_url", "smtp_oauth_client_id", "smtp_oauth_client_secret")),
        }
    )


def _slack_ids(config: Config) -> Iterator[str]:
    yield from (*config.channels, *(config.access.channels or ()), *(config.access.people or ()))
    for watch in config.watches.values():
        yield from (watch.channel, watch.owner)
    for rules in (config.approvals, *(channel.approvals for channel in config.channels.values())):
        for rule in rules.values():
            yield from rule.approvers


@contextmanager
def _reading_saved() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise SetupError(
            f"What the playground saved cannot be read ({error}): start it with --fresh to erase that."
        ) from None


@asynccontextmanager
async def _own_database(folder: Path) -> AsyncIterator[str]:
    async with embedded_postgres(folder) as url:
        with (folder / "playground.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SetupError(
                    "Another playground is running: stop it, or give this one its own TOWER_DATA_DIR."
                ) from None
            yield url


async def _empty(database_url: str, folder: Path) -> None:
    """When the stand-in remembers nothing of earlier starts, the bot must not either."""
    async with await psycopg.AsyncConnection.connect(database_url) as conn:
        await conn.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    await asyncio.to_thread(shutil.rmtree, folder / "cache", ignore_errors=True)
