"""Load and change approvals. Each change updates the card, in the caller's transaction."""

import json
from datetime import UTC, datetime
from typing import Any, LiteralString

from psycopg.types.json import Jsonb

from bot.approvals import audit
from bot.database.rows import fetch_all
from bot.delivery.outbox import send_once, show
from bot.notices import ApprovalCard, ApproverCall
from bot.notices.cards import ALLOWANCE, Approval, Outcome, State
from bot.queue.jobs import wake
from bot.slack.thread_ids import ThreadKey
from graph.thread.postgres import Connection


async def where(conn: Connection, condition: LiteralString, *values: object) -> list[Approval]:
    """Oldest first."""
    rows = await fetch_all(
        conn,
        "SELECT approvals.*, outcome, report FROM approvals LEFT JOIN actions ON approval_id = approvals.id"
        f" WHERE {condition} ORDER BY approvals.id",
        values,
    )
    return [Approval.model_validate(row) for row in rows]


async def load(conn: Connection, approval_id: int) -> Approval | None:
    return next(iter(await where(conn, "approvals.id = %s", approval_id)), None)


async def create(conn: Connection, approval: Approval) -> None:
    [row] = await fetch_all(
        conn,
        """
        INSERT INTO approvals (thread_id, run_id, call_id, requester, proposal, policy, state, expires_at,
                               called, remind_at, standing)
        VALUES (%(thread_id)s, %(run_id)s, %(call_id)s, %(requester)s, %(proposal)s, %(policy)s, %(state)s,
                %(expires_at)s, %(called)s, %(remind_at)s, %(standing)s)
        RETURNING id
        """,
        _columns(approval),
    )
    approval.id = row["id"]
    await audit.record(conn, approval, "requested", actor=approval.requester, note=approval.proposal.warning)
    await _show_card(conn, approval)


async def save(conn: Connection, approval: Approval) -> None:
    await conn.execute(
        """
        UPDATE approvals SET proposal = %(proposal)s, policy = %(policy)s, state = %(state)s,
            votes = %(votes)s, decided_by = %(decided_by)s, decided_at = %(decided_at)s, reason = %(reason)s,
            answer = %(answer)s, called = %(called)s, standing = %(standing)s
        WHERE id = %(id)s
        """,
        _columns(approval),
    )
    await _show_card(conn, approval)


async def close(
    conn: Connection, approval: Approval, state: State, *, by: str | None = None, reason: str | None = None
) -> None:
    approval.state, approval.decided_by, approval.reason = state, by, reason
    approval.decided_at = datetime.now(UTC)
    await save(conn, approval)
    await audit.record(conn, approval, state, actor=by, note=reason)
    if approval.called:
        await _close_calls(conn, approval)


async def decide(
    conn: Connection, approval: Approval, state: State, *, by: str | None = None, reason: str | None = None
) -> None:
    """Close the card, and have its run go on."""
    await close(conn, approval, state, by=by, reason=reason)
    if approval.proposal.tool == ALLOWANCE and state != "approved":
        for sibling in await where(conn, "run_id = %s AND state = 'pending'", approval.run_id):
            await close(conn, sibling, "withdrawn", by=by, reason="The request may use no more tokens.")
    await wake(conn, approval.thread_id)


async def begin_action(conn: Connection, approval: Approval, outcome: Outcome, report: str = "") -> None:
    """Write the ledger row. Its key fails the transaction if there already is one."""
    await conn.execute(
        "INSERT INTO actions (approval_id, workspace, outcome, report) VALUES (%s, %s, %s, %s)",
        [approval.id, ThreadKey.parse(approval.thread_id).workspace, outcome, report],
    )
    await _show_outcome(conn, approval, outcome, report)


async def end_action(conn: Connection, approval: Approval, outcome: Outcome, report: str) -> None:
    await conn.execute(
        "UPDATE actions SET outcome = %s, report = %s WHERE approval_id = %s", [outcome, report, approval.id]
    )
    await _show_outcome(conn, approval, outcome, report)


async def postpone_action(conn: Connection, approval: Approval, why: str) -> None:
    """Take back the ledger row of an action that has done nothing, so that its approval still holds."""
    await conn.execute("DELETE FROM actions WHERE approval_id = %s", [approval.id])
    approval.outcome = approval.report = None
    await audit.record(conn, approval, "postponed", note=why)
    await _show_card(conn, approval)


async def close_all(conn: Connection, run_id: int, *, by: str | None, reason: str) -> None:
    """Leave no live card behind a run that has ended."""
    for approval in await where(conn, "run_id = %s", run_id):
        if approval.state == "pending":
            await close(conn, approval, "withdrawn", by=by, reason=reason)
        elif approval.awaits_its_action:
            await begin_action(conn, approval, "skipped", reason)


async def vote(conn: Connection, approval: Approval, user: str) -> None:
    """Count an approval or an answer, and close the card once it has its quorum."""
    if user not in approval.votes:
        approval.votes.append(user)
        await audit.record(conn, approval, "voted", actor=user)
    if len(approval.votes) < approval.policy.quorum:
        await save(conn, approval)
    else:
        await decide(
            conn, approval, "answered" if approval.proposal.kind == "question" else "approved", by=user
        )


async def call_approvers(conn: Connection, approval: Approval, *, is_reminder: bool) -> None:
    for approver in approval.called:
        if approver not in approval.votes:
            key = f"approval:{approval.id}:{'reminder' if is_reminder else 'call'}:{approver}"
            await send_once(conn, approval.thread_id, key, _call(approval, approver, is_reminder=is_reminder))


async def _close_calls(conn: Connection, approval: Approval) -> None:
    """Have each direct message say how the request ended. The first release did not note where they are."""
    sent = await fetch_all(
        conn,
        "SELECT key FROM outbox WHERE thread_id = %s AND key ~ %s AND (ts IS NOT NULL OR due_at IS NOT NULL)",
        [approval.thread_id, f"^approval:{approval.id}:(call|reminder):[^:]+$"],
    )
    for row in sent:
        call = _call(approval, row["key"].rpartition(":")[2], is_reminder=":reminder:" in row["key"])
        await show(conn, approval.thread_id, row["key"], call)


def _call(approval: Approval, approver: str, *, is_reminder: bool) -> ApproverCall:
    return ApproverCall(
        to=approver,
        requester=approval.requester,
        tool=approval.proposal.tool,
        expires_at=approval.expires_at,
        is_reminder=is_reminder,
        is_question=approval.proposal.kind == "question",
        state=approval.state,
        decided_by=approval.decided_by,
    )


async def _show_outcome(conn: Connection, approval: Approval, outcome: Outcome, report: str) -> None:
    approval.outcome, approval.report = outcome, report
    await audit.record(conn, approval, outcome, note=report or None)
    await _show_card(conn, approval)


async def _show_card(conn: Connection, approval: Approval) -> None:
    await show(conn, approval.thread_id, f"approval:{approval.id}", ApprovalCard(approval=approval))


def _columns(approval: Approval) -> dict[str, Any]:
    return dict(approval) | {
        "proposal": json.dumps(approval.proposal.model_dump(mode="json")),
        "policy": Jsonb(approval.policy.model_dump()),
        "answer": json.dumps(approval.answer),
        "standing": approval.standing and approval.standing.model_dump_json(),
    }
