"""What the graph may ask of the bot while it takes a turn."""

import asyncio
from dataclasses import asdict, dataclass, field
from typing import Literal

from bot.approvals.gate import Gate
from bot.database.rows import fetch_one
from bot.delivery.outbox import send_once
from bot.metrics import TOKENS
from bot.notices import Remark, Upload
from bot.runs.picking import sequel_of
from bot.runs.run import Run, show_progress
from bot.threads import Lease, Replaced
from graph.config.schema import Limits
from graph.errors import Halt
from graph.text import storable, storable_json
from graph.thread.files import StoredFile
from graph.turn import Action, Settled, Step


class RequestGrew(Halt):
    """The asker added to the request before anything was shown, so the turn starts over."""


class NeedsApproval(Halt):
    """A side turn cannot pause, so its request waits until the paused run has ended."""


@dataclass
class RunHost:
    lease: Lease
    run: Run
    gate: Gate
    limits: Limits
    proposed_calls: set[str]
    has_shown_work: bool
    _asking: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def report(self, step: Step) -> None:
        self.has_shown_work = True
        has_ended = step.state not in ("working", "waiting")
        async with self.lease.transaction() as conn:
            await conn.execute(
                """
                INSERT INTO steps
                VALUES (%(run_id)s, %(workspace)s, %(id)s, %(parent_id)s, %(kind)s, %(name)s, %(detail)s,
                        %(state)s, now(), CASE WHEN %(has_ended)s THEN now() END)
                ON CONFLICT (run_id, id) DO UPDATE SET state = excluded.state, ended_at = excluded.ended_at
                """,
                storable_json(asdict(step))
                | {"run_id": self.run.id, "workspace": self.run.thread.workspace, "has_ended": has_ended},
            )
            if has_ended and self.run.attempts > 1:  # it is getting somewhere, so it is not hopeless
                self.run.attempts = 1
                await conn.execute("UPDATE runs SET attempts = 1 WHERE id = %s", [self.run.id])
            await show_progress(conn, self.run)

    async def tell(self, key: str, text: str) -> None:
        async with self.lease.transaction() as conn:
            await send_once(conn, self.run.thread_id, f"told:{storable(key)}", Remark(text=storable(text)))

    async def upload(self, file: StoredFile) -> None:
        async with self.lease.transaction() as conn:
            await send_once(
                conn, self.run.thread_id, f"upload:{self.run.id}:{file.id}", Upload(name=file.name)
            )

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
            self.run.token_limit = self.run.tokens + self.limits.run_tokens
            async with self.lease.transaction() as conn:
                await conn.execute(
                    "UPDATE runs SET token_limit = %s WHERE id = %s", [self.run.token_limit, self.run.id]
                )
            return "go"

    async def spent(self, agent: str, input_tokens: int, output_tokens: int) -> None:
        TOKENS.labels(agent, "input").inc(input_tokens)
        TOKENS.labels(agent, "output").inc(output_tokens)
        async with self.lease.pool.connection() as conn:
            row = await fetch_one(
                conn,
                "UPDATE runs SET tokens = tokens + %s WHERE id = %s RETURNING tokens",
                [input_tokens + output_tokens, self.run.id],
            )
            if row is None:
                raise Replaced
            self.run.tokens = max(self.run.tokens, row["tokens"])
            if not self.has_shown_work and await sequel_of(conn, self.run, self.limits.series_gap):
                raise RequestGrew

    def was_proposed(self, call_id: str) -> bool:
        return call_id in self.proposed_calls

    async def settle(self, action: Action) -> Settled | None:
        if self.run.is_side:
            raise NeedsApproval
        return await self.gate.settle(action)
