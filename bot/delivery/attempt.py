"""One attempt at an outbox row, and what it knows of the earlier ones."""

import time
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from bot.database.rows import fetch_one
from bot.delivery.claims import OutboxRow
from bot.delivery.retries import ThreadUnreadable
from bot.slack.client import Identity, SlackClient, SlackError, pages
from graph.thread.postgres import Pool

_CLOCK_SKEW_SECONDS = 300


class ClaimLost(Exception):
    """This process stood still for so long that another has taken the row over."""


@dataclass
class SendAttempt:
    client: SlackClient
    identity: Identity
    pool: Pool
    row: OutboxRow
    sure_until: float
    """Until this moment on the monotonic clock, nobody else can have claimed the row."""
    doubts: int = field(init=False)
    """Posts of this row that Slack may have taken without saying so."""
    is_stale: bool = False
    """Slack turned out to have the post already, but perhaps not in this version."""
    streamed: str = field(init=False)
    is_stream_broken: bool = field(init=False)

    def __post_init__(self) -> None:
        self.doubts = self.row.doubts
        self.streamed, self.is_stream_broken = self.row.streamed, self.row.is_stream_broken

    async def confirm_claim(self) -> None:
        if time.monotonic() < self.sure_until:
            return
        async with self.pool.connection() as conn:
            found = await fetch_one(conn, "SELECT claim FROM outbox WHERE id = %s", [self.row.id])
        if found is None or found["claim"] != self.row.claim:
            raise ClaimLost

    async def copies(self, key: str, since: datetime) -> list[str]:
        """Slack has no idempotency key, so a post is recognised by the outbox key in its metadata."""
        posts = await self.own_posts(since, in_thread=not self.row.is_root(key))
        return [post["ts"] for post in posts if post.get("metadata", {}).get("event_payload") == {"key": key}]

    async def own_posts(self, since: datetime, *, in_thread: bool = True) -> list[dict[str, Any]]:
        read_thread = partial(self.client.conversations_replies, ts=self.row.thread.root)
        replies = pages(
            read_thread if in_thread else self.client.conversations_history,
            "messages",
            channel=self.row.thread.channel,
            oldest=f"{since.timestamp() - _CLOCK_SKEW_SECONDS:.6f}",
            include_all_metadata=True,
        )
        try:
            return [message async for message in replies if self.identity.wrote(message)]
        except SlackError as error:
            raise ThreadUnreadable(error.code, retry_after=error.retry_after) from None
