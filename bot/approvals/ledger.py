"""Perform an approved action once: write that it has started, do it, write how it ended."""

import asyncio
import logging
import time
from contextvars import ContextVar
from datetime import timedelta

import psycopg

from bot.approvals import standing, store
from bot.database.rows import fetch_one
from bot.database.threads import Lease, locked
from bot.notices.cards import Approval, Outcome
from bot.runtime.background import cancel, start_task
from graph.errors import OutcomeUnknown, Postponed, PreviewOutdated, ToolError
from graph.text import shorten, storable
from graph.thread import history
from graph.thread.postgres import Connection, Pool
from graph.turn import Action

log = logging.getLogger(__name__)

INTERRUPTED = "I was interrupted while doing this, so it may or may not have happened."
LONGEST_ACTION = timedelta(minutes=30)
# A commit that seems to take longer than this may mean that the process stood still and was replaced.
_SUSPICIOUS_PAUSE_SECONDS = 0.5

is_performing: ContextVar[bool] = ContextVar("is_performing", default=False)
"""Whether the current task is carrying out an approved action."""


class Ledger:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._under_way: set[asyncio.Task[None]] = set()

    async def perform(self, lease: Lease, approval: Approval, action: Action) -> None:
        # Stopping the run must not cut an action off halfway, or its outcome would be unknown.
        await asyncio.shield(start_task(self._perform_once(lease, approval, action), self._under_way))

    async def finish(self, *, within: float) -> None:
        await cancel(self._under_way, after=within)

    async def _perform_once(self, lease: Lease, approval: Approval, action: Action) -> None:
        began = time.monotonic()
        async with lease.transaction() as conn:
            current = await store.load(conn, approval.id)
            if not (current and current.awaits_its_action):
                return
            if not await standing.count_use(conn, current):
                await store.begin_action(conn, current, "outdated", standing.NO_LONGER_HOLDS)
                return
            await store.begin_action(conn, current, "started")
        if time.monotonic() - began > _SUSPICIOUS_PAUSE_SECONDS:
            async with self._pool.connection() as conn:
                await lease.check(conn)
        is_performing.set(True)
        outcome, report = await _attempt(approval, action)
        while True:
            try:
                await self._record(approval, outcome, storable(report))
                return
            except psycopg.OperationalError:
                log.warning("waiting for Postgres, to record the outcome of approval %s", approval.id)
                await asyncio.sleep(0.5)

    async def _record(self, approval: Approval, outcome: Outcome | None, report: str) -> None:
        """Allowed under any epoch: what really happened is worth knowing, however late."""
        async with locked(self._pool, approval.thread_id) as conn:
            cards = await store.where(conn, "run_id = %s AND call_id = %s", approval.run_id, approval.call_id)
            for card in cards:
                if card.id == approval.id:
                    await _end(conn, card, outcome, report)
                elif outcome == "done" and card.state == "pending":
                    await store.decide(
                        conn, card, "withdrawn", reason="The first attempt went through after all."
                    )
                elif outcome == "done" and card.awaits_its_action:
                    await store.begin_action(
                        conn, card, "skipped", "The first attempt went through after all."
                    )


async def _end(conn: Connection, card: Approval, outcome: Outcome | None, report: str) -> None:
    query = "SELECT id FROM runs WHERE id = %s AND ended_at IS NOT NULL"
    has_run_ended = await fetch_one(conn, query, [card.run_id])
    if outcome:
        await store.end_action(conn, card, outcome, report)
    elif card.outcome == "started" and not has_run_ended:
        await store.postpone_action(conn, card, report)
    else:
        await store.end_action(conn, card, "skipped", "It was waiting for the person who asked.")
    if has_run_ended:  # No agent will hear of it otherwise.
        text = f"{card.proposal.tool} has since ended ({card.outcome}): {shorten(card.report or '', 200)}"
        await history.record(
            conn, card.thread_id, [history.Entry(f"action:{card.id}", history.WORK_LOG, text)]
        )


async def _attempt(approval: Approval, action: Action) -> tuple[Outcome | None, str]:
    """No outcome means that the action was postponed."""
    try:
        async with asyncio.timeout(LONGEST_ACTION.total_seconds()):
            return "done", await action.perform(approval.proposal.arguments, approval.proposal.pins)
    except Postponed as error:
        return None, str(error)
    except PreviewOutdated as error:
        return "outdated", str(error)
    except OutcomeUnknown as error:
        return "unknown", str(error)
    except ToolError as error:
        return "failed", str(error)
    except Exception:
        log.exception("the action of approval %s broke off", approval.id)
        return "unknown", INTERRUPTED
