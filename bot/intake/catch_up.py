"""Read threads from Slack itself: what came before the first mention, and whatever events missed."""

import asyncio
import logging
from dataclasses import dataclass, field
from datetime import timedelta

from bot.database.rows import fetch_all, fetch_one
from bot.intake.inbox import Inbox
from bot.intake.messages import parse_message
from bot.slack.client import SlackClient, SlackTrouble, pages
from bot.thread_ids import ThreadKey
from bot.threads import locked

log = logging.getLogger(__name__)

RECENTLY_ACTIVE = timedelta(days=3)
MOST_THREADS = 200
# Slack allows about 50 reads a minute, and runs need their share of them.
_UNPACED_READS = 20
_SECONDS_BETWEEN_READS = 2.5


@dataclass(frozen=True)
class ThreadReader:
    client: SlackClient
    inbox: Inbox
    suspects_a_gap: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when events may have been missed."""

    async def read(self, thread_id: str, *, request_ts: str) -> None:
        """Before a run. Only the first read has to succeed, since events tell of what follows it."""
        async with self.inbox.pool.connection() as conn:
            # A mention that was edited in was made at the time of the edit.
            row = await fetch_one(
                conn,
                "SELECT read_until, greatest(ts, edited_ts) AS asked_at FROM threads"
                " JOIN inbox ON thread_id = threads.id WHERE threads.id = %s AND ts = %s",
                [thread_id, request_ts],
            )
        if row and not row["read_until"]:
            await self._read(thread_id, after=None, requests_after=row["asked_at"], patience=75)
        elif row:
            await self._read_on(thread_id, row["read_until"], patience=0)

    async def catch_up(self) -> None:
        """Look for mentions that Slack has given up on delivering."""
        async with self.inbox.pool.connection() as conn:
            threads = await fetch_all(
                conn,
                "SELECT id, read_until FROM threads WHERE workspace = %s AND active_at > now() - %s"
                " AND read_until IS NOT NULL ORDER BY active_at DESC LIMIT %s",
                [self.inbox.identity.workspace, RECENTLY_ACTIVE, MOST_THREADS],
            )
        for count, thread in enumerate(threads):
            if count >= _UNPACED_READS:
                if self.suspects_a_gap.is_set():
                    return  # to start again from the most recent
                await asyncio.sleep(_SECONDS_BETWEEN_READS)
            await self._read_on(thread["id"], thread["read_until"], patience=75)

    async def _read_on(self, thread_id: str, read_until: str, *, patience: float) -> None:
        try:
            await self._read(thread_id, after=read_until, requests_after=read_until, patience=patience)
        except SlackTrouble as trouble:
            log.debug("could not read %s: %s", thread_id, trouble)

    async def _read(self, thread_id: str, *, after: str | None, requests_after: str, patience: float) -> None:
        workspace, channel, root = ThreadKey.parse(thread_id)
        identity = self.inbox.identity
        found = pages(
            self.client.conversations_replies,
            "messages",
            channel=channel,
            ts=root,
            oldest=after,
            patience=patience,
        )
        replies = {raw["ts"]: raw async for raw in found if raw["ts"] > (after or "")}
        if not replies:
            return
        async with self.inbox.pool.connection() as conn:
            query = (
                "SELECT ts FROM inbox WHERE thread_id = %s AND ts = ANY(%s)"
                " AND state NOT IN ('heard', 'stop')"
            )
            settled = {row["ts"] for row in await fetch_all(conn, query, [thread_id, list(replies)])}
        unsettled = (
            raw for ts, raw in sorted(replies.items()) if ts not in settled and not identity.wrote(raw)
        )
        messages = [m for raw in unsettled if (m := parse_message(raw, workspace, channel, identity.user_id))]
        if earlier := [message for message in messages if message.ts <= requests_after]:
            async with locked(self.inbox.pool, thread_id) as conn:
                await self.inbox.overhear(conn, earlier)
        for message in messages[len(earlier) :]:
            await self.inbox.receive(message)
        async with self.inbox.pool.connection() as conn:
            await conn.execute(
                "UPDATE threads SET read_until = greatest(read_until, %s) WHERE id = %s",
                [max(replies), thread_id],
            )
