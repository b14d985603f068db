"""One bot, as real processes, with a Slack stand-in, a scripted model and a database of its own."""

import asyncio
import itertools
import os
import sys
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import psycopg
from aiohttp.test_utils import unused_port
from psycopg import sql

from bot.playground.slack import Message, SlackStandIn
from bot.slack.thread_ids import ThreadKey
from tests.benchmarks.job import RESULT_BYTES, Job, orders_file, request
from tests.support.model import ScriptedModel
from tests.support.postgres import new_database

OURS = ("bot", "serve")
BASELINE = ("tests.benchmarks.baseline",)
PEER = ("tests.benchmarks.peer",)
LEAN_PEER = (*PEER, "--lean")

PEOPLE = 20
CHANNELS = 25
_PATIENCE_SECONDS = 300
_CHECKOUT = Path(__file__).resolve().parents[2]


@dataclass
class Turn:
    number: int
    question: Message
    root: Message
    asked_at: float
    slack: SlackStandIn

    def posted(self, kind):
        """The first message of this kind that the bot has put in the thread since the question."""
        since = itertools.takewhile(lambda reply: reply is not self.question, reversed(self.root.replies))
        return next((reply for reply in since if _kind(reply) == kind), None)

    @property
    def answer(self):
        return self.posted("tower_answer")

    @property
    def begun_at(self):
        """When the answer's first words showed."""
        return self.asked_at + float(self.answer.ts) - float(self.question.ts)

    @property
    def answered_at(self):
        stops = self.slack.calls_to("chat.stopStream")
        return next((call.time for call in stops if call.arguments["ts"] == self.answer.ts), self.begun_at)

    @property
    def is_over(self):
        card = self.posted("tower_progress")
        return self.answer and not (card and "Stop" in card.buttons)


def _kind(message):
    """The peer marks nothing, so its answer is known by its length."""
    is_whole_answer = not message.is_streaming and len(message.text) >= RESULT_BYTES
    return (message.metadata or {}).get("event_type", "tower_answer" if is_whole_answer else None)


