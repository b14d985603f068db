"""Everything that the bot shows in Slack, as typed values. The outbox stores them as JSON."""

from datetime import datetime
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, Field, TypeAdapter

from bot.notices.cards import Approval, State
from bot.notices.routine import RoutinePaused, RoutineRun, RoutineUnposted

RunState = Literal["running", "paused", "done", "failed", "stopped", "deferred", "refused"]


class StepRecord(BaseModel, frozen=True):
    id: str
    parent_id: str | None
    kind: Literal["delegation", "tool", "message"]
    name: str
    detail: str
    state: Literal["working", "waiting", "done", "failed", "declined"]
    started_at: datetime
    ended_at: datetime | None = None


class Progress(BaseModel):
    kind: Literal["progress"] = "progress"
    run_id: int
    state: RunState
    steps: list[StepRecord]
    started_at: datetime
    ended_at: datetime | None = None
    stopped_by: str | None = None
    awaits_an_answer: bool = False
    """Paused for a question or a sign-in, as opposed to an approval."""


class AnswerPart(BaseModel):
    kind: Literal["answer"] = "answer"
    run_id: int
    markdown: str
    is_last: bool


class Draft(BaseModel):
    """The start of an answer that is still being written. The answer's first part takes over its row."""

    kind: Literal["draft"] = "draft"
    run_id: int
    markdown: str
    to: str
    to_team: str | None
    state: Literal["writing", "stopped", "withdrawn"] = "writing"


class AnswerFile(BaseModel):
    """A whole answer that is too long for a few messages."""

    kind: Literal["answer_file"] = "answer_file"
    run_id: int
    markdown: str
    unposted_parts: list[str]
    """Posted after all, should Slack refuse the file."""


class StatusMessage(BaseModel):
    """A line of the bot's own. The text is shown literally."""

    kind: Literal["remark"] = "remark"
    text: str
    to: str | None = None
    retry_run: int | None = None


class Help(BaseModel):
    kind: Literal["help"] = "help"
    members: dict[str, str] = {}
    """The description of each member of the channel's team."""
    sources: list[str] = []
    """The databases and services that are on here."""
    is_direct: bool = False


class Ephemeral(BaseModel):
    """Seen by one person only."""

    kind: Literal["whisper"] = "whisper"
    text: str
    to: str
    in_thread: bool = True


class ApprovalCard(BaseModel):
    kind: Literal["approval"] = "approval"
    approval: Approval


class PrivatePrompt(BaseModel):
    """The part of a card that only its requester sees."""

    kind: Literal["private_prompt"] = "private_prompt"
    approval: Approval
    link: str


class ApproverCall(BaseModel):
    """A direct message to an approver. It holds no arguments: they may not be in the channel."""

    kind: Literal["approver_call"] = "approver_call"
    to: str
    requester: str
    tool: str
    expires_at: datetime
    is_reminder: bool
    is_question: bool = False
    state: State = "pending"
    decided_by: str | None = None


class Undelivered(BaseModel):
    """Tells the asker why a reply is not in the thread. What it said may not belong in a direct message."""

    kind: Literal["undelivered"] = "undelivered"
    to: str
    error: str
    will_retry: bool
    may_have_arrived: bool


class Upload(BaseModel):
    kind: Literal["upload"] = "upload"
    name: str


class Acknowledgement(BaseModel):
    """The reaction that acknowledges a request."""

    EMOJI: ClassVar[str] = "eyes"

    kind: Literal["seen"] = "seen"
    ts: str


class DuplicateCheck(BaseModel):
    """Delete any second copy of a post whose fate was once unknown."""

    kind: Literal["duplicate_check"] = "duplicate_check"
    key: str
    keep_ts: str
    since: datetime


class StrayStreamCheck(BaseModel):
    """Delete any stream that Slack began without saying so, or that a post has replaced."""

    kind: Literal["stray_stream_check"] = "stray_stream_check"
    since: datetime


class SessionStatus(BaseModel):
    """A thread's status in Slack's agent view. Slack keeps the first title and initiator that it gets."""

    kind: Literal["session"] = "session"
    status: Literal["processing", "suspended", "active"]
    title: str | None
    initiator: str


ThreadPost = Progress | AnswerPart | Draft | StatusMessage | Help | ApprovalCard | RoutineRun | RoutinePaused
Notice = (
    ThreadPost
    | AnswerFile
    | Ephemeral
    | PrivatePrompt
    | ApproverCall
    | Undelivered
    | RoutineUnposted
    | Upload
    | Acknowledgement
    | DuplicateCheck
    | StrayStreamCheck
    | SessionStatus
)

NOTICE: TypeAdapter[Notice] = TypeAdapter(Annotated[Notice, Field(discriminator="kind")])
