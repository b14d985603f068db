"""Record a run's steps as they happen, and keep its progress card in step with them."""

import asyncio
from datetime import UTC, datetime

from bot.database.rows import fetch_all
from bot.database.threads import RunLease, replaced_on_old_epoch
from bot.delivery import outbox
from bot.notices import StepRecord
from bot.runs.run import CARD_DETAIL_CHARS, Run
from bot.runs.state import SAVE_PROGRESS
from bot.runs.usage import SAVE_USAGE, usage_values
from graph.text import storable
from graph.turn import Step

# One statement, since it runs twice for every step. That is before every model call but the first, so it
# also looks for messages from the asker, and a run that nobody steers pays no statement for that.
_RECORD = f"""
    WITH step AS (
        INSERT INTO steps
        VALUES (%(run_id)s, %(workspace)s, %(id)s, %(parent_id)s, %(kind)s, %(name)s, %(detail)s, %(state)s,
                %(started_at)s, %(ended_at)s, %(result)s)
        ON CONFLICT (run_id, id) DO UPDATE SET state = excluded.state, ended_at = excluded.ended_at,
            result = excluded.result, detail = CASE WHEN excluded.detail = '' THEN '' ELSE steps.detail END
    ), run AS ({SAVE_PROGRESS}), used AS ({SAVE_USAGE}), card AS ({outbox.SHOW})
    SELECT assert_run_epoch(%(thread_id)s, %(run_id)s, %(epoch)s), EXISTS (
        SELECT FROM inbox WHERE author = %(asker)s AND state = 'waiting' AND thread_id = %(thread_id)s
    ) AS has_messages
"""


class StepLog:
    def __init__(self, lease: RunLease, run: Run, earlier: list[StepRecord]) -> None:
        self._lease = lease
        self._run = run
        self._steps = {step.id: step for step in earlier}
        self._writing = asyncio.Lock()
        self.may_have_messages = bool(earlier)
        """Whether the asker had messages waiting at the last step. A resumed run has to look."""

    def __contains__(self, step_id: str) -> bool:
        return step_id in self._steps

    @property
    def is_empty(self) -> bool:
        return not self._steps

    async def record(self, step: Step) -> None:
        async with self._writing:  # Otherwise an older card could overwrite a newer one.
            run, record = self._run, self._record_of(step)
            self._steps[step.id] = record.model_copy(update={"detail": record.detail[:CARD_DETAIL_CHARS]})
            if record.ended_at:
                run.attempts = 1  # A finished step is progress, so earlier interruptions no longer count.
            values = dict(record) | outbox.row(run.thread_id, *run.card([*self._steps.values()]))
            values |= {"run_id": run.id, "tokens": run.tokens, "attempts": run.attempts}
            values |= {"workspace": run.thread.workspace, "epoch": self._lease.epoch, "asker": run.requester}
            values |= {"result": storable(step.result), "configs": run.configs} | usage_values(run)
            with replaced_on_old_epoch():
                async with self._lease.pool.connection() as conn:
                    [found] = await fetch_all(conn, _RECORD, values)
            self.may_have_messages = found["has_messages"]

    def _record_of(self, step: Step) -> StepRecord:
        now, before = datetime.now(UTC), self._steps.get(step.id)
        # The approval card shows a gated call, and stays right if the call is edited.
        has_own_card = step.kind == "tool" and step.state == "waiting"
        return StepRecord(
            id=step.id,
            parent_id=step.parent_id,
            kind=step.kind,
            name=storable(step.name),
            detail="" if has_own_card else before.detail if before else storable(step.detail),
            state=step.state,
            started_at=before.started_at if before else now,
            ended_at=None if step.state in ("working", "waiting") else now,
        )
