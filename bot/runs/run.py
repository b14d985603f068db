"""A run: one request, from the moment it is taken up until it is answered."""

from datetime import datetime

from pydantic import BaseModel

from bot.database.rows import fetch_all, fetch_one
from bot.notices import Progress, RunState, StepRecord
from bot.notices.receipt import Usage
from bot.notices.routine import Origin
from bot.slack.thread_ids import ThreadKey
from graph.thread.postgres import Connection
from graph.turn import Asker, side_thread

# The card shows only the start of a task or a query. The rest opens from its Details button.
CARD_DETAIL_CHARS = 700


class Rights(BaseModel):
    asker: Asker
    private_tools: bool
    personal_tools: bool = False
    setting: str = ""
    has_session: bool = False
    """Whether Slack's agent view shows the run's status."""


class Run(BaseModel):
    id: int
    thread_id: str
    requester: str
    refs: list[str]
    added_refs: list[str] = []
    """The messages with which the asker steered the run."""
    request: str | None
    rights: Rights | None
    state: RunState
    is_side: bool
    has_news: bool
    epoch: int
    attempts: int
    tokens: int
    token_limit: int | None
    route: list[str]
    stopped_by: str | None
    started_at: datetime
    ended_at: datetime | None
    origin: Origin | None = None
    """Set if a routine or a watch made the request, so that nobody is present."""
    configs: list[str] = []
    """The fingerprint of each config under which it was worked on."""
    usage: dict[tuple[str, str], Usage] = {}
    """By agent and model, since the run was last taken up. It has a table of its own."""
    is_resumed: bool = False
    """Taken up again after a pause or an interruption. Not stored."""
    may_have_fetched_files: bool = True
    """Whether the thread has files from other channels. It is known only as the run begins."""
    has_drafts: bool = False
    """Part of an answer has been shown since the run was last taken up. Not stored."""

    @property
    def thread(self) -> ThreadKey:
        return ThreadKey.parse(self.thread_id)

    @property
    def is_open(self) -> bool:
        return self.state in ("running", "paused")

    @property
    def checkpoint_thread(self) -> str:
        return side_thread(self.thread_id) if self.is_side else self.thread_id

    def card(self, steps: list[StepRecord]) -> tuple[str, Progress]:
        """The progress card's key in the outbox, and what it is to show."""
        return f"progress:{self.id}", Progress(
            run_id=self.id,
            state=self.state,
            steps=steps,
            started_at=self.started_at,
            ended_at=self.ended_at,
            stopped_by=self.stopped_by,
        )


async def load_run(conn: Connection, run_id: int) -> Run | None:
    row = await fetch_one(conn, "SELECT * FROM runs WHERE id = %s", [run_id])
    return Run.model_validate(row) if row else None


async def open_runs(conn: Connection, thread_id: str) -> list[Run]:
    """At most two: a run, and a side turn beside it."""
    query = "SELECT * FROM runs WHERE thread_id = %s AND state IN ('running', 'paused') ORDER BY id"
    return [Run.model_validate(row) for row in await fetch_all(conn, query, [thread_id])]


async def steps_of(conn: Connection, run_id: int, *, detail_chars: int | None = None) -> list[StepRecord]:
    rows = await fetch_all(
        conn,
        """
        SELECT id, parent_id, kind, name, state, started_at, ended_at,
               coalesce(left(detail, %s), detail) AS detail
        FROM steps WHERE run_id = %s ORDER BY started_at, id
        """,
        [detail_chars, run_id],
    )
    return [StepRecord.model_validate(row) for row in rows]
