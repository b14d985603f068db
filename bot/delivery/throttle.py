"""How much may be sent now, lane by lane. Slack counts each method apart, and posts by channel."""

import time
from collections import Counter, deque

from bot.delivery.outbox import REWRITE_LANE

UPDATE_LANE = "update"
LANE_WIDTH = 16

# After a 429, a lane sends one at a time, at about Slack's stated pace, for this long.
_CAUTION_SECONDS = 60
_POST_PACE, _OTHER_PACE = 1.0, 1.2
# Spreads live progress over the minute, so that one busy run does not use it all up at the start.
_LIVE_UPDATES_PER_SECOND = 0.4
_LIVE_UPDATE_BURST = 8.0


class Throttle:
    def __init__(self) -> None:
        self._in_flight: Counter[str] = Counter()
        self._closed_until: dict[str, float] = {}
        self._cautious_until: dict[str, float] = {}
        self._updated_at: deque[float] = deque()
        self._update_credit = _LIVE_UPDATE_BURST
        self._credited_at = time.monotonic()

    def room(self) -> dict[str, int]:
        """The lanes that have room for fewer than `LANE_WIDTH` more."""
        now = time.monotonic()
        room = {lane: LANE_WIDTH - count for lane, count in self._in_flight.items()}
        for lane, until in list(self._cautious_until.items()):
            if until < now:
                del self._cautious_until[lane], self._closed_until[lane]
            else:
                room[lane] = int(self._closed_until[lane] <= now and lane not in self._in_flight)
        return room

    def live_updates_allowed(self) -> int:
        now = time.monotonic()
        earned = (now - self._credited_at) * _LIVE_UPDATES_PER_SECOND
        self._update_credit = min(self._update_credit + earned, _LIVE_UPDATE_BURST)
        self._credited_at = now
        return 0 if UPDATE_LANE in self._cautious_until else int(self._update_credit)

    def updates_in_last_minute(self) -> int:
        while self._updated_at and self._updated_at[0] < time.monotonic() - 60:
            self._updated_at.popleft()
        return len(self._updated_at)

    def began(self, lane: str) -> None:
        self._in_flight[lane] += 1
        if lane in (UPDATE_LANE, REWRITE_LANE):
            self._updated_at.append(time.monotonic())
            self._update_credit = max(self._update_credit - 1, 0)
        if lane in self._cautious_until:
            closed_until = time.monotonic() + (_POST_PACE if lane.startswith("post:") else _OTHER_PACE)
            self._closed_until[lane] = max(self._closed_until[lane], closed_until)

    def ended(self, lane: str) -> None:
        self._in_flight -= Counter([lane])

    def refused(self, lane: str, retry_after: float) -> None:
        self._closed_until[lane] = time.monotonic() + retry_after
        self._cautious_until[lane] = self._closed_until[lane] + _CAUTION_SECONDS

    def seconds_until_a_lane_opens(self) -> float | None:
        now = time.monotonic()
        return min((until - now for until in self._closed_until.values() if until > now), default=None)
