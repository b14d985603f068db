"""Stop, Retry and ratings: what people do to a run from outside, without waiting in its queue."""

import asyncio
import time
from dataclasses import dataclass
from decimal import Decimal

from psycopg.types.json import Jsonb

from bot.approvals import audit
from bot.approvals import store as approvals
from bot.approvals.decisions import Decisions
from bot.approvals.refusals import Erased, Refused
from bot.database.rows import fetch_all, fetch_one
from bot.database.threads import locked
from bot.delivery.outbox import resend_session, send_once, show
from bot.intake.incoming import IncomingMessage
from bot.notices import Ephemeral, StatusMessage
from bot.queue.jobs import wake
from bot.runs import state
from bot.runs.run import Run, load_run, open_runs
from bot.slack.access import why_not_served
from bot.slack.client import SlackError
from bot.slack.directory import Directory, Person
from bot.slack.thread_ids import is_direct
from graph.config.schema import Config
from graph.text.framing import clean
from graph.thread.postgres import Connection, Pool


@dataclass(frozen=True)
class Controls:
    pool: Pool
    config: Config
    directory: Directory
    decisions: Decisions

    async def stop_run(self, run_id: int, user: str) -> None:
        run = await self._load(run_id)
        await self._require_right_to_stop(run, user)
        async with locked(self.pool, run.thread_id) as conn:
            if not await _stop(conn, run.id, user):
                raise Refused("That run has already ended.")

    async def stop_deleted_requests(self, conn: Connection, thread_id: str) -> None:
        """Deleting every message of a request takes the request back."""
        for run in await open_runs(conn, thread_id):
            query = "SELECT ts FROM inbox WHERE thread_id = %s AND ts = ANY(%s) AND state <> 'deleted'"
            if not await fetch_one(conn, query, [thread_id, run.refs]):
                await _stop(conn, run.id, None)

    async def stop_by_message(self, message: IncomingMessage) -> None:
        thread_id, refusal = message.thread.id, None
        try:
            for target in await self._threads_to_stop(message):
                await self._stop_thread(target, message.author, message.ts)
        except Refused as error:
            refusal = Ephemeral(
                text=str(error), to=message.author, in_thread=message.ts != message.thread.root
            )
        async with locked(self.pool, thread_id) as conn:
            await conn.execute(
                "UPDATE inbox SET state = 'taken' WHERE thread_id = %s AND ts = %s AND state = 'stop'",
                [thread_id, message.ts],
            )
            # It shares its key with "Stopped.", so a second event for this message cannot contradict that.
            if refusal:
                await send_once(conn, thread_id, f"stop:{message.ts}", refusal)

    async def stop_session(self, thread_id: str, user: str, ts: str) -> None:
        """The stop button of Slack's agent view, which was clicked at `ts`."""
        try:
            await self._stop_thread(thread_id, user, ts)
        except Refused as error:
            async with locked(self.pool, thread_id) as conn:
                if await fetch_one(conn, "SELECT id FROM threads WHERE id = %s", [thread_id]):
                    await send_once(conn, thread_id, f"stop:{ts}", Ephemeral(text=str(error), to=user))
                    await resend_session(conn, thread_id)

    async def _threads_to_stop(self, message: IncomingMessage) -> list[str]:
        """In a direct message, people type "stop" below their request as readily as in its thread."""
        workspace, channel, root = message.thread
        if not (is_direct(channel) and message.ts == root):
            return [message.thread.id]
        async with self.pool.connection() as conn:
            busy = await fetch_all(
                conn,
                """
                SELECT thread_id FROM runs WHERE state IN ('running', 'paused')
                    AND starts_with(thread_id, %(prefix)s) AND refs[1] < %(ts)s COLLATE "C"
                UNION SELECT thread_id FROM inbox WHERE state IN ('waiting', 'deferred')
                    AND starts_with(thread_id, %(prefix)s) AND ts < %(ts)s
                """,
                {"prefix": f"{workspace}:{channel}:", "ts": message.ts},
            )
        return [row["thread_id"] for row in busy] or [message.thread.id]

    async def _stop_thread(self, thread_id: str, user: str, ts: str) -> None:
        """Stop what was asked before `ts`: the open runs, and this person's requests that still wait."""
        async with self.pool.connection() as conn:
            runs = await open_runs(conn, thread_id)
        allowed, refusal = set(), None
        for run in runs:
            try:
                await self._require_right_to_stop(run, user)
                allowed.add(run.id)
            except Refused as error:
                refusal = error
        async with locked(self.pool, thread_id) as conn:
            dropped = await conn.execute(
                "UPDATE inbox SET state = 'taken'"
                " WHERE thread_id = %s AND author = %s AND ts < %s AND state IN ('waiting', 'deferred')",
                [thread_id, user, ts],
            )
            stopped = [
                await _stop(conn, run.id, user)
                for run in await open_runs(conn, thread_id)
                if (run.id in allowed or run.requester == user) and Decimal(run.refs[0]) < Decimal(ts)
            ]
            if not (stopped or dropped.rowcount):
                raise refusal or Refused("There is nothing to stop here.")
            text = f"Stopped, but for one request. {refusal}" if refusal else "Stopped."
            if stopped and (count := dropped.rowcount):
                which = "your message that was" if count == 1 else f"your {count} messages that were"
                text += f" I also dropped {which} still waiting. Send again what you still need."
            await send_once(conn, thread_id, f"stop:{ts}", StatusMessage(text=text))

    async def retry(self, run_id: int, user: str) -> None:
        """Queue the request again, as the words of whoever clicked, so that it runs with their rights."""
        run = await self._load(run_id)
        await self.require_served(user)
        async with locked(self.pool, run.thread_id) as conn:
            query = (
                "SELECT text, files FROM inbox WHERE thread_id = %s AND ts = ANY(%s)"
                " AND state <> 'deleted' ORDER BY ts"
            )
            if not (request := await fetch_all(conn, query, [run.thread_id, run.refs + run.added_refs])):
                raise Refused("That request has been deleted. Please ask again.")
            queued = await conn.execute(
                """
                INSERT INTO inbox (thread_id, ts, author, text, files, state, is_to_us, retry_of)
                SELECT %(thread)s, greatest(%(now)s::numeric, max(ts::numeric) + 0.000001)::text,
                       %(user)s, %(text)s, %(files)s, 'waiting', true, %(run)s
                FROM inbox WHERE thread_id = %(thread)s
                ON CONFLICT DO NOTHING
                """,
                {
                    "thread": run.thread_id,
                    "now": f"{time.time():.6f}",
                    "user": user,
                    "run": run.id,
                    "text": "\n".join(row["text"] for row in request),
                    "files": Jsonb([file for row in request for file in row["files"]]),
                },
            )
            if not queued.rowcount:
                raise Refused("That has already been retried.")
            await wake(conn, run.thread_id)
            await _take_retry_button_away(conn, run)

    async def rate(self, run_id: int, user: str, *, is_good: bool, reason: str | None = None) -> None:
        """A second click on the same thumb keeps the reason that was given."""
        async with self.pool.connection() as conn:
            rated = await conn.execute(
                """
                INSERT INTO ratings (run_id, workspace, rater, is_good, reason)
                SELECT id, workspace, %s, %s, %s FROM runs WHERE id = %s
                ON CONFLICT (run_id, rater) DO UPDATE SET is_good = excluded.is_good, rated_at = now(),
                    reason = CASE WHEN NOT excluded.is_good THEN coalesce(excluded.reason, ratings.reason) END
                """,
                [user, is_good, reason and clean(reason), run_id],
            )
        if not rated.rowcount:
            raise Refused("That answer's thread has been erased, so there is nothing to rate.")

    async def _load(self, run_id: int) -> Run:
        async with self.pool.connection() as conn:
            if run := await load_run(conn, run_id):
                return run
        raise Erased

    async def _require_right_to_stop(self, run: Run, user: str) -> None:
        if user == run.requester:
            return
        async with self.pool.connection() as conn:
            cards = await approvals.where(conn, "run_id = %s", run.id)
        cards = [card for card in cards if card.state == "pending" or card.awaits_its_action]
        for card in cards:
            if not await self.decisions.deciders.has_a_say(user, card):
                refusal = (
                    "Only the person who asked and the approvers can withdraw a request that awaits approval."
                )
                async with locked(self.pool, run.thread_id) as conn:
                    await audit.record(conn, card, "refused", actor=user, note=refusal)
                raise Refused(refusal)
        if not cards and not (await self.require_served(user)).is_full_member:
            raise Refused("Only the person who asked, or a full member of the workspace, can stop this.")

    async def require_served(self, user: str) -> Person:
        try:
            async with asyncio.timeout(2):
                person = await self.directory.person(user)
                refusal = await why_not_served(self.config.access, self.directory, person)
        except (SlackError, TimeoutError):
            refusal = "I couldn't check with Slack who you are, so nothing has changed. Please try again."
        if refusal:
            raise Refused(refusal)
        return person


async def stop_everything(conn: Connection, thread_id: str) -> bool:
    """Drop the thread's waiting requests and stop its runs. True if there was a run."""
    await conn.execute(
        "UPDATE inbox SET state = 'taken' WHERE thread_id = %s AND state IN ('waiting', 'deferred')",
        [thread_id],
    )
    return any([await _stop(conn, run.id, None) for run in await open_runs(conn, thread_id)])


async def _stop(conn: Connection, run_id: int, user: str | None) -> bool:
    run = await load_run(conn, run_id)
    if not (run and run.is_open):
        return False
    await state.stop(conn, run, user)
    return True


async def _take_retry_button_away(conn: Connection, run: Run) -> None:
    key = f"failure:{run.id}"
    row = await fetch_one(
        conn, "SELECT notice FROM outbox WHERE thread_id = %s AND key = %s", [run.thread_id, key]
    )
    if row:
        await show(conn, run.thread_id, key, StatusMessage(text=f"{row['notice']['text']} (Retried.)"))
