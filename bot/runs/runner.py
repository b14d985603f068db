"""Work through one thread: take up each run in turn, and drive the graph until it answers or pauses."""

import asyncio
import json
import logging
import time
from dataclasses import dataclass, field
from functools import cached_property, partial

import psycopg
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl

from bot.approvals import store as approvals
from bot.approvals.gate import Gate
from bot.approvals.ledger import Ledger
from bot.database.threads import Lease, Replaced, RunLease, raise_epoch
from bot.notices.cards import Approval
from bot.runs import endings
from bot.runs.added_messages import AddedMessages
from bot.runs.admission import Admission
from bot.runs.checkpoints import LeanSaver
from bot.runs.deletions import erase_deleted
from bot.runs.drafts import Drafts
from bot.runs.fairness import Fairness
from bot.runs.follow_ups import answer_by_message
from bot.runs.hooks import BotHooks, NeedsApproval, RequestGrew
from bot.runs.run import CARD_DETAIL_CHARS, Rights, Run, steps_of
from bot.runs.scheduling import has_work, next_run, still_due, take_continuation
from bot.runs.state import set_state
from bot.runs.steps import StepLog
from bot.runs.usage import save_unfinished
from bot.runtime.logs import current_run, current_thread
from bot.runtime.metrics import RUN_SECONDS
from bot.slack.client import SlackError
from bot.slack.directory import Directory
from graph.config.fingerprint import fingerprint
from graph.config.schema import Config
from graph.errors import TurnFailed
from graph.team import Team
from graph.text import shorten
from graph.thread.postgres import Pool
from graph.turn import Answer, Turn

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 5
_BACK_OFF_SECONDS = 10


