"""Search the history of recently active channels for threads whose first mention never came as an event."""

import logging
import time
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from bot.database.rows import fetch_all, fetch_one
from bot.intake.inbox import Inbox
from bot.intake.incoming import parse_message
from bot.notices import Acknowledgement
from bot.slack.client import RATE_LIMIT_SECONDS, SlackClient, SlackError, pages
from bot.slack.thread_ids import ThreadKey

log = logging.getLogger(__name__)

RECENTLY_ACTIVE = timedelta(days=3)
_ACTIVE_CHANNEL = timedelta(days=14)
# History lists a thread under its first message, so a mention among replies is found only this far down.
_OLDEST_THREAD_SECONDS = 24 * 60 * 60
_CLOCK_SKEW_SECONDS = 300

# A channel's search begins at the first request that it ever sent us.
_LIST_CHANNELS = """
    WITH active AS (
        SELECT DISTINCT channel FROM threads
        WHERE workspace = %(workspace)s AND active_at > now() - %(active)s
    ), idle AS (
        DELETE FROM channels WHERE workspace = %(workspace)s AND id NOT IN (TABLE active)
    )
    INSERT INTO channels (workspace, id, read_until)
    SELECT workspace, channel, min(greatest(ts, edited_ts)) FROM inbox
    WHERE workspace = %(workspace)s AND is_to_us
      AND channel IN (TABLE active EXCEPT SELECT id FROM channels WHERE workspace = %(workspace)s)
    GROUP BY workspace, channel ORDER BY channel ON CONFLICT DO NOTHING
"""
# Replicas share the work: each takes a channel that none has checked since `since`.
_CLAIM_UNCHECKED = """
    UPDATE channels SET checked_at = now() WHERE workspace = %(workspace)s AND id = (
        SELECT id FROM channels WHERE workspace = %(workspace)s AND checked_at < %(since)s
        ORDER BY checked_at LIMIT 1)
    RETURNING id, read_until
"""


async def find_missed_threads(client: SlackClient, inbox: Inbox, since: datetime) -> None:
    wanted = {"workspace": inbox.identity.workspace, "active": _ACTIVE_CHANNEL, "since": since}
    async with inbox.pool.connection() as conn:
        await conn.execute(_LIST_CHANNELS, wanted)
    while True:
        async with inbox.pool.connection() as conn:
            channel = await fetch_one(conn, _CLAIM_UNCHECKED, wanted)
        if channel is None:
            return
        try:
            await _search(client, inbox, channel["id"], float(channel["read_until"]))
        except SlackError as error:
            log.debug("could not read %s: %s", channel["id"], error)


async def _search(client: SlackClient, inbox: Inbox, channel: str, read_until: float) -> None:
    began = time.time()
    after = max(read_until, began - RECENTLY_ACTIVE.total_seconds())
    oldest = f"{after - _OLDEST_THREAD_SECONDS:.6f}"
    read = partial(pages, key="messages", channel=channel, retry_for=RATE_LIMIT_SECONDS)
    history = read(client.conversations_history, oldest=oldest)
    changed = {
        ThreadKey(inbox.identity.workspace, channel, raw["ts"]).id: raw
        async for raw in history
        if float(raw.get("latest_reply") or raw["ts"]) > after
    }
    async with inbox.pool.connection() as conn:
        known = await fetch_all(conn, "SELECT id FROM threads WHERE id = ANY(%s)", [list(changed)])
    for thread_id in sorted(changed.keys() - {row["id"] for row in known}):
        thread = [root := changed[thread_id]]
        if root.get("latest_reply"):
            thread = [raw async for raw in read(client.conversations_replies, ts=root["ts"])]
        await _receive_requests(inbox, channel, [raw for raw in thread if float(raw["ts"]) > after])
    async with inbox.pool.connection() as conn:
        await conn.execute(
            "UPDATE channels SET read_until = %s WHERE workspace = %s AND id = %s",
            [f"{max(after, began - _CLOCK_SKEW_SECONDS):.6f}", inbox.identity.workspace, channel],
        )


async def _receive_requests(inbox: Inbox, channel: str, thread: list[dict[str, Any]]) -> None:
    for raw in thread:
        message = parse_message(raw, channel, inbox.identity)
        is_new = not _was_acknowledged(raw, inbox.identity.user_id)
        if message and is_new and inbox.calls_us(await inbox.with_true_author(message)):
            await inbox.receive(message)


def _was_acknowledged(raw: dict[str, Any], our_id: str) -> bool:
    """Slack can know of a request that the database does not, as after a restore from backup."""
    reactions = raw.get("reactions", ())
    return any(each["name"] == Acknowledgement.EMOJI and our_id in each["users"] for each in reactions)
