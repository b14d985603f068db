"""The period that a model asks for, in the asker's time zone."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo

from graph.errors import ToolError


@dataclass(frozen=True)
class Period:
    """In seconds since 1970, like a message's ts."""

    since: float = 0
    until: float = math.inf

    def __contains__(self, ts: str) -> bool:
        return self.since <= float(ts) <= self.until


def parse_period(since: str | None, until: str | None, zone: tzinfo) -> Period:
    """A date alone stands for all of that day."""
    period = Period(
        _seconds(since, time.min, zone) if since else 0,
        _seconds(until, time.max, zone) if until else math.inf,
    )
    if period.since > period.until:
        raise ToolError("`since` is later than `until`. Swap them.")
    return period


def _seconds(text: str, time_of_day: time, zone: tzinfo) -> float:
    with suppress(ValueError):
        text = datetime.combine(date.fromisoformat(text.strip()), time_of_day).isoformat()
    try:
        given = datetime.fromisoformat(text.strip())
        # Slack takes a bound of 0 for no bound.
        return max(1, given.replace(tzinfo=given.tzinfo or zone).timestamp())
    except (ValueError, OverflowError):
        raise ToolError(f"{text[:40]!r} is no time. Write 2026-05-03 or 2026-05-03T14:30.") from None
