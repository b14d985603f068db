"""Show a draft as a Slack stream, and then turn that message into the answer or take it back.

A stream is only a preview. If it cannot be ended as exactly what a post would have held, its message is
overwritten with that.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bot.database.rows import fetch_all
from bot.delivery import posts
from bot.delivery.attempt import SendAttempt
from bot.delivery.outbox import DRAFT_KEYS, REWRITE_LANE, resend_session
from bot.delivery.retries import is_final, should_step_down
from bot.notices import AnswerPart, Draft, StrayStreamCheck
from bot.slack.client import SlackError
from bot.views import messages

_ALREADY_ENDED = ("message_not_in_streaming_state", "stopped_by_user", "message_not_found")
# Rather than wait longer for a rate limit, the answer is posted anew.
_LONGEST_WAIT_SECONDS = 5


async def show_draft(attempt: SendAttempt, draft: Draft) -> str | None:
    row = attempt.row
    if draft.state == "writing":
        return await _grow(attempt, draft)
    if row.streamed and draft.state == "stopped":
        return await finish(attempt, draft)
    if row.streamed:
        await _remove(attempt, str(row.ts))
        attempt.streamed = ""
    return row.ts


async def finish(attempt: SendAttempt, notice: AnswerPart | Draft) -> str | None:
    if attempt.row.lane == REWRITE_LANE:
        return await _rewrite(attempt, notice)
    if await _complete(attempt, notice):
        attempt.streamed = ""
    else:
        attempt.is_stream_broken = True  # So it is claimed again, in the lane that counts its update.
    return attempt.row.ts


async def remove_strays(attempt: SendAttempt, check: StrayStreamCheck) -> None:
    """An open stream carries no metadata, so a stray is known by the fact that no row has its ts."""
    own = await attempt.own_posts(check.since)
    streams = {post["ts"] for post in own if post.get("streaming_state") and not post.get("metadata")}
    # Read after the thread, so each of those streams has either been recorded or is still being started.
    async with attempt.pool.connection() as conn:
        rows = await fetch_all(
            conn,
            "SELECT ts, claimed_until FROM outbox WHERE thread_id = %s AND starts_with(key, %s)",
            [attempt.row.thread_id, DRAFT_KEYS],
        )
    for ts in streams - {row["ts"] for row in rows}:
        if any(row["claimed_until"] and not row["ts"] for row in rows):
            raise SlackError("stream_being_started")
        await _remove(attempt, ts)


async def _grow(attempt: SendAttempt, draft: Draft) -> str | None:
    row, client = attempt.row, attempt.client
    # An append has no offset, so one whose fate is unknown can be neither repeated nor followed.
    attempt.is_stream_broken |= bool(row.doubts)
    added = draft.markdown.removeprefix(row.streamed)
    if attempt.is_stream_broken or not added or not draft.markdown.startswith(row.streamed):
        return row.ts
    await attempt.confirm_claim()
    try:
        if ts := row.ts:
            await client.chat_appendStream(channel=row.thread.channel, ts=ts, chunks=_chunks(added))
        else:
            reply = await client.chat_startStream(
                channel=row.thread.channel,
                thread_ts=row.thread.root,
                recipient_user_id=draft.to,
                recipient_team_id=draft.to_team or attempt.identity.workspace,
                chunks=_chunks(added),
            )
            ts = str(reply["ts"])
    except SlackError as error:
        attempt.doubts += error.is_uncertain
        if not is_final(error):
            raise
        attempt.is_stream_broken = True
        return row.ts
    attempt.streamed = draft.markdown
    return ts


async def _complete(attempt: SendAttempt, notice: AnswerPart | Draft) -> bool:
    """End the stream with the rest of its text and the blocks below it, if that makes it whole."""
    row, text = attempt.row, notice.markdown
    first, *below = messages.render(notice, row.late_files)["blocks"]
    if first != {"type": "markdown", "text": text.strip("\n")} or not text.startswith(row.streamed):
        return False
    rest = text.removeprefix(row.streamed)
    ending = {"chunks": _chunks(rest) if rest else None, "blocks": below or None}
    try:
        await _stop(attempt, str(row.ts), metadata=posts.metadata_of(row), **ending)
    except SlackError:
        return False
    return True


async def _rewrite(attempt: SendAttempt, notice: AnswerPart | Draft) -> str | None:
    """If the stream's message cannot be made final, another is posted, and the stream is a stray."""
    row = attempt.row
    try:
        with _ignoring(*_ALREADY_ENDED):
            await _stop(attempt, str(row.ts))
        ts: str | None = await posts.update(attempt, notice)
    except SlackError as error:
        is_long_wait = (error.retry_after or 0) > _LONGEST_WAIT_SECONDS
        if not (is_final(error) or should_step_down(row, error) or is_long_wait):
            raise
        ts = await posts.post(attempt, notice)
    attempt.streamed = ""
    return ts


async def _stop(attempt: SendAttempt, ts: str, **ending: Any) -> None:
    await attempt.confirm_claim()
    try:
        await attempt.client.chat_stopStream(channel=attempt.row.thread.channel, ts=ts, **ending)
    finally:
        if attempt.identity.is_agent:  # Slack clears the thread's status when a stream stops.
            async with attempt.pool.connection() as conn:
                await resend_session(conn, attempt.row.thread_id)


async def _remove(attempt: SendAttempt, ts: str) -> None:
    with _ignoring(*_ALREADY_ENDED):
        await _stop(attempt, ts)  # Slack will not delete an open stream.
    with _ignoring("message_not_found"):
        await attempt.client.chat_delete(channel=attempt.row.thread.channel, ts=ts)


def _chunks(text: str) -> list[dict[str, str]]:
    return [{"type": "markdown_text", "text": text}]


@contextmanager
def _ignoring(*codes: str) -> Iterator[None]:
    try:
        yield
    except SlackError as error:
        if error.code not in codes:
            raise
