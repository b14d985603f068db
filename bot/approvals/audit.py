"""The audit trail: every request, vote, answer, refused click, edit, expiry and outcome."""

import hashlib
import json
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any, Literal, get_args

from bot.notices.cards import Approval, Outcome, State
from bot.runtime.metrics import APPROVAL_EVENTS
from graph.thread.postgres import Connection

GrantEvent = Literal["granted", "used", "revoked", "voided"]
Event = Literal["requested", "voted", "refused", "edited", "postponed"] | GrantEvent | State | Outcome

EVENTS = [event for kind in get_args(Event) for event in get_args(kind) if event != "pending"]
FIELDS = (
    *("id", "at", "workspace", "channel", "thread_id", "approval_id", "revision", "event"),
    *("actor", "requester", "tool", "arguments", "arguments_sha256", "note"),
)


def fingerprint(arguments: dict[str, Any]) -> str:
    canonical = json.dumps(arguments, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(canonical.encode()).hexdigest()


async def record(
    conn: Connection, approval: Approval, event: Event, *, actor: str | None = None, note: str | None = None
) -> None:
    proposal, arguments = approval.proposal, approval.proposal.arguments
    if proposal.kind == "question":
        arguments = {"question": proposal.question, "options": proposal.options}
        if event in ("voted", "answered"):
            answer = approval.answer
            note = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
    await conn.execute(
        """
        WITH entry AS (
            INSERT INTO audit (thread_id, approval_id, revision, event, actor, requester, tool,
                               arguments_sha256)
            VALUES (%(thread_id)s, %(id)s, %(revision)s, %(event)s, %(actor)s, %(requester)s, %(tool)s,
                    %(hash)s)
            RETURNING id, thread_id
        )
        INSERT INTO audit_details (audit_id, thread_id, arguments, note)
        SELECT id, thread_id, %(arguments)s::json, %(note)s FROM entry
        """,
        {
            "thread_id": approval.thread_id,
            "id": approval.id,
            "revision": proposal.revision,
            "event": event,
            "actor": actor,
            "requester": approval.requester,
            "tool": proposal.tool,
            "hash": fingerprint(arguments),
            # Each revision's arguments are kept once. Other entries name them by their hash.
            "arguments": json.dumps(arguments) if event in ("requested", "edited") else None,
            "note": note,
        },
    )
    APPROVAL_EVENTS.labels(event).inc()


async def entries(
    conn: Connection,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    channel: str | None = None,
    user: str | None = None,
    tool: str | None = None,
    event: str | None = None,
    approval_id: int | None = None,
) -> AsyncIterator[dict[str, Any]]:
    """Oldest first. `user` matches both who acted and who asked."""
    query = """
        SELECT audit.*, arguments, note FROM audit LEFT JOIN audit_details ON audit_id = audit.id
        WHERE at >= coalesce(%s, '-infinity'::timestamptz) AND at < coalesce(%s, 'infinity'::timestamptz)
          AND channel = coalesce(%s, channel) AND coalesce(%s, requester) IN (requester, actor)
          AND tool = coalesce(%s, tool) AND event = coalesce(%s, event)
          AND approval_id = coalesce(%s, approval_id)
        ORDER BY audit.id
    """
    async for row in conn.cursor().stream(query, [since, until, channel, user, tool, event, approval_id]):
        yield {field: row[field] for field in FIELDS}
