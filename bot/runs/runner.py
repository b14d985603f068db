"""Work through one thread: take up each run in turn, and drive the graph until it answers or pauses."""

import asyncio
import json
import logging
import time
from dataclasses import dataclass, field

import psycopg
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl

from bot.access import allows_private_tools, why_not_served
from bot.approvals import store as approvals
from bot.approvals.approval import Approval
from bot.approvals.gate import Gate
from bot.approvals.ledger import Ledger
from bot.logs import current_run, current_thread
from bot.metrics import RUN_SECONDS
from bot.runs import endings
from bot.runs.allowances import why_out_of_tokens
from bot.runs.briefing import Briefing
from bot.runs.checkpoints import FencedSaver
from bot.runs.deletions import erase_deleted
from bot.runs.host import NeedsApproval, RequestGrew, RunHost
from bot.runs.picking import extend_request, has_work, next_run
from bot.runs.run import CARD_DETAIL_CHARS, Run, set_state, steps_of
from bot.runs.steps import StepLog
from bot.slack.client import SlackTrouble
from bot.slack.directory import Directory, Person
from bot.threads import Lease, Replaced, raise_epoch
from graph.config.schema import Config
from graph.errors import TurnFailed
from graph.postgres import Pool
from graph.team import Team
from graph.text import shorten
from graph.turn import Answer, Asker, Turn

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 5


@dataclass
class Runner:
    pool: Pool
    config: Config
    team: Team
    directory: Directory
    briefing: Briefing
    ledger: Ledger
    control: RunControl = field(default_factory=RunControl)
    at_work: dict[Lease, asyncio.Task[None]] = field(default_factory=dict)

    async def work_through(self, thread_id: str) -> None:
        current_thread.set(thread_id)
        async with self.pool.connection() as conn:
            epoch = await raise_epoch(conn, thread_id)
        if epoch is None:
            return
        lease = Lease(self.pool, thread_id, epoch)
        self.at_work[lease] = task = asyncio.create_task(self._work(lease))
        try:
            await task
        except Replaced:
            log.info("left the thread to its next job")
        except GraphDrained:
            log.info("paused at a checkpoint, to shut down")
        except psycopg.OperationalError as error:
            log.warning("lost Postgres, so the run will resume from its checkpoint: %s", error)
        finally:
            self.at_work.pop(lease, None)

    async def _work(self, lease: Lease) -> None:
        while not self.control.drain_requested:
            async with lease.transaction() as conn:
                await erase_deleted(conn, lease.thread_id)
                run = await next_run(conn, lease.thread_id, self.config.limits.series_gap)
            if run is None:
                return
            current_run.set(run.id)
            began = time.monotonic()
            await self._see_through(lease, run)
            RUN_SECONDS.labels(run.state).observe(time.monotonic() - began)
            log.info("run is %s", run.state)
            async with self.pool.connection() as conn:
                if not await has_work(conn, lease.thread_id):
                    return

    async def _see_through(self, lease: Lease, run: Run) -> None:
        """The one place where failures become messages."""
        try:
            if run.attempts > MOST_ATTEMPTS:
                raise TurnFailed(
                    f"I was interrupted {MOST_ATTEMPTS} times at the same point, so I've given up."
                )
            person = await self.directory.person(run.requester)
            if run.request is not None or await self._admit(lease, run, person):
                await self._take_turn(lease, run, person)
            return
        except (Replaced, GraphDrained, psycopg.OperationalError):
            raise
        except TurnFailed as failure:
            why = str(failure)
        except SlackTrouble as trouble:
            why = f"Slack wouldn't tell me who is asking ({trouble}), so I couldn't start."
        except Exception:
            log.exception("run failed")
            why = f"Something went wrong on my side. My log has the cause, under run {run.id}."
        async with lease.transaction() as conn:
            await endings.fail(conn, run, why)

    async def _admit(self, lease: Lease, run: Run, person: Person) -> bool:
        """Get the request ready for the team, or else end the run."""
        if not person.is_bot and (why := await why_not_served(self.config.access, self.directory, person)):
            async with lease.transaction() as conn:
                await endings.refuse(conn, run, why)
        elif why := await why_out_of_tokens(self.pool, self.config.limits, person, run.thread.channel):
            async with lease.transaction() as conn:
                await endings.decline_for_today(conn, run, why)
        else:
            run.request = await self.briefing.prepare(lease, run)
        return run.is_open

    async def _take_turn(self, lease: Lease, run: Run, person: Person) -> None:
        if not run.request:
            async with lease.transaction() as conn:
                await endings.offer_help(conn, run)
            return
        turn, saver = await self._turn(run, person), FencedSaver(lease)
        try:
            result = await self.team.take_turn(turn, await self._host(lease, run), saver, self.control)
        except RequestGrew:
            async with lease.transaction() as conn:
                await extend_request(conn, run, self.config.limits.series_gap)
        except NeedsApproval:
            async with lease.transaction() as conn:
                await endings.defer(conn, run)
        else:
            async with lease.transaction() as conn:
                if isinstance(result, Answer):
                    await endings.answer(conn, run, result)
                else:
                    await set_state(conn, run, "paused")
        if run.state == "paused":
            await saver.aprune([run.thread_id])

    async def _turn(self, run: Run, person: Person) -> Turn:
        workspace, channel, _ = run.thread
        return Turn(
            id=f"{run.id}.{len(run.refs)}",
            thread_id=run.thread_id,
            workspace=workspace,
            channel=channel,
            asker=Asker(person.id, person.name, person.time_zone, person.is_full_member),
            request=run.request or "",
            request_refs=tuple(run.refs),
            may_have_begun=run.is_resumed,
            private_tools=await allows_private_tools(self.config.access, self.directory, person, channel),
            pending=await self._pending(run) if run.is_side else (),
        )

    async def _host(self, lease: Lease, run: Run) -> RunHost:
        cards, steps = [], []
        if run.is_resumed:
            async with self.pool.connection() as conn:
                cards = await approvals.where(conn, "run_id = %s", run.id)
                steps = await steps_of(conn, run.id, detail_chars=CARD_DETAIL_CHARS)
        gate = Gate(self.config, self.directory, self.ledger, lease, run.id, run.requester)
        proposed_calls = {card.call_id for card in cards}
        return RunHost(lease, run, gate, self.config.limits, proposed_calls, StepLog(lease, run, steps))

    async def _pending(self, run: Run) -> tuple[str, ...]:
        async with self.pool.connection() as conn:
            cards = await approvals.where(conn, "thread_id = %s AND state = 'pending'", run.thread_id)
        names = await self.directory.names(who for card in cards for who in [card.requester, *card.votes])
        return tuple(_describe(card, names) for card in cards) or ("A request that has just been decided.",)


def _describe(card: Approval, names: dict[str, str]) -> str:
    proposal = card.proposal
    arguments = {name: shorten(str(value), 2000) for name, value in proposal.arguments.items()}
    return (
        f"{proposal.tool} {json.dumps(arguments, ensure_ascii=False)}, asked for by {names[card.requester]}. "
        f"Needs {card.policy.quorum} of: {', '.join(card.policy.approvers)}. "
        f"Approved so far by: {', '.join(names[voter] for voter in card.votes) or 'nobody'}. "
        + " ".join(proposal.facts)
    )
