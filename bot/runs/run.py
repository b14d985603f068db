"""A run: one request, from the moment it is taken up until it is answered."""

from datetime import datetime

from pydantic import BaseModel

from bot.approvals import store as approvals
from bot.database.rows import fetch_all, fetch_one
from bot.delivery.outbox import show
from bot.notices import Progress, RunState, StepRecord
from bot.runs.pruning import prune_checkpoints
from bot.runs.work_log import log_work
from bot.slack.thread_ids import ThreadKey
from graph.thread.postgres import Connection
from graph.turn import Asker

# The card shows only the start of a task or a query. The rest opens from its Details button.
CARD_DETAIL_CHARS = 700

_WHY_CARDS_CLOSE = {
    "stopped": "The run was stopped.",
    "failed": "The run failed.",
    "done": "The run ended without it. If the team's set-up has changed, please ask again.",
}


class Rights(BaseModel):
    asker: Asker
    private_tools: bool


class Run(BaseModel):
    id: int
    thread_id: str
    requester: str
    refs: list[str]
    request: str | None
    rights: Rights | None
    state: RunState
    is_side: bool
    has_news: bool
    attempts: int
    tokens: int
    token_limit: int | None
    route: list[str]
    stopped_by: str | None
    started_at: datetime
    ended_at: datetime | None
    is_resumed: bool = False
    """Taken up again after a pause or an interruption. Not stored."""

    @property
    def thread(self) -> ThreadKey:
        return ThreadKey.parse(self.thread_id)

    @property
    def is_open(self) -> bool:
        return self.state in ("running", "paused")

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


async def set_state(conn: Connection, run: Run, state: RunState, *, stopped_by: str | None = None) -> None:
    """The run's cards follow in the same transaction, so none can say "working" after the end."""
    run.state, run.stopped_by = state, stopped_by
    [row] = await fetch_all(
        conn,
        "UPDATE runs SET state = %s, stopped_by = %s, tokens = %s, route = %s,"
        " ended_at = CASE WHEN NOT %s THEN now() END WHERE id = %s RETURNING ended_at",
        [state, stopped_by, run.tokens, run.route, run.is_open, run.id],
    )
    run.ended_at = row["ended_at"]
    if steps := await steps_of(conn, run.id, detail_chars=CARD_DETAIL_CHARS):  # a direct reply has no card
        await show(conn, run.thread_id, *run.card(steps))
        await log_work(conn, run.thread_id, run.id, state, steps)
    if not run.is_open:
        await prune_checkpoints(conn, run.thread_id, side=run.is_side)
    if reason := _WHY_CARDS_CLOSE.get(state):
        await approvals.close_all(conn, run.id, by=stopped_by, reason=reason)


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
