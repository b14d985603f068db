"""Hand a run the messages that its asker sends while it works. Those it never takes stay in the queue."""

import asyncio
from itertools import takewhile

from psycopg.rows import DictRow

from bot.database.rows import fetch_all
from bot.database.threads import RunLease
from bot.intake.commands import asks_for_help, without_viewing
from bot.intake.joining import say_where_it_went
from bot.runs.briefing import Briefing, record
from bot.runs.run import Run
from bot.runs.state import add_messages
from bot.runs.steps import StepLog
from graph.turn import Step

# While a card is open, a message may be its answer or be about it, so it waits for a side turn.
_WAITING = """
    SELECT * FROM inbox WHERE thread_id = %(thread)s AND author = %(asker)s AND state = 'waiting'
        AND NOT EXISTS (SELECT FROM approvals WHERE run_id = %(run)s AND state = 'pending')
    ORDER BY ts
"""
_TAKEN = """
    SELECT ref, history.text FROM history JOIN inbox USING (thread_id)
    WHERE thread_id = %s AND ref = ANY(%s) AND ts = ref AND state <> 'deleted' ORDER BY ts
"""


class AddedMessages:
    def __init__(self, lease: RunLease, run: Run, briefing: Briefing, steps: StepLog) -> None:
        self._lease = lease
        self._run = run
        self._briefing = briefing
        self._steps = steps
        self._taking = asyncio.Lock()
        self.taken: dict[str, str] = {}

    async def restore(self) -> None:
        """Read back what the run had taken before a pause or an interruption."""
        if self._run.added_refs:
            async with self._lease.pool.connection() as conn:
                rows = await fetch_all(conn, _TAKEN, [self._run.thread_id, self._run.added_refs])
            for row in rows:
                await self._add(row["ref"], row["text"])

    async def take(self) -> None:
        async with self._taking:  # parallel agents wait for the same messages
            if not self._steps.may_have_messages:
                return
            self._steps.may_have_messages = False
            run = self._run
            async with self._lease.pool.connection() as conn:
                wanted = {"thread": run.thread_id, "asker": run.requester, "run": run.id}
                rows = list(takewhile(self._can_steer, await fetch_all(conn, _WAITING, wanted)))
            if not rows:
                return
            entries = await self._briefing.entries(self._lease, run, rows)
            async with self._lease.transaction() as conn:
                # Some may have been deleted while their files were being fetched.
                still_waiting = await fetch_all(
                    conn,
                    "UPDATE inbox SET state = 'taken'"
                    " WHERE thread_id = %s AND ts = ANY(%s) AND state = 'waiting' RETURNING ts",
                    [run.thread_id, [row["ts"] for row in rows]],
                )
                refs = sorted(row["ts"] for row in still_waiting)
                await record(conn, rows, entries)
                await add_messages(conn, run, refs)
                await say_where_it_went(conn, run.thread_id, rows)
            for entry in entries:
                if entry.ref in refs:
                    await self._add(entry.ref, entry.text)

    def _can_steer(self, row: DictRow) -> bool:
        """A message from before the run began is a request of its own, and so is any that follows it."""
        is_typed = not (row["retry_of"] or row["origin"] or row["bot_name"])
        has_words = row["files"] or not asks_for_help(self._briefing.words_of(row))
        return bool(is_typed and has_words and row["received_at"] >= self._run.started_at)

    async def _add(self, ref: str, text: str) -> None:
        self.taken[ref] = text
        if (step_id := f"message:{ref}") not in self._steps:
            said = without_viewing(text)
            await self._steps.record(Step(step_id, None, "message", "Your message", said, "done"))
