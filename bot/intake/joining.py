"""In a direct message, people type a correction or an answer below their request, and not in its thread.

So such a message joins the thread that is at work, and is treated as a reply there. If it turns out to be a
request of its own, it moves to its own thread.
"""

from dataclasses import replace
from datetime import timedelta

from psycopg.rows import DictRow

from bot.database.rows import fetch_one
from bot.database.threads import touch_thread
from bot.delivery.outbox import send_once
from bot.intake.commands import asks_for_help, starts_afresh
from bot.intake.incoming import IncomingMessage, without_mention
from bot.notices import Ephemeral
from bot.queue.jobs import wake
from bot.slack.thread_ids import ThreadKey, is_direct
from graph.thread.postgres import Connection

# A message that comes later than this is more likely to be about something else.
_QUESTION_IS_FRESH = timedelta(hours=1)
_TAKEN_AS_A_REPLY = (
    "I've taken that as part of your earlier request, and will answer in its thread. "
    'To ask something separate meanwhile, begin with "new topic:".'
)

_HOLDER = "SELECT thread_id FROM inbox WHERE (workspace, channel, ts) = (%(workspace)s, %(channel)s, %(ts)s)"
_AWAITS_ANSWER = """
    SELECT FROM approvals WHERE approvals.thread_id = message.thread_id AND state = 'pending'
        AND proposal ->> 'kind' = 'question' AND created_at > now() - %(fresh)s
"""
_HOLDER_OR_BUSY = f"""
    SELECT coalesce(({_HOLDER}), (
        SELECT thread_id FROM (
            SELECT thread_id FROM inbox
            WHERE workspace = %(workspace)s AND channel = %(channel)s AND ts < %(ts)s
                AND author = %(author)s AND origin IS NULL
            ORDER BY ts DESC LIMIT 1) AS message
        WHERE %(may_join)s AND (EXISTS ({_AWAITS_ANSWER})
            OR EXISTS (SELECT FROM runs WHERE thread_id = message.thread_id
                       AND (state = 'running' OR (state = 'paused' AND has_news)))
            OR EXISTS (SELECT FROM inbox WHERE thread_id = message.thread_id AND state = 'waiting'))
    )) AS thread_id
"""
_IS_AN_ANSWER = f"""
    SELECT ts FROM inbox AS message WHERE thread_id = %(thread)s AND ts = %(ts)s
        AND EXISTS ({_AWAITS_ANSWER} AND created_at < message.received_at)
"""
# Those sent after it go along, since they now follow on from it.
_MOVE = """
    UPDATE inbox SET thread_id = %(own)s, is_joined = ts <> %(ts)s
    WHERE thread_id = %(thread)s AND is_joined AND state = 'waiting'
"""


async def holder_of(conn: Connection, in_slack: ThreadKey, ts: str) -> ThreadKey | None:
    """The thread under which a top-level direct message is stored. None for any other message."""
    if not _is_top_level_in_direct(in_slack, ts):
        return None
    row = await fetch_one(conn, _HOLDER, in_slack._asdict() | {"ts": ts})
    return ThreadKey.parse(row["thread_id"]) if row else None


async def placed(conn: Connection, message: IncomingMessage, our_id: str) -> IncomingMessage:
    """The message with the thread in which it is to be stored. That holds until the transaction ends."""
    own = message.thread
    if not _is_top_level_in_direct(own, message.ts):
        return message
    # Without this lock, two copies of one event could be placed in different threads.
    await conn.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"direct:{own.channel}"])
    wanted = own._asdict() | {"ts": message.ts, "author": message.author, "fresh": _QUESTION_IS_FRESH}
    wanted["may_join"], locked = _may_join(message, our_id), None
    while True:
        row = await fetch_one(conn, _HOLDER_OR_BUSY, wanted)
        if not row or row["thread_id"] in (None, own.id):
            return message
        if row["thread_id"] == locked:
            return replace(message, thread=ThreadKey.parse(row["thread_id"]), is_joined=True)
        locked = row["thread_id"]  # Its job may move on before the lock is ours, so ask again.
        await conn.execute("SELECT FROM threads WHERE id = %s FOR NO KEY UPDATE", [locked])


async def move_unless_an_answer(conn: Connection, thread_id: str, request: DictRow) -> bool:
    """For a joined message that has come to the front of the queue. True if it has left the thread."""
    ts = request["ts"]
    wanted = {"thread": thread_id, "ts": ts, "fresh": _QUESTION_IS_FRESH}
    if await fetch_one(conn, _IS_AN_ANSWER, wanted):
        return False
    own = ThreadKey.parse(thread_id)._replace(root=ts).id
    await touch_thread(conn, own, read_until=ts)
    await conn.execute(_MOVE, wanted | {"own": own})
    await wake(conn, own)
    return True


async def say_where_it_went(conn: Connection, thread_id: str, rows: list[DictRow]) -> None:
    """Nothing more will appear under these messages, so their author is told where to look."""
    if joined := next((row for row in rows if row["is_joined"]), None):
        note = Ephemeral(text=_TAKEN_AS_A_REPLY, to=joined["author"], in_thread=False)
        await send_once(conn, thread_id, f"joined:{joined['ts']}", note)


def _is_top_level_in_direct(thread: ThreadKey, ts: str) -> bool:
    return is_direct(thread.channel) and ts == thread.root


def _may_join(message: IncomingMessage, our_id: str) -> bool:
    words = without_mention(message.text, our_id)
    is_command = message.is_stop or starts_afresh(words) or (asks_for_help(words) and not message.files)
    return not (is_command or message.bot_id or message.is_via_app or message.edited_ts)
