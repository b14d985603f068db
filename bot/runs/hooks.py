"""What the graph may ask of the bot while it takes a turn."""

import asyncio
from dataclasses import dataclass, field
from typing import Literal

from bot.approvals.gate import Gate
from bot.approvals.ledger import is_performing
from bot.database.threads import RunLease, locked
from bot.delivery.outbox import send_once
from bot.notices import Notice, StatusMessage, Upload
from bot.runs.checkpoints import FencedSaver, saver_for_own_graph
from bot.runs.run import Run
from bot.runs.scheduling import continuation_of, original_request
from bot.runs.state import raise_token_limit
from bot.runs.steps import StepLog
from bot.runs.usage import add_call
from bot.runtime.metrics import TOKENS
from graph.config.schema import Limits
from graph.errors import Halt
from graph.text import storable
from graph.thread.files import StoredFile
from graph.turn import Action, Follow, ModelCall, Question, Reply, Settled, Steering, Step


class RequestGrew(Halt):
    """The asker added to the request before anything was shown, so the turn starts over."""


class NeedsApproval(Halt):
    """A side turn cannot pause, so its request waits until the paused run has ended."""


@dataclass
class BotHooks:
    lease: RunLease
    run: Run
    gate: Gate
    limits: Limits
    proposed_calls: set[str]
    steps: StepLog
    follow: Follow | None = None
    steering: Steering | None = None
    _asking: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def report(self, step: Step) -> None:
        await self.steps.record(step)

    async def tell(self, key: str, text: str) -> None:
        await self._send(f"told:{storable(key)}", StatusMessage(text=storable(text)))

    async def upload(self, file: StoredFile) -> None:
        # By request rather than by run, since one that was retried or queued behind a card is run again.
        async with self.lease.pool.connection() as conn:
            request = await original_request(conn, self.run)
        await self._send(f"upload:{request}:{file.id}", Upload(name=file.name))

    async def may_spend(self) -> Literal["go", "wait", "stop"]:
        async with self._asking:  # parallel agents share one card
            limit = self.run.token_limit or self.limits.run_tokens
            if self.run.tokens < limit:
                return "go"
            if self.run.is_side:
                raise NeedsApproval
            state = await self.gate.ask_to_go_on(limit)
            if state != "approved":
                return "wait" if state == "pending" else "stop"
            async with self.lease.transaction() as conn:
                await raise_token_limit(conn, self.run, self.run.tokens + self.limits.run_tokens)
            return "go"

    def count_call(self, call: ModelCall) -> None:
        add_call(self.run, call)

    async def spent(self, agent: str, input_tokens: int, output_tokens: int) -> None:
        TOKENS.labels(agent, "input").inc(input_tokens)
        TOKENS.labels(agent, "output").inc(output_tokens)
        self.run.tokens += input_tokens + output_tokens  # stored with the next step
        if self.steps.is_empty and not self.proposed_calls:
            async with self.lease.pool.connection() as conn:
                if await continuation_of(conn, self.run, self.limits.series_gap):
                    raise RequestGrew

    def was_proposed(self, call_id: str) -> bool:
        return call_id in self.proposed_calls

    async def settle(self, action: Action) -> Settled | None:
        if self.run.is_side:
            raise NeedsApproval
        return await self.gate.settle(action)

    async def ask(self, question: Question) -> Reply | None:
        if self.run.is_side:
            raise NeedsApproval
        return await self.gate.ask(question)

    async def saver_for(self, checkpoint_thread: str) -> FencedSaver:
        if self.run.is_side:  # The paused run may be inside this graph, and new input would discard that.
            raise NeedsApproval
        return await saver_for_own_graph(self.lease, checkpoint_thread)

    async def _send(self, key: str, notice: Notice) -> None:
        lease = self.lease
        # An approved action outlasts a Stop, and so does its right to post.
        async with (
            locked(lease.pool, lease.thread_id) if is_performing.get() else lease.transaction() as conn
        ):
            await send_once(conn, lease.thread_id, key, notice)
