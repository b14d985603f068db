"""Whether a message that does not mention the bot is meant for it all the same."""

from bot.database.rows import fetch_all, fetch_one
from bot.intake.incoming import IncomingMessage
from graph.thread.postgres import Connection

# A colleague's click on Retry is stored as their message, but nobody saw them speak.
_LAST_SPOKEN = """
    SELECT author, is_to_us, edited_ts, EXISTS (
        SELECT FROM inbox WHERE thread_id = %(thread)s AND author = ANY(%(others)s) AND ts < %(ts)s
    ) AS names_a_participant, EXISTS (
        SELECT FROM approvals WHERE thread_id = %(thread)s AND requester = %(author)s AND state = 'pending'
            AND proposal ->> 'kind' = 'question'
    ) AS is_asked
    FROM inbox WHERE thread_id = %(thread)s AND ts < %(ts)s AND bot_name IS NULL
        AND (retry_of IS NULL OR author = %(author)s)
    ORDER BY ts DESC LIMIT 1
"""
_HAS_WORK = """
    SELECT 1 FROM runs WHERE thread_id = %(thread)s AND requester = %(author)s AND ended_at IS NULL
    UNION ALL
    SELECT 1 FROM inbox WHERE thread_id = %(thread)s AND author = %(author)s AND ts < %(ts)s
        AND state IN ('waiting', 'deferred')
"""
MOST_APP_REQUESTS = 10
"""In a row, in one thread. Two programs that answer each other would never stop."""
_APP_REQUESTS_IN_A_ROW = """
    SELECT count(*) FROM inbox WHERE thread_id = %(thread)s AND is_to_us AND ts > (
        SELECT coalesce(max(ts), '') FROM inbox
        WHERE thread_id = %(thread)s AND bot_name IS NULL AND NOT is_via_app)
"""


async def is_follow_up(conn: Connection, message: IncomingMessage, *, needs_mention: bool) -> bool:
    """We have asked this person a question, or they were the last to speak and were speaking to us."""
    if message.addresses_others:
        return False
    last = await fetch_one(conn, _LAST_SPOKEN, _values(message) | {"others": list(message.mentioned_others)})
    if last is None or last["names_a_participant"]:
        return False
    if last["is_asked"]:
        return True
    # A mention edited in later was not being followed up.
    if needs_mention or last["edited_ts"] > message.ts:
        return False
    return bool(last["author"] == message.author and last["is_to_us"])


async def stops_own_request(conn: Connection, message: IncomingMessage) -> bool:
    return message.is_stop and await fetch_one(conn, _HAS_WORK, _values(message)) is not None


async def has_too_many_app_requests(conn: Connection, message: IncomingMessage) -> bool:
    [made] = await fetch_all(conn, _APP_REQUESTS_IN_A_ROW, _values(message))
    return bool(made["count"] >= MOST_APP_REQUESTS)


def _values(message: IncomingMessage) -> dict[str, object]:
    return {"thread": message.thread.id, "author": message.author, "ts": message.ts}
