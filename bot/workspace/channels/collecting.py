"""Fetch messages within a time limit and Slack's rate limits, and keep account of what was left out."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from bot.slack.client import Identity, SlackClient, SlackError, pages, with_retry
from bot.workspace.channels.pacing import ThreadPace
from bot.workspace.channels.periods import Period
from bot.workspace.channels.posted import Posted, parse_posted

MOST_MESSAGES = 5000
# A channel's history lists only the starts of threads, so one that began before the period has to be sought.
LOOK_BACK_MESSAGES = 200
_THREADS_AT_ONCE = 4


@dataclass
class Collector:
    """One tool call's reading. A failure of Slack's ends a read, and what came before it is kept."""

    client: SlackClient
    identity: Identity
    seconds: float
    """How long it may go on, waits for rate limits included."""
    period: Period = field(default_factory=Period)
    messages: dict[tuple[str, str], Posted] = field(default_factory=dict)
    failure: SlackError | None = None
    stopped_looking_back: bool = False
    _began: float = field(default_factory=time.monotonic)

    async def channel(self, channel: str, most: int) -> float | None:
        """Take the latest `most` starts of threads. Returns how far back it got, if short of the period."""
        period, taken, older = self.period, 0, 0
        reached = min(period.until, time.time())
        bounds = {"latest": f"{period.until:.6f}"} if period.until < math.inf else {}
        try:
            async for message in self._read(self.client.conversations_history, channel, **bounds):
                if message.ts in period and (taken == most or self._is_full):
                    return reached
                if message.active_at >= period.since:
                    self.messages[channel, message.ts] = message
                if message.ts in period:
                    taken, reached = taken + 1, float(message.ts)
                elif (older := older + 1) == LOOK_BACK_MESSAGES:
                    self.stopped_looking_back = True
                    break
        except SlackError as error:
            self.failure = error
            return None if older else reached
        return None

    async def thread(self, channel: str, root: str) -> bool:
        """Whether all of it was read."""
        try:
            async for message in self._read(self.client.conversations_replies, channel, ts=root):
                if self._is_full:
                    return False
                if message.ts in self.period:
                    self.messages[channel, message.ts] = message
        except SlackError as error:
            self.failure = error
            return False
        return True

    async def threads(self, starts: Sequence[Posted], most: int, pace: ThreadPace) -> int:
        """Take the replies to the first `most`. Returns how many of all the threads were not read in full."""
        slots = asyncio.Semaphore(_THREADS_AT_ONCE)

        async def read(start: Posted) -> bool:
            async with slots:
                if self._is_full or (self.failure and self.failure.affects_every_call):
                    return False
                has_turn = await pace.wait_for_turn(self._seconds_left)
                return has_turn and await self.thread(start.channel, start.ts)

        return len(starts) - sum(await asyncio.gather(*map(read, starts[:most])))

    def with_replies(self) -> list[Posted]:
        """The starts of threads, the most recently active first."""
        starts = [
            message for message in self.messages.values() if message.reply_count and not message.is_reply
        ]
        return sorted(starts, key=lambda start: -start.active_at)

    def in_order(self) -> list[Posted]:
        return sorted(self.messages.values(), key=lambda message: message.position)

    @property
    def _is_full(self) -> bool:
        return len(self.messages) >= MOST_MESSAGES

    @property
    def _seconds_left(self) -> float:
        return self._began + self.seconds - time.monotonic()

    async def _read(
        self, method: Callable[..., Awaitable[Any]], channel: str, **arguments: Any
    ) -> AsyncIterator[Posted]:
        async def in_time(**page: Any) -> Any:
            if self._seconds_left <= 0:
                raise SlackError("too_slow")
            return await with_retry(lambda: method(**page), seconds=self._seconds_left)

        async for raw in pages(in_time, "messages", channel=channel, include_all_metadata=True, **arguments):
            if message := parse_posted(raw, channel, self.identity):
                yield message
