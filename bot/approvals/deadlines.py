"""Remind approvers, expire cards, and mark as unknown the actions that never recorded an outcome."""

from datetime import UTC, datetime, timedelta

from bot.approvals import store
from bot.approvals.ledger import INTERRUPTED, LONGEST_ACTION
from bot.database.threads import locked
from bot.delivery.outbox import send_once
from bot.notices import StatusMessage
from bot.notices.cards import Approval
from graph.thread.postgres import Connection, Pool

_DUE = """approvals.id IN (
    SELECT id FROM approvals WHERE state = 'pending' AND least(expires_at, remind_at) <= %s
    UNION SELECT approval_id FROM actions WHERE outcome = 'started' AND started_at < %s)"""


async def meet_deadlines(pool: Pool) -> None:
    now = datetime.now(UTC)
    async with pool.connection() as conn:
        due = await store.where(conn, _DUE, now, now - LONGEST_ACTION - timedelta(minutes=1))
    for seen in due:
        async with locked(pool, seen.thread_id) as conn:
            # If it has changed, a click or another replica came first.
            if await store.load(conn, seen.id) == seen:
                await _move_on(conn, seen, now)


async def _move_on(conn: Connection, approval: Approval, now: datetime) -> None:
    if approval.outcome == "started":
        await store.end_action(conn, approval, "unknown", INTERRUPTED)
        status = StatusMessage(
            to=approval.requester, text=f"Outcome unknown: {approval.proposal.tool}. {INTERRUPTED}"
        )
        await send_once(conn, approval.thread_id, f"approval:{approval.id}:unknown", status)
    elif approval.expires_at <= now:
        await store.decide(conn, approval, "expired")
    else:
        await conn.execute("UPDATE approvals SET remind_at = NULL WHERE id = %s", [approval.id])
        await store.call_approvers(conn, approval, is_reminder=True)
