"""The real team on real Postgres and a scripted model, with a host that records what it is told."""

import itertools
import json
from contextlib import AsyncExitStack, asynccontextmanager

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from graph.config.loading import parse_config
from graph.environment import Environment
from graph.errors import ToolError
from graph.team import open_team
from graph.thread.history import Entry, record
from graph.turn import Answer, Asker, Settled, Turn
from tests.support import sample_tools
from tests.support.model import ScriptedModel

ASKER = Asker("U0001", "Sample Member", "Asia/Shanghai")


def clerk(*tools, name="clerk"):
    """Config for an agent that holds these of `sample_tools`."""
    references = json.dumps([f"tests.support.sample_tools:{tool}" for tool in tools])
    return f'[agents.{name}]\ndescription = "Runs errands."\ntools = {references}\n'


class RecordingHost:
    def __init__(self):
        self.steps = {}
        self.told = {}
        self.uploads = []
        self.usage = []
        self.verdict = "go"
        self.actions = {}
        self.decisions = {}
        """By call id: True approves and False rejects."""

    async def report(self, step):
        self.steps[step.id] = step

    async def tell(self, key, text):
        self.told[key] = text

    async def upload(self, file):
        self.uploads.append(file)

    async def may_spend(self):
        return self.verdict

    async def spent(self, agent, input_tokens, output_tokens):
        self.usage.append((agent, input_tokens, output_tokens))

    def was_proposed(self, call_id):
        return call_id in self.actions

    async def settle(self, action):
        self.actions[action.call_id] = action
        if action.call_id not in self.decisions:
            return None
        if not self.decisions[action.call_id]:
            return Settled("declined", "Rejected by a person.")
        # No ledger here, so an action that the graph settled twice would run twice.
        try:
            preview = await action.preview(action.arguments)
            return Settled("done", await action.perform(action.arguments, preview.pins))
        except ToolError as error:
            return Settled("failed", f"{type(error).__name__}: {error}")

    def decide(self, approved=True, **arguments):
        [action] = [a for a in self.actions.values() if arguments.items() <= a.arguments.items()]
        self.decisions[action.call_id] = approved

    def states(self):
        return [(step.name, step.state) for step in self.steps.values()]


class Office:
    """Plays the bot's part: it records the thread's history, takes turns and prunes checkpoints."""

    def __init__(self, stack, model, pool, thread_id, cache_dir):
        self.model, self.pool, self.thread_id = model, pool, thread_id
        self.host = RecordingHost()
        self.team = self.turn = None
        self._stack, self._cache_dir = stack, cache_dir
        self._numbers = itertools.count(1)

    async def open(self, script=None, config="", tools=(), **environment):
        """Start the team, or start it again as after a restart."""
        self.model.script = script or self.model.script
        environment = {"base_url": self.model.url, "api_key": self.model.key, **environment}
        team = open_team(parse_config(config), Environment(self._cache_dir, **environment), self.pool, tools)
        self.team = await self._stack.enter_async_context(team)

    async def hear(self, *texts, speaker="Sample Colleague (<@U0002>)"):
        entries = [Entry(f"ref-{next(self._numbers)}", speaker, text) for text in texts]
        async with self.pool.connection() as conn:
            await record(conn, self.thread_id, entries)
        return [entry.ref for entry in entries]

    async def move_to(self, channel):
        self.thread_id = f"T0001:{channel}:{next(self._numbers)}.000000"
        async with self.pool.connection() as conn:
            await conn.execute("INSERT INTO threads (id) VALUES (%s)", [self.thread_id])

    async def ask(self, request="Please do it.", *, asker=ASKER, control=None, **options):
        [ref] = await self.hear(request, speaker=f"{asker.name} (<@{asker.id}>)")
        workspace, channel, _ = self.thread_id.split(":")
        self.turn = Turn(ref, self.thread_id, workspace, channel, asker, request, (ref,), True, **options)
        return await self.resume(control=control)

    async def resume(self, turn=None, *, control=None):
        turn = turn or self.turn
        saver = AsyncPostgresSaver(self.pool, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
        outcome = await self.team.take_turn(turn, self.host, saver, control)
        await saver.aprune([turn.checkpoint_thread])
        if isinstance(outcome, Answer):
            async with self.pool.connection() as conn:
                await record(conn, turn.thread_id, [Entry(f"answer-{turn.id}", None, outcome.text)])
        return outcome

    def callers(self):
        return [call.agent for call in self.model.calls]


@asynccontextmanager
async def open_office(pool, thread_id, cache_dir):
    sample_tools.ran.clear()
    async with ScriptedModel() as model, AsyncExitStack() as stack:
        yield Office(stack, model, pool, thread_id, cache_dir)
    assert not model.refusals
