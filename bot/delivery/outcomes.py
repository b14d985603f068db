"""Record how an attempt went, and queue what follows: a check for copies, or word of a failure."""

from contextlib import suppress
from datetime import timedelta

from pydantic import ValidationError

from bot.database.rows import fetch_one
from bot.database.threads import locked
from bot.delivery import claims
from bot.delivery.answers import MOST_MESSAGES, send_parts
from bot.delivery.attempt import SendAttempt
from bot.delivery.claims import OutboxRow
from bot.delivery.outbox import send_once
from bot.delivery.retries import ThreadUnreadable, is_overdue, may_be_the_content
from bot.notices import (
    AnswerFile,
    AnswerPart,
    ApprovalCard,
    DuplicateCheck,
    Help,
    StatusMessage,
    StrayStreamCheck,
    Undelivered,
    Upload,
)
from bot.slack.client import SlackError
from graph.thread.postgres import Connection

# Long enough for a call that timed out on our side to have landed on Slack's.
_DUPLICATE_CHECK_DELAY = timedelta(seconds=30)


async def record_delivery(attempt: SendAttempt, ts: str | None) -> None:
    row = attempt.row
    is_replacement = row.ts not in (None, ts)
    may_have_copies = is_replacement or (attempt.doubts and (row.streamed or not row.ts))
    stream = (attempt.streamed, attempt.is_stream_broken)
    if not (may_have_copies and (ts or row.began_as_draft)):
        async with attempt.pool.connection() as conn:
            if not await claims.delivered(conn, row, ts, *stream) and ts:
                await _undo_late_send(conn, row, ts)
        return
    async with locked(attempt.pool, row.thread_id) as conn:
        if not await claims.delivered(conn, row, ts, *stream):
            if ts:
                await _undo_late_send(conn, row, ts)
            return
        delay = _DUPLICATE_CHECK_DELAY if attempt.doubts else timedelta()
        if ts and not attempt.streamed:
            await _check_for_duplicates(conn, row, ts, delay)
        if is_replacement or not row.ts:
            await _check_for_stray_streams(conn, row, {timedelta(), delay})
        if attempt.is_stale:
            await claims.send_again(conn, row)


async def record_failure(attempt: SendAttempt, error: SlackError, retry_in: timedelta | None) -> None:
    row = attempt.row
    async with locked(attempt.pool, row.thread_id) as conn:
        if not await claims.failed(conn, row, error, retry_in, doubts=attempt.doubts):
            return
        if row.ts and not row.streamed:  # The message is there, if not in this version.
            return
        if retry_in is None or (is_overdue(row) and may_be_the_content(error)):
            with suppress(ValidationError):  # A newer release wrote the row.
                await _report(conn, row, error, will_retry=retry_in is not None)


async def _undo_late_send(conn: Connection, row: OutboxRow, ts: str) -> None:
    """The call landed after another replica had taken the row over."""
    if ts == row.ts:
        await claims.send_again(conn, row)
        return
    await _check_for_stray_streams(conn, row, {timedelta()})
    # If the other replica has not finished, it finds this copy or checks for it afterwards.
    query = "SELECT ts FROM outbox WHERE id = %s AND ts NOT IN (%s, %s)"
    if found := await fetch_one(conn, query, [row.id, ts, row.ts or ts]):
        await _check_for_duplicates(conn, row, found["ts"], timedelta())


async def _check_for_duplicates(conn: Connection, row: OutboxRow, keep: str, delay: timedelta) -> None:
    check = DuplicateCheck(key=row.key, keep_ts=keep, since=row.created_at)
    await send_once(conn, row.thread_id, f"{row.key}:check:{row.claim}", check, delay=delay)


async def _check_for_stray_streams(conn: Connection, row: OutboxRow, delays: set[timedelta]) -> None:
    for delay in delays if row.began_as_draft else ():
        key = f"strays:{row.id}:{row.claim}:{delay.seconds}"
        await send_once(conn, row.thread_id, key, StrayStreamCheck(since=row.created_at), delay=delay)


async def _report(conn: Connection, row: OutboxRow, error: SlackError, *, will_retry: bool) -> None:
    """The thread is told of a file or a card. Only if it takes no words is the asker told privately."""
    stage = "overdue" if will_retry else "refused"
    match notice := row.notice:
        case AnswerFile():
            await claims.drop(conn, row)
            await send_parts(conn, row.thread_id, notice.run_id, notice.unposted_parts, start=MOST_MESSAGES)
        case Upload():
            text = f"I couldn't share {notice.name}: Slack wouldn't take it ({error})."
            status = StatusMessage(text=text + " I'll keep trying." * will_retry)
            await send_once(conn, row.thread_id, f"{row.key}:{stage}", status)
        case ApprovalCard():
            advice = "I'll keep trying." if will_retry else "Say stop, and ask again."
            text = f"This needs approval, but Slack wouldn't take the card ({error}). {advice}"
            await send_once(conn, row.thread_id, f"{row.key}:{stage}", StatusMessage(text=text))
        case AnswerPart() | StatusMessage() | Help():
            if run := await _run_of(conn, row, notice.run_id if isinstance(notice, AnswerPart) else None):
                run_id, asker = run
                report = Undelivered(
                    to=asker,
                    error=error.code,
                    will_retry=will_retry,
                    may_have_arrived=isinstance(error, ThreadUnreadable),
                )
                await send_once(conn, row.thread_id, f"undelivered:{run_id}:{stage}", report)


async def _run_of(conn: Connection, row: OutboxRow, run_id: int | None) -> tuple[int, str] | None:
    """The id and requester of the given run, or else of the last one that began before the row."""
    run = await fetch_one(
        conn,
        "SELECT id, requester FROM runs WHERE thread_id = %s AND coalesce(id = %s, started_at <= %s)"
        " ORDER BY id DESC LIMIT 1",
        [row.thread_id, run_id, row.created_at],
    )
    return (run["id"], run["requester"]) if run else None
