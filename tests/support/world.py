"""Everything around the bot: Slack, a model, a mail server, Postgres, and a few sample people.

    async def test_greeting(world):
        async with world.bot('[limits]\\nmax_delegations = 2'):
            question = await world.ask("hello")
            assert "hello" in (await world.answer(question)).shown

`world.bot()` runs the bot in this process. `world.spawn()` runs `threadtower serve` as a process.
"""

import asyncio
import itertools
import json
import os
import signal
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from bot.database.pool import connect
from bot.playground.slack import SlackStandIn
from bot.runtime.settings import Settings
from bot.service.assembly import running
from bot.setup.manifest import build_manifest
from graph.config.loading import load_config
from tests.support.model import ScriptedModel, delegate, use
from tests.support.smtp import smtp_server
from tests.support.waiting import eventually

ROOT = Path(__file__).resolve().parents[2]
NO_SERIES = '[limits]\nseries_gap = "0s"\n'
_OUR_VARIABLES = ("SLACK_", "OPENAI_", "TOWER_", "SMTP_", "DATABASE_", "LANGSMITH_", "LANGCHAIN_")


def echo(call):
    return f"You said: {call.request}"


def held(script, *, until):
    """The script, but no call gets its reply before the event is set."""

    async def reply(call):
        await until.wait()
        return script(call)

    return reply


def mailer(call):
    """Sends "email ADDRESS BODY" as asked, and reports the tool's result. Anything else is echoed."""
    verb, *rest = call.request.split(maxsplit=2)
    if verb != "email":
        return echo(call)
    if call.agent == "main":
        return delegate("doc_agent", "Send the email.", final=True)
    if not call.results:
        return use("send_email", to=rest[0], subject="Figures", body=rest[1] if rest[1:] else "Sales are up.")
    return f"Result: {call.results[-1]}"


def kind_of(message):
    return (message.metadata or {}).get("event_type", "").removeprefix("tower_")


def text_of(answer):
    """An answer's Markdown, without its thumbs."""
    return answer.blocks[0]["text"] if answer.blocks else answer.text


class BotProcess:
    def __init__(self, process, log_path):
        self.process = process
        self.log_path = log_path
        self.port = None

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    async def ready(self):
        def ready_line():
            assert self.process.returncode is None, self.log
            return next((line for line in self.log.splitlines() if '"ready: ' in line), None)

        self.port = int(json.loads(await eventually(ready_line, timeout=90))["message"].split()[-1])
        return self

    def signal(self, number):
        with suppress(ProcessLookupError):
            self.process.send_signal(number)

    async def kill(self):
        self.signal(signal.SIGKILL)
        await self.process.wait()

    async def terminate(self):
        self.signal(signal.SIGTERM)
        return await self.process.wait()


