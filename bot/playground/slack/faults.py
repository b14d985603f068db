"""The record of Web API calls, the failures planned for them, and Slack's rate limits."""

import asyncio
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from bot.playground.slack.content import Json

PER_MINUTE = {
    "usergroups.list": 20,
    "assistant.search.context": 10,
    "usergroups.users.list": 20,
    "users.list": 20,
    "reactions.remove": 20,
    "chat.startStream": 20,
    "chat.stopStream": 20,
    "chat.update": 50,
    "chat.delete": 50,
    "conversations.replies": 50,
    "conversations.history": 50,
    "conversations.info": 50,
    "users.conversations": 50,
    "reactions.add": 50,
    "apps.connections.open": 50,
    "chat.postMessage": 300,
}
OTHERS_PER_MINUTE = 100
POST_BURST = 3


@dataclass
class Call:
    method: str
    arguments: Json
    time: float = field(default_factory=time.monotonic)
    outcome: str = "pending"
    """"ok", Slack's error code, "http_500" and the like, or "dropped"."""
    detail: str = ""


@dataclass(eq=False)
class Fault:
    method: str
    times: int | None = 1
    status: int | None = None
    error: str | None = None
    retry_after: int = 1
    drop_after_accepting: bool = False
    hold: asyncio.Event | None = None
    hold_reply: asyncio.Event | None = None
    channel: str | None = None
    matching: Callable[[Json], object] | None = None
    hits: int = 0

    def clear(self) -> None:
        self.times = 0

    def strikes(self, call: Call) -> bool:
        arguments = call.arguments
        return (
            (self.times is None or self.hits < self.times)
            and self.method in (call.method, "*")
            and self.channel in (None, arguments.get("channel") or arguments.get("channel_id"))
            and (self.matching is None or bool(self.matching(arguments)))
        )


class RateLimits:
    """The lowest rate that each method's tier promises, and one post a second in each channel."""

    def __init__(self, minute: float = 60) -> None:
        self._minute = minute
        self._recent: defaultdict[str, deque[float]] = defaultdict(deque)
        self._busy_until: dict[str, float] = {}

    def admit(self, call: Call) -> int:
        """Count the call and return 0, or return the seconds to put in `Retry-After`."""
        now, second = time.monotonic(), self._minute / 60
        recent = self._recent[call.method]
        while recent and recent[0] <= now - self._minute:
            recent.popleft()
        if len(recent) >= PER_MINUTE.get(call.method, OTHERS_PER_MINUTE):
            return math.ceil(recent[0] + self._minute - now)
        if call.method == "chat.postMessage":
            channel = str(call.arguments.get("channel"))
            busy_until = max(now, self._busy_until.get(channel, now))
            if busy_until - now > (POST_BURST - 1) * second:
                return 1
            self._busy_until[channel] = busy_until + second
        recent.append(now)
        return 0
