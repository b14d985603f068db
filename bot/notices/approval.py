"""An approval, as it is stored and as its card shows it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from bot.slack.thread_ids import ThreadKey

ALLOWANCE = "token_allowance"
"""Stands in for a tool's name on the card that asks whether a costly run may go on."""

State = Literal["pending", "approved", "rejected", "expired", "withdrawn", "impossible"]
Outcome = Literal["started", "done", "failed", "unknown", "outdated", "skipped"]


class Proposal(BaseModel, frozen=True):
    """What people are asked to approve. An edit makes a new one."""

    tool: str
    path: tuple[str, ...] = ()
    argument_schema: dict[str, Any] = {}
    arguments: dict[str, Any] = {}
    facts: tuple[str, ...] = ()
    pins: dict[str, Any] = {}
    escalation: str | None = None
    warning: str | None = None
    """Why people are being asked a second time."""
    revision: int = 1
    editor: str | None = None
    previous_arguments: dict[str, Any] | None = None


class Policy(BaseModel, frozen=True):
    approvers: tuple[str, ...]
    quorum: int
    allow_requester: bool


class Approval(BaseModel):
    id: int = 0
    thread_id: str
    run_id: int
    call_id: str
    requester: str
    proposal: Proposal
    policy: Policy
    """As the card last showed it. A click is judged by the config of that moment."""
    state: State = "pending"
    votes: list[str] = []
    decided_by: str | None = None
    decided_at: datetime | None = None
    reason: str | None = None
    expires_at: datetime
    called: list[str] = []
    remind_at: datetime | None = None
    outcome: Outcome | None = None
    report: str | None = None

    @property
    def channel(self) -> str:
        return ThreadKey.parse(self.thread_id).channel

    @property
    def requesters(self) -> set[str]:
        """Whoever edits counts as a requester of that revision."""
        return {self.requester, self.proposal.editor or self.requester}

    @property
    def may_have_run(self) -> bool:
        return self.outcome in ("started", "done", "unknown")

    @property
    def awaits_its_action(self) -> bool:
        return self.state == "approved" and self.outcome is None and self.proposal.tool != ALLOWANCE
