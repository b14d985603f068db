"""Whatever waits for a person, as it is stored and as its card shows it."""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel

from bot.slack.thread_ids import ThreadKey
from graph.turn import Private

ALLOWANCE = "token_allowance"
"""Stands in for a tool's name on the card that asks whether a costly run may go on."""

State = Literal["pending", "approved", "answered", "rejected", "expired", "withdrawn", "impossible"]
Outcome = Literal["started", "done", "failed", "unknown", "outdated", "skipped"]
Kind = Literal["action", "review", "question"]
"""Once approved, an action is performed by the ledger, and a reviewed call by the code that asked."""


class Proposal(BaseModel, frozen=True):
    """What people are asked to approve or answer. An edit makes a new one."""

    kind: Kind = "action"
    tool: str
    """What would run, or the tool or graph that asks the question."""
    rule: str | None = None
    """The name under `[approvals]` that says who decides, if it is not the tool's."""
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
    """Those of the first revision."""
    is_editable: bool = True
    requester_counts: bool = True
    """False for a guest, whom the role "requester" does not make an approver."""
    question: str = ""
    options: tuple[str, ...] = ()
    only_options: bool = False
    private: Private | None = None
    is_personal: bool = False

    @property
    def is_for_ledger(self) -> bool:
        """Whether approving it has the ledger call a tool."""
        return self.kind == "action" and self.tool != ALLOWANCE

    @property
    def is_form(self) -> bool:
        """A form's fields are `argument_schema`, and `arguments` is what they hold at first."""
        return self.kind == "question" and bool(self.argument_schema.get("properties"))


class Policy(BaseModel, frozen=True):
    approvers: tuple[str, ...]
    quorum: int
    allow_requester: bool
    guest_may_answer: bool = False
    """Anyone who is served can answer a question that is put to them alone."""

    @property
    def groups(self) -> list[str]:
        return [who for who in self.approvers if who.startswith("S")]

    def leaves_it_to(self, requester: str) -> bool:
        """Whether the requester decides alone, as far as that shows without asking Slack."""
        is_named = not {"requester", "members", requester}.isdisjoint(self.approvers)
        return is_named and self.allow_requester and self.quorum == 1


class Standing(BaseModel):
    """The terms on which a routine may repeat a call unasked, and what has become of them."""

    routine_id: int
    revision: int
    may_vary: tuple[str, ...]
    lasts: timedelta
    most_uses: int
    votes: list[str] = []
    """Those of the card's voters who chose to allow it for the routine."""
    grant_id: int | None = None
    until: datetime | None = None
    is_use: bool = False
    """Whether the card rests on the grant, and so was never put to anyone."""
    use: int | None = None
    """Which use that was, once the ledger has counted it."""
    ended_because: str | None = None
    ended_by: str | None = None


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
    answer: Any = None
    """What those in `votes` answered to a question."""
    created_at: datetime | None = None
    expires_at: datetime
    called: list[str] = []
    remind_at: datetime | None = None
    outcome: Outcome | None = None
    report: str | None = None
    standing: Standing | None = None

    @property
    def channel(self) -> str:
        return ThreadKey.parse(self.thread_id).channel

    @property
    def requesters(self) -> set[str]:
        """Whoever edits counts as a requester of that revision."""
        return {self.requester, self.proposal.editor or self.requester}

    @property
    def is_overdue(self) -> bool:
        return self.state == "pending" and self.expires_at <= datetime.now(UTC)

    @property
    def may_have_run(self) -> bool:
        return self.outcome in ("started", "done", "unknown")

    @property
    def awaits_its_action(self) -> bool:
        return self.proposal.is_for_ledger and self.state == "approved" and self.outcome is None