@dataclass
class Runner:
    pool: Pool
    config: Config
    team: Team
    directory: Directory
    admission: Admission
    ledger: Ledger
    fairness: Fairness
    control: RunControl = field(default_factory=RunControl)
    at_work: dict[RunLease, asyncio.Task[None]] = field(default_factory=dict)

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint(self.config)

    async def work_through(self, thread_id: str) -> None:
        current_thread.set(thread_id)
        async with self.pool.connection() as conn:
            epoch = await raise_epoch(conn, thread_id)
        if epoch is None:
            return
        lease = Lease(self.pool, thread_id, epoch)
        try:
            await self._work(lease)
        except Replaced:
            log.info("left the thread to its next job")
        except GraphDrained:
            log.info("paused at a checkpoint, to shut down")
        except psycopg.OperationalError as error:
            log.warning("lost Postgres, so the run will resume from its checkpoint: %s", error)
        except Exception:
            log.exception("the thread's job failed outside any run")
            await asyncio.sleep(_BACK_OFF_SECONDS)  # the sweeper would otherwise start it again every second
        finally:
            self.fairness.release_slot(lease)

    async def cancel_replaced(self) -> None:
        """End the work that should not go on. This is how Stop reaches a run on any replica."""
        if not (leases := list(self.at_work)):
            return
        async with self.pool.connection() as conn:
            epochs = await still_due(conn, [lease.run_id for lease in leases])
        for lease in leases:
            if epochs.get(lease.run_id) != lease.epoch and (task := self.at_work.pop(lease, None)):
                task.cancel()

    async def _work(self, lease: Lease) -> None:
        take_slot = partial(self.fairness.take_slot, lease)
        while not self.control.drain_requested:
            async with lease.transaction() as conn:
                await erase_deleted(conn, lease.thread_id)
                run = await next_run(conn, lease.thread_id, self.config.limits.series_gap, take_slot)
            if run is None:
                return
            current_run.set(run.id)
            began = time.monotonic()
            await self._until_replaced(RunLease(self.pool, run.thread_id, run.epoch, run.id), run)
            self.fairness.release_slot(lease)
            RUN_SECONDS.labels(run.state).observe(time.monotonic() - began)
            log.info("run is %s", run.state)
            async with self.pool.connection() as conn:
                if not await has_work(conn, lease.thread_id):
                    return

    async def _until_replaced(self, lease: RunLease, run: Run) -> None:
        if self._fingerprint not in run.configs:
            run.configs.append(self._fingerprint)
        self.at_work[lease] = task = asyncio.create_task(self._run_or_fail(lease, run))
        try:
            await task
        except Replaced:
            pass
        except asyncio.CancelledError:
            if (job := asyncio.current_task()) and job.cancelling():
                raise
        finally:
            self.at_work.pop(lease, None)
            await save_unfinished(self.pool, run)

    async def _run_or_fail(self, lease: RunLease, run: Run) -> None:
        """The one place where failures become messages."""
        try:
            if run.attempts > MOST_ATTEMPTS:
                raise TurnFailed(
                    f"I was interrupted {MOST_ATTEMPTS} times at the same point, so I've given up."
                )
            rights = await self.admission.admit(lease, run)
            if rights and not (run.is_side and await answer_by_message(self.config, lease, run)):
                await self._take_turn(lease, run, rights)
            return
        except (Replaced, GraphDrained, psycopg.OperationalError):
            raise
        except TurnFailed as failure:
            why = str(failure)
        except SlackError as error:
            why = f"Slack wouldn't tell me who is asking, or where ({error}), so I couldn't start."
        except Exception:
            log.exception("run failed")
            why = f"Something went wrong on my side. My log has the cause, under run {run.id}."
        async with lease.transaction() as conn:
            await endings.fail(conn, run, why)

    async def _take_turn(self, lease: RunLease, run: Run, rights: Rights) -> None:
        turn, saver = await self._turn(run, rights), LeanSaver(lease, is_resumed=run.is_resumed)
        hooks, drafts = await self._hooks(lease, run, rights), Drafts(lease, run, self.directory)
        # Nobody is waiting for a routine or a watch, and a routine may turn out to have nothing to say.
        if self.config.slack.stream and not run.origin:
            hooks.follow = drafts.follow
        if not (run.origin or run.is_side):
            hooks.steering = added = AddedMessages(lease, run, self.admission.briefing, hooks.steps)
            await added.restore()
        try:
            async with drafts:
                result = await self.team.take_turn(turn, hooks, saver, self.control)
        except RequestGrew:
            async with lease.transaction() as conn:
                await take_continuation(conn, run, self.config.limits.series_gap)
        except NeedsApproval:
            async with lease.transaction() as conn:
                await endings.defer(conn, run)
        else:
            # One agent's pause hides that a parallel one was drained, with work still to do.
            if self.control.drain_requested and not isinstance(result, Answer):
                raise GraphDrained
            if isinstance(result, Answer):
                await endings.answer(lease, run, result, drafts.current)
            else:
                async with lease.transaction() as conn:
                    await set_state(conn, run, "paused")
        if run.state == "paused":
            await saver.aprune([run.thread_id])

    async def _turn(self, run: Run, rights: Rights) -> Turn:
        workspace, channel, _ = run.thread
        return Turn(
            id=f"{run.id}.{len(run.refs)}",
            thread_id=run.thread_id,
            workspace=workspace,
            channel=channel,
            asker=rights.asker,
            request=run.request or "",
            request_refs=(*run.refs, *run.added_refs),
            may_have_begun=run.is_resumed,
            private_tools=rights.private_tools,
            personal_tools=rights.personal_tools,
            setting=rights.setting,
            is_attended=run.origin is None,
            pending=await self._pending(run) if run.is_side else (),
        )

    async def _hooks(self, lease: RunLease, run: Run, rights: Rights) -> BotHooks:
        cards, steps = [], []
        if run.is_resumed:
            async with self.pool.connection() as conn:
                cards = await approvals.where(conn, "run_id = %s", run.id)
                steps = await steps_of(conn, run.id, detail_chars=CARD_DETAIL_CHARS)
        is_full_member = rights.asker.is_full_member
        gate = Gate(
            self.config, self.directory, self.ledger, lease, run.id, run.requester, is_full_member, run.origin
        )
        proposed_calls = {card.call_id for card in cards}
        return BotHooks(lease, run, gate, self.config.limits, proposed_calls, StepLog(lease, run, steps))

    async def _pending(self, run: Run) -> tuple[str, ...]:
        async with self.pool.connection() as conn:
            cards = await approvals.where(conn, "thread_id = %s AND state = 'pending'", run.thread_id)
        names = await self.directory.names(who for card in cards for who in [card.requester, *card.votes])
        return tuple(_describe(card, names) for card in cards) or ("A request that has just been decided.",)


def _describe(card: Approval, names: dict[str, str]) -> str:
    proposal = card.proposal
    if proposal.kind == "question":
        return f"A question about the request from {names[card.requester]}: {proposal.question}"
    arguments = {name: shorten(str(value), 2000) for name, value in proposal.arguments.items()}
    return (
        f"{proposal.tool} {json.dumps(arguments, ensure_ascii=False)}, asked for by {names[card.requester]}. "
        f"Needs {card.policy.quorum} of: {', '.join(card.policy.approvers)}. "
        f"Approved so far by: {', '.join(names[voter] for voter in card.votes) or 'nobody'}. "
        + " ".join(proposal.facts)
    )
