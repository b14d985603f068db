"""A routine, as it is stored and as Slack shows it."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel

NOTHING_TO_REPORT = "Nothing to report."
"""The answer with which a routine's run ends in silence."""


class Routine(BaseModel):
    id: int
    workspace: str
    channel: str
    owner: str
    request: str
    cron: str
    time_zone: str
    revision: int
    next_at: datetime | None
    is_wanted_now: bool
    pause_reason: str | None
    failures: int
    last_outcome: Literal["posted", "quiet", "stopped", "failed"] | None
    running_in: str | None
    answered_in: str | None
    phase: Literal["idle", "working", "waiting", "ended"]
    """Of its latest run, which has "ended" until the scheduler has recorded how."""

    def is_due(self, now: datetime) -> bool:
        return self.pause_reason is None and self.next_at is not None and self.next_at <= now


class Origin(BaseModel, frozen=True):
    """Where a request came from that no person made just then: a routine, or else a watch."""

    setting: str
    """What the agents are told about that."""
    routine_id: int | None = None
    revision: int | None = None
    next_at: datetime | None = None
    """The routine's next run, by which this one's cards expire."""
    usual_gap: timedelta | None = None
    """The average time between its runs, if it repeats."""


class RoutineRun(BaseModel):
    """The first message of a run's thread."""

    kind: Literal["routine_run"] = "routine_run"
    routine: Routine
    schedule: str
    late_for: datetime | None


class RoutinePaused(BaseModel):
    kind: Literal["routine_paused"] = "routine_paused"
    routine: Routine


class RoutineUnposted(BaseModel):
    """Tells the owner directly of a routine that was paused because its channel takes no posts."""

    kind: Literal["routine_unposted"] = "routine_unposted"
    to: str
    routine: Routine
