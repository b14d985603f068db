"""Post or update a message in a thread, stepping down from blocks to plain text to a file."""

from collections.abc import Awaitable, Callable
from typing import Any

from bot.delivery import uploads
from bot.delivery.attempt import SendAttempt
from bot.delivery.claims import OutboxRow
from bot.delivery.retries import ThreadUnreadable, is_final, is_overdue, should_step_down
from bot.notices import AnswerPart, ApprovalCard, Progress, ThreadPost
from bot.slack.client import SlackError
from bot.views import messages
from bot.views.blocks import MessageBody

NO_UNFURLING: dict[str, Any] = {"unfurl_links": False, "unfurl_media": False}

_EDIT_REFUSED = {"cant_update_message", "edit_window_closed"}


async def post_or_update(attempt: SendAttempt, notice: ThreadPost) -> str | None:
    """Returns the message's ts, or None if it went as a file."""
    if attempt.row.ts:
        try:
            return await update(attempt, notice)
        except SlackError as error:
            if not _needs_new_message(attempt, notice, error):
                raise
    return await post(attempt, notice)


async def update(attempt: SendAttempt, notice: ThreadPost) -> str:
    return await _in_any_form(_update, attempt, notice)


async def post(attempt: SendAttempt, notice: ThreadPost) -> str | None:
    if isinstance(notice, AnswerPart):
        return await _post_answer(attempt, notice)
    return await _in_any_form(_post, attempt, notice)


async def _post_answer(attempt: SendAttempt, part: AnswerPart) -> str | None:
    if not attempt.row.upload_id:
        try:
            return await _in_any_form(_post, attempt, part)
        except SlackError as error:
            if not should_step_down(attempt.row, error):
                raise
        if ts := await _earlier_copy(attempt):
            return ts
    await uploads.share_answer(attempt, part.markdown, messages.ANSWER_AS_FILE)
    return None


async def _in_any_form(
    put: Callable[[SendAttempt, MessageBody], Awaitable[str]], attempt: SendAttempt, notice: ThreadPost
) -> str:
    """Every attempt begins with the full form, so that an outage of Slack's spoils no message."""
    try:
        return await put(attempt, messages.render(notice, attempt.row.late_files))
    except SlackError as error:
        if not should_step_down(attempt.row, error):
            raise
    return await put(attempt, messages.plainest(notice, attempt.row.late_files))


def _needs_new_message(attempt: SendAttempt, notice: ThreadPost, error: SlackError) -> bool:
    """A card that cannot be changed would mislead people, and a deleted one cannot be decided."""
    if error.code == "message_not_found":
        return isinstance(notice, ApprovalCard) and notice.approval.state == "pending"
    matters = isinstance(notice, ApprovalCard) or (isinstance(notice, Progress) and notice.state != "running")
    return matters and (error.code in _EDIT_REFUSED or should_step_down(attempt.row, error))


async def _update(attempt: SendAttempt, message: MessageBody) -> str:
    await attempt.confirm_claim()
    row, ts = attempt.row, str(attempt.row.ts)
    metadata = metadata_of(row) if row.streamed else None  # A stream has had none so far.
    await attempt.client.chat_update(channel=row.thread.channel, ts=ts, metadata=metadata, **message)
    return ts


async def _post(attempt: SendAttempt, message: MessageBody) -> str:
    if ts := await _earlier_copy(attempt):
        return ts
    await attempt.confirm_claim()
    row = attempt.row
    try:
        reply = await attempt.client.chat_postMessage(
            channel=row.thread.channel,
            thread_ts=None if row.is_root(row.key) else row.thread.root,
            metadata=metadata_of(row),
            **message,
            **NO_UNFURLING,
        )
    except SlackError as error:
        attempt.doubts += error.is_uncertain
        raise
    return str(reply["ts"])


def metadata_of(row: OutboxRow) -> dict[str, Any]:
    return {"event_type": f"tower_{row.notice.kind}", "event_payload": {"key": row.key}}


async def _earlier_copy(attempt: SendAttempt) -> str | None:
    """Look for a post whose fate is unknown. None means that it may be sent again."""
    if not attempt.doubts:
        return None
    row = attempt.row
    try:
        copies = [ts for ts in await attempt.copies(row.key, row.created_at) if ts != row.ts]
    except ThreadUnreadable as error:
        # A message that may come twice is better than none, but it is risked only once.
        if attempt.doubts == 1 and (is_final(error) or is_overdue(row)):
            return None
        raise
    attempt.doubts = 1  # What is not there yet may still land, so a later check deletes it.
    attempt.is_stale = bool(copies) and row.version > 1
    return copies[0] if copies else None