class World:
    def __init__(self, slack, model, mail, database_url, folder):
        self.slack, self.model, self.mail = slack, model, mail
        self.database_url = database_url
        self.folder = folder
        self.over_http = False
        self.processes = []
        self._numbers = itertools.count()
        self.general = slack.add_channel("general")
        self.member = slack.add_user("Sample Member", tz="Asia/Tokyo")
        self.colleague = slack.add_user("Sample Colleague")
        self.bystander = slack.add_user("Sample Bystander")
        self.admin = slack.add_user("Sample Admin", admin=True)
        self.guest = slack.add_user("Sample Guest", guest=True)

    # Running the bot

    def environment(self, config="", **overrides):
        path = self.folder / f"tower-{next(self._numbers)}.toml"
        path.write_text(config)
        way_in = {"SLACK_SIGNING_SECRET": self.slack.signing_secret} if self.over_http else {}
        variables = {
            "SLACK_BOT_TOKEN": self.slack.bot_token,
            **(way_in or {"SLACK_APP_TOKEN": self.slack.app_token}),
            "SLACK_API_URL": self.slack.api_url,
            "OPENAI_BASE_URL": self.model.url,
            "OPENAI_API_KEY": self.model.key,
            "DATABASE_URL": self.database_url,
            "SMTP_URL": self.mail.url,
            "SMTP_FROM": "tower@example.com",
            "TOWER_CONFIG": str(path),
            "TOWER_DATA_DIR": str(self.folder / "data"),
            "TOWER_HOST": "127.0.0.1",
            "TOWER_PORT": "0",
        }
        return {name: value for name, value in (variables | overrides).items() if value is not None}

    @asynccontextmanager
    async def bot(self, config="", *, clock=None, **overrides):
        given = {name.lower(): value for name, value in self.environment(config, **overrides).items()}
        settings = Settings(**{"slack_app_token": None, "slack_signing_secret": None} | given)
        async with running(settings, load_config(settings.tower_config), clock) as front:
            await self._connect(front.port)
            yield front

    async def start_process(self, *arguments, config="", **overrides):
        log_path = self.folder / f"process-{next(self._numbers)}.log"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_OUR_VARIABLES)}
        with log_path.open("w") as log:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "bot", *arguments),
                env=inherited | {"PYTHONPATH": str(ROOT)} | self.environment(config, **overrides),
                cwd=self.folder,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.processes.append(BotProcess(process, log_path))
        return self.processes[-1]

    async def spawn(self, config="", **overrides):
        bot = await (await self.start_process("serve", config=config, **overrides)).ready()
        await self._connect(bot.port)
        return bot

    async def command(self, *arguments, **overrides):
        """Run `threadtower ARGUMENTS` to its end. Returns the exit code and all that it printed."""
        command = await self.start_process(*arguments, **overrides)
        return await command.process.wait(), command.log

    async def _connect(self, port):
        if self.over_http:
            self.slack.send_events_to(f"http://127.0.0.1:{port}/slack/events")
        else:
            await eventually(lambda: self.slack.live_sockets)

    # Talking to it

    async def ask(self, text, *, by=None, channel=None, thread=None, **more):
        channel = channel or (thread.channel if thread else self.general)
        return await self.slack.say(
            by or self.member, channel, f"{self.slack.bot} {text}", thread=thread, **more
        )

    async def say(self, text, *, by=None, thread, **more):
        return await self.slack.say(by or self.member, thread.channel, text, thread=thread, **more)

    @asynccontextmanager
    async def answering(self, text):
        """Hold the reply until the block ends, so that what is said in it comes too late to steer the run."""
        script, release, calls = self.model.script, asyncio.Event(), len(self.model.calls)
        self.model.script = held(script, until=release)
        root = await self.ask(text)
        await eventually(lambda: self.model.calls[calls:])
        yield root
        await eventually(lambda: not self.slack.events.unacknowledged)
        release.set()

    def posts(self, root, kind):
        return [reply for reply in self.slack.replies(root) if kind_of(reply) == kind]

    def answers(self, root):
        return [text_of(answer) for answer in self.posts(root, "answer")]

    async def post(self, root, kind, number=1, **waiting):
        return (await eventually(lambda: self.posts(root, kind)[number - 1 :], **waiting))[0]

    async def answer(self, root, number=1, **waiting):
        return await self.post(root, "answer", number, **waiting)

    async def card(self, root, number=1, **waiting):
        return await self.post(root, "approval", number, **waiting)

    async def whisper(self, user, number=1):
        return (await eventually(lambda: self.slack.ephemerals(user)[number - 1 :]))[0].shown

    async def shows(self, message, text):
        try:
            await eventually(lambda: text in message.shown)
        except AssertionError:
            raise AssertionError(f"{text!r} never appeared in: {message.shown}") from None

    async def query(self, sql, *values):
        async with await connect(self.database_url) as conn:
            cursor = await conn.execute(sql, values or None)
            return await cursor.fetchall() if cursor.description else None

    async def settled(self, *, with_duplicate_checks=False, **waiting):
        """Wait until the bot has nothing left to do, so that what has not happened by then never will."""
        busy = """
            SELECT EXISTS (SELECT FROM threads_with_work) OR EXISTS (SELECT FROM procrastinate_jobs)
                OR EXISTS (SELECT FROM outbox WHERE due_at IS NOT NULL AND (%s OR lane <> 'duplicate_check'))
                AS busy
        """
        async with await connect(self.database_url) as conn:

            async def is_idle():
                is_heard = not self.slack.events.unacknowledged
                cursor = await conn.execute(busy, [with_duplicate_checks])
                return is_heard and not (await cursor.fetchone())["busy"]

            await eventually(is_idle, **waiting)


@asynccontextmanager
async def open_world(database_url, folder):
    async with AsyncExitStack() as stack:
        slack = await stack.enter_async_context(SlackStandIn())
        slack.install(build_manifest())
        slack.events.retry_delays = (0, 0.5, 2)
        model = await stack.enter_async_context(ScriptedModel(mailer))
        world = World(slack, model, await stack.enter_async_context(smtp_server()), database_url, folder)
        try:
            yield world
        finally:
            for process in world.processes:
                await process.kill()
