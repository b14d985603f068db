"""The one rule for a send that fails: it is tried again, unless its error is known to be final."""

from datetime import UTC, datetime, timedelta

from bot.delivery.claims import OutboxRow
from bot.slack.client import SlackError

OUR_OWN_FAULT = "unexpected_error"

_CONTENT_REFUSED = {
    *("invalid_blocks", "invalid_blocks_format", "invalid_attachments", "only_one_table_allowed"),
    *("msg_blocks_too_long", "msg_blocks_too_many", "msg_too_long", "no_text", "block_mismatch"),
}
_FINAL = {
    *_CONTENT_REFUSED,
    # The place or the person is closed to us.
    *("channel_not_found", "not_in_channel", "is_archived", "thread_not_found", "cannot_reply_to_message"),
    *("missing_scope", "no_permission", "ekm_access_denied", "messages_tab_disabled", "thread_locked"),
    *("restricted_action", "restricted_action_read_only_channel", "restricted_action_thread_locked"),
    *("restricted_action_non_threadable_channel", "restricted_action_thread_only_channel"),
    *("user_not_found", "user_not_in_channel", "user_disabled", "cannot_dm_bot"),
    # The message cannot be changed.
    *("message_not_found", "cant_update_message", "cant_delete_message", "edit_window_closed"),
    *("not_reactable", "too_many_reactions", "too_many_emoji"),
    # The stream cannot begin or go on.
    *("channel_type_not_supported", "missing_recipient_user_id", "missing_recipient_team_id"),
    *("invalid_chunks", "invalid_thread_ts", "streaming_mode_mismatch", "message_not_owned_by_app"),
    *("message_not_in_streaming_state", "stopped_by_user", "unknown_method"),
    # The app has no agent view here.
    *("feature_disabled", "not_authorized", "thread_ts_required"),
    # The file cannot be shared.
    *("file_deleted", "file_not_shared", "file_uploads_disabled", "file_uploads_except_images_disabled"),
    *("file_type_not_allowed", "file_upload_size_restricted", "storage_limit_reached", "missing_argument"),
    *("posting_to_channel_denied", "http_403", "http_413"),
}

# Counted in failures. The waits double from a quarter of a second, so five take 8 s and six take 16 s.
_STEP_DOWN_AFTER = 5
_OVERDUE_AFTER = 6
_MOST_UPLOADS = 20
_LONGEST_BACKOFF_SECONDS = 30
_GIVE_UP_AFTER = timedelta(days=3)


class ThreadUnreadable(SlackError):
    """The thread could not be read back, so whether an earlier send arrived is unknown."""


def is_final(error: SlackError) -> bool:
    return error.code in _FINAL and not error.is_uncertain


def is_overdue(row: OutboxRow) -> bool:
    return row.failures >= _OVERDUE_AFTER


def may_be_the_content(error: SlackError) -> bool:
    if error.affects_every_call or isinstance(error, ThreadUnreadable):
        return False
    return error.code in _CONTENT_REFUSED or not is_final(error)


def should_step_down(row: OutboxRow, error: SlackError) -> bool:
    """Whether to try a plainer form: at once if Slack refuses the content, else when it keeps failing."""
    return may_be_the_content(error) and (is_final(error) or row.failures >= _STEP_DOWN_AFTER)


def retry_delay(row: OutboxRow, error: SlackError) -> timedelta | None:
    """None means giving up."""
    if error.retry_after is not None:
        return timedelta(seconds=error.retry_after)
    if is_final(error) or (error.code == OUR_OWN_FAULT and is_overdue(row)):
        return None
    if row.is_upload and row.failures >= _MOST_UPLOADS and may_be_the_content(error):
        return None
    if row.failures > 100 and datetime.now(UTC) - row.created_at > _GIVE_UP_AFTER:
        return None
    return timedelta(seconds=min(0.25 * 2 ** min(row.failures, 10), _LONGEST_BACKOFF_SECONDS))
