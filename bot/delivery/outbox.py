"""Queue something for Slack, in the same transaction as the change that it tells of."""

from datetime import timedelta
from enum import IntEnum

from bot.notices import (
    Acknowledgement,
    AnswerFile,
    ApproverCall,
    Draft,
    DuplicateCheck,
    Ephemeral,
    Notice,
    Progress,
    SessionStatus,
    StrayStreamCheck,
    Undelivered,
    Upload,
)
from bot.notices.routine import RoutineUnposted
from bot.slack.thread_ids import ThreadKey
from graph.thread.postgres import Connection

# The least time between two updates of a card that is still changing.
LIVE_UPDATE_GAP = timedelta(seconds=1)
UPLOAD_LANE = "upload"
START_LANE, APPEND_LANE, STOP_LANE = "start_stream", "append_stream", "stop_stream"
REWRITE_LANE = "rewrite_stream"
"""For a stream that could not simply be ended, and so costs an update."""
DRAFT_KEYS = "draft:"
"""How the key of every row that may have a stream begins."""
SESSION_KEY = "session"


class Rank(IntEnum):
    URGENT = 0
    RECORD = 1
    """The last state of a progress card."""
    LIVE = 2
    """A state that a later one will replace, so it may never be sent."""


_INSERT = """
    INSERT INTO outbox (thread_id, key, notice, lane, rank, is_ordered, due_at)
    VALUES (%(thread_id)s, %(key)s, %(notice)s, %(lane)s, %(rank)s, %(is_ordered)s, now() + %(delay)s)
    ON CONFLICT (thread_id, key)
"""
_OR_REPLACE = """
    DO UPDATE SET notice = excluded.notice, rank = excluded.rank, version = outbox.version + 1,
        due_at = CASE WHEN outbox.error IS NOT NULL AND outbox.due_at IS NOT NULL THEN outbox.due_at
                      ELSE greatest(now(), outbox.sent_at + %(gap)s) END
"""
SHOW = _INSERT + _OR_REPLACE
"""`show` as SQL, for a caller that makes it part of a larger statement. `row` gives its parameters."""


async def show(conn: Connection, thread_id: str, key: str, notice: Notice) -> None:
    """Post a message, or bring the one that has this key up to date."""
    await conn.execute(SHOW, row(thread_id, key, notice))


async def send_once(
    conn: Connection, thread_id: str, key: str, notice: Notice, *, delay: timedelta = timedelta()
) -> None:
    """A second notice with the same key is dropped, so a step that is repeated says nothing twice."""
    await conn.execute(_INSERT + "DO NOTHING", row(thread_id, key, notice) | {"delay": delay})


async def hold_root(conn: Connection, thread_id: str, notice: Notice) -> None:
    """The first message of a thread with a named root. A trigger sends it once there is something to say."""
    await conn.execute(
        "INSERT INTO outbox (thread_id, key, notice, lane, rank, is_ordered)"
        " VALUES (%(thread_id)s, %(key)s, %(notice)s, %(lane)s, %(rank)s, %(is_ordered)s)",
        row(thread_id, ThreadKey.parse(thread_id).root, notice),
    )


async def replace_draft(conn: Connection, thread_id: str, key: str, notice: Notice) -> None:
    """As `show`, but it is due at once, even if the draft was waiting for a retry or a rate limit."""
    afresh = """
        DO UPDATE SET notice = excluded.notice, rank = excluded.rank, lane = excluded.lane,
            version = outbox.version + 1, due_at = now(), tried_at = NULL, failures = 0, error = NULL
    """
    await conn.execute(_INSERT + afresh, row(thread_id, key, notice))


async def resend_session(conn: Connection, thread_id: str) -> None:
    await conn.execute(
        "UPDATE outbox SET version = version + 1, due_at = now() WHERE thread_id = %s AND key = %s",
        [thread_id, SESSION_KEY],
    )


async def drop_unposted(conn: Connection, thread_id: str) -> None:
    await conn.execute(
        "UPDATE outbox SET due_at = NULL WHERE thread_id = %s AND ts IS NULL AND due_at IS NOT NULL",
        [thread_id],
    )


async def refresh(conn: Connection, thread_id: str, ts: str) -> None:
    """Send a posted message again. Delivery then sees that it was deleted, and replaces it if it matters."""
    await conn.execute(
        "UPDATE outbox SET version = version + 1, due_at = now() WHERE thread_id = %s AND ts = %s",
        [thread_id, ts],
    )


def row(thread_id: str, key: str, notice: Notice) -> dict[str, object]:
    lane, is_ordered = _lane(ThreadKey.parse(thread_id).channel, notice)
    rank = Rank.URGENT
    if isinstance(notice, Progress):
        rank = Rank.LIVE if notice.state == "running" else Rank.RECORD
    elif lane == START_LANE:
        rank = Rank.LIVE
    return {
        "thread_id": thread_id,
        "key": key,
        "notice": notice.model_dump_json(),
        "lane": lane,
        "rank": int(rank),
        "is_ordered": is_ordered,
        "delay": timedelta(),
        "gap": LIVE_UPDATE_GAP if rank is Rank.LIVE else timedelta(),
    }


def _lane(channel: str, notice: Notice) -> tuple[str, bool]:
    """The rate limit that a notice counts against, and whether it has a place in the thread's order."""
    match notice:
        case Acknowledgement() | Ephemeral() | SessionStatus():
            return notice.kind, False
        case DuplicateCheck() | StrayStreamCheck():
            return "duplicate_check", False
        case Draft(state="writing"):
            return START_LANE, True
        case ApproverCall() | Undelivered() | RoutineUnposted():
            return f"post:{notice.to}", False
        case Upload() | AnswerFile():
            return UPLOAD_LANE, True
        case _:
            return f"post:{channel}", True