class Deployment:
    def __init__(self, slack, model, database_url, log):
        self.slack = slack
        self.model = model
        self.database_url = database_url
        self.log = log
        self.replicas = []
        self.people = [slack.add_user(f"Sample Member {number}") for number in range(PEOPLE)]
        self.channels = [slack.add_channel(f"sample-{number}") for number in range(CHANNELS)]
        self._numbers = itertools.count()

    async def ask(self, *, thread=None, with_file=False):
        """Mention the bot in `thread`, or in a new one, taking the people and the channels in turn."""
        number, asked_at = next(self._numbers), time.monotonic()
        question = await self.slack.say(
            thread.author if thread else self.people[number % PEOPLE],
            thread.channel if thread else self.channels[number % len(self.channels)],
            f"{self.slack.bot} {request(number)}",
            thread=thread,
            files=orders_file(number) if with_file else None,
        )
        return Turn(number, question, thread or question, asked_at, self.slack)

    async def turn(self, **how):
        turn = await self.ask(**how)
        await self.answered([turn])
        return turn

    async def answered(self, turns):
        await self.until(lambda: all(turn.answer for turn in turns), "answer")
        if unscripted := [turn for turn in turns if turn.number not in self.model.script.answered_at]:
            raise RuntimeError(f"The bot did not finish the job, and said: {unscripted[0].answer.shown}")

    async def settled(self, turns=(), *, quiet=0.1):
        """Wait for the turns' cards to end, then for `quiet` seconds with next to no work done."""
        await self.until(lambda: all(turn.is_over for turn in turns), "finish its progress card")
        while True:
            calls, cpu = (len(self.slack.calls), self.model.call_count), self.cpu_seconds()
            await asyncio.sleep(quiet)
            if (
                calls == (len(self.slack.calls), self.model.call_count)
                and self.cpu_seconds() - cpu < quiet / 8
            ):
                return

    async def until(self, condition, what):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline or any(each.returncode is not None for each in self.replicas):
                raise RuntimeError(f"The bot did not {what}. Its log ends:\n{self.log.read_text()[-3_000:]}")
            await asyncio.sleep(0.02)

    def cpu_seconds(self):
        """Of every replica and all its descendants, the living and the dead."""
        return _total(self._processes(), lambda process: sum(process.cpu_times()[:4]))

    def resident_bytes(self, *, children=True):
        """Pages that several processes share are counted for each."""
        return _total(self._processes(children), lambda process: process.memory_info().rss)

    async def postgres_cpu_seconds(self):
        """Of the server processes that hold this bot's connections."""
        query = (
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        pids = [pid for (pid,) in await self.rows(query)]
        return _total(pids, lambda pid: sum(psutil.Process(pid).cpu_times()[:2]))

    async def stored_bytes(self):
        """Every column of every live row, as Postgres compressed it; no indexes or row headers."""
        tables = await self.rows(
            "SELECT table_schema, table_name, array_agg(column_name::text) FROM information_schema.columns"
            " JOIN information_schema.tables USING (table_schema, table_name) WHERE table_type = 'BASE TABLE'"
            " AND table_schema NOT IN ('pg_catalog', 'information_schema') GROUP BY 1, 2"
        )
        total = 0
        for schema, table, columns in tables:
            sizes = (sql.SQL("sum(pg_column_size({}))").format(sql.Identifier(name)) for name in columns)
            query = sql.SQL("SELECT {} FROM {}").format(
                sql.SQL(", ").join(sizes), sql.Identifier(schema, table)
            )
            total += sum(filter(None, (await self.rows(query))[0]))
        return total

    async def answers_queued_at(self):
        """When each thread's answer entered our outbox, by the ts of the thread's root."""
        rows = await self.rows("SELECT thread_id, created_at FROM outbox WHERE key LIKE 'answer:%'")
        return {ThreadKey.parse(thread_id).root: created_at.timestamp() for thread_id, created_at in rows}

    async def rows(self, query):
        async with await psycopg.AsyncConnection.connect(self.database_url) as conn:
            return await (await conn.execute(query)).fetchall()

    def _processes(self, children=True):
        parents = [psutil.Process(replica.pid) for replica in self.replicas]
        if not children:
            return parents
        return parents + [child for parent in parents for child in parent.children(recursive=True)]


def _total(processes, read):
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += read(process)
    return total


@asynccontextmanager
async def deployed(command, postgres_url, job=None, *, replicas=1, config=""):
    """Start a bot with `config` as its tower.toml, and wait until every replica can take events."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="threadtower-bench-")))
        database_url = stack.enter_context(new_database(postgres_url))
        slack = await stack.enter_async_context(SlackStandIn())
        model = await stack.enter_async_context(ScriptedModel(job or Job(), record=False))
        bot = Deployment(slack, model, database_url, folder / "log")
        log = stack.enter_context(bot.log.open("ab"))
        # Built afresh, and run in an empty folder, so that no real token, tracing or config gets in.
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "PYTHONPATH": str(_CHECKOUT),
            "SLACK_API_URL": slack.api_url,
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_APP_TOKEN": slack.app_token,
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": model.key,
            "DATABASE_URL": database_url,
            "TOWER_HOST": "127.0.0.1",
            "TOWER_PORT": "0",
        }
        if port := command in (PEER, LEAN_PEER) and unused_port():
            environment |= {"TOWER_PORT": str(port), "SLACK_SIGNING_SECRET": slack.signing_secret}
            slack.send_events_to(f"http://127.0.0.1:{port}/slack/events")
        (folder / "tower.toml").write_text(config)
        for number in range(replicas):
            own = {**environment, "TOWER_DATA_DIR": str(folder / f"data-{number}")}
            process = await asyncio.create_subprocess_exec(
                sys.executable, "-m", *command, env=own, cwd=folder, stdout=log, stderr=log
            )
            stack.push_async_callback(_stop, process)
            bot.replicas.append(process)
        await bot.until(lambda: _is_listening(bot) if port else slack.live_sockets >= replicas, "connect")
        yield bot


def _is_listening(bot):
    return any(each.status == "LISTEN" for each in psutil.Process(bot.replicas[0].pid).net_connections())


async def _stop(process):
    with suppress(ProcessLookupError):
        process.terminate()
        try:
            await asyncio.wait_for(process.wait(), 30)
        except TimeoutError:
            process.kill()
            await process.wait()
