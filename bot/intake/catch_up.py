"""Read threads from Slack itself: what came before the first mention, and whatever events missed."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from bot.database.rows import fetch_all, fetch_one
from bot.database.threads import locked
from bot.delivery.roots import slack_thread
from bot.intake.erased_threads import prune_erased
from bot.intake.inbox import Inbox, store_as_context
from bot.intake.incoming import parse_message
from bot.intake.missed_threads import RECENTLY_ACTIVE, find_missed_threads
from bot.slack.client import RATE_LIMIT_SECONDS, SlackClient, SlackError, pages, with_retry
from bot.slack.thread_ids import ThreadKey

log = logging.getLogger(__name__)

# Once Slack has limited these reads, they leave most of its 50 a minute to runs.
_SECONDS_BETWEEN_LIMITED_READS = 5

# Replicas share the work: each takes the most recently active thread that none has checked since `since`.
_CLAIM_UNCHECKED = """
    UPDATE threads SET checked_at = now() WHERE id = (
        SELECT id FROM threads
        WHERE workspace = %(workspace)s AND read_until IS NOT NULL
          AND active_at > now() - %(recently)s AND checked_at < %(since)s
        ORDER BY active_at DESC LIMIT 1)
    RETURNING id, read_until
"""


@dataclass
class ThreadReader:
    client: SlackClient
    inbox: Inbox
    may_have_missed_events: asyncio.Event = field(default_factory=asyncio.Event)
    """Setting this has `catch_up` begin again."""
    _pause: float = 0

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
            await self._read(
                thread_id, after=None, requests_after=row["asked_at"], retry_for=RATE_LIMIT_SECONDS
            )
        elif row:
            with suppress(SlackError):
                await self._read(
                    thread_id, after=row["read_until"], requests_after=row["read_until"], retry_for=0
                )

    async def catch_up(self) -> None:
        """Look for mentions that Slack has given up on delivering."""
        async with self.inbox.pool.connection() as conn:
            [clock] = await fetch_all(conn, "SELECT now()")
            await prune_erased(conn)
        await find_missed_threads(self.client, self.inbox, clock["now"])
        wanted = {
            "workspace": self.inbox.identity.workspace,
            "recently": RECENTLY_ACTIVE,
            "since": clock["now"],
        }
        while not self.may_have_missed_events.is_set():
            async with self.inbox.pool.connection() as conn:
                thread = await fetch_one(conn, _CLAIM_UNCHECKED, wanted)
            if thread is None:
                return
            try:
                await with_retry(partial(self._check, thread["id"], thread["read_until"]))
            except SlackError as error:
                log.debug("could not read %s: %s", thread["id"], error)
            await asyncio.sleep(self._pause)

    async def _check(self, thread_id: str, read_until: str) -> None:
        try:
            await self._read(thread_id, after=read_until, requests_after=read_until, retry_for=0)
        except SlackError as error:
            if error.retry_after:
                self._pause = _SECONDS_BETWEEN_LIMITED_READS
            raise

    async def _read(
        self, thread_id: str, *, after: str | None, requests_after: str, retry_for: float
    ) -> None:
        stored = thread = ThreadKey.parse(thread_id)
        if stored.has_named_root:
            async with self.inbox.pool.connection() as conn:
                thread = await slack_thread(conn, stored)
            if thread.has_named_root:
                return
        _, channel, root = thread
        identity = self.inbox.identity
        found = pages(
            self.client.conversations_replies,
            "messages",
            channel=channel,
            ts=root,
            oldest=after,
            retry_for=retry_for,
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
        unsettled = (raw for ts, raw in sorted(replies.items()) if ts not in settled)
        messages = [message for raw in unsettled if (message := parse_message(raw, channel, identity))]
        if earlier := [message for message in messages if message.ts <= requests_after]:
            async with locked(self.inbox.pool, thread_id) as conn:
                await store_as_context(conn, [replace(message, thread=stored) for message in earlier])
        for message in messages[len(earlier) :]:
            await self.inbox.receive(message)
        async with self.inbox.pool.connection() as conn:
            await conn.execute(
                "UPDATE threads SET read_until = greatest(read_until, %s) WHERE id = %s",
                [max(replies), thread_id],
            )
