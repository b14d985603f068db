"""When a routine runs: a cron expression or a single local time, in a named time zone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from graph.errors import InvalidArguments

_SINGLE_TIME = re.compile(r"\d{4}-")
_FORMS = 'Give five cron fields, such as "0 9 * * MON", or one local time, such as "2030-01-31 10:00".'
# The shortest gap is found within this many runs: a whole day of them, at one a minute.
_RUNS_CHECKED = 1500
_RUNS_AVERAGED = 20
_MOST_YEARS = 10


@dataclass(frozen=True)
class Schedule:
    cron: str
    time_zone: str

    @property
    def repeats(self) -> bool:
        return not _SINGLE_TIME.match(self.cron)

    def times_after(self, moment: datetime) -> Iterator[datetime]:
        """In UTC. A time of day that a clock change skips or doubles comes once."""
        zone = ZoneInfo(self.time_zone)
        if self.repeats:
            times: Iterator[datetime] = CronSim(_with_set_hours(self.cron), moment.astimezone(zone))
        else:
            written = datetime.fromisoformat(self.cron)
            times = iter([written.replace(tzinfo=written.tzinfo or zone)])
        for time in times:
            if (due := time.astimezone(UTC)) > moment:
                yield (moment := due)

    def next_after(self, moment: datetime) -> datetime | None:
        return next(self.times_after(moment), None)

    def usual_gap(self, moment: datetime) -> timedelta | None:
        times = list(islice(self.times_after(moment), _RUNS_AVERAGED + 1))
        return (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else None

    def in_words(self) -> str:
        words = CronSim(self.cron, datetime.now(UTC)).explain() if self.repeats else f"Once, on {self.cron}"
        return f"{words} ({self.time_zone})"

    def local(self, moment: datetime) -> str:
        there = moment.astimezone(ZoneInfo(self.time_zone))
        return f"{there:%A} {there.day} {there:%B %Y at %H:%M %Z}"

    def check(self, now: datetime, shortest_gap: timedelta) -> None:
        """Raises `InvalidArguments`, which says what to write instead."""
        try:
            ZoneInfo(self.time_zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            advice = 'Give the name of a time zone, such as "Europe/Berlin".'
            raise InvalidArguments({"time_zone": advice}) from None
        if self.repeats and len(self.cron.split()) != 5:
            raise InvalidArguments({"cron": _FORMS})
        try:
            first = self.next_after(now)
        except (CronSimError, ValueError, OverflowError) as error:
            raise InvalidArguments({"cron": f"{error}. {_FORMS}"}) from None
        if first is None:
            raise InvalidArguments({"cron": f"That time never comes. It is now {self.local(now)}."})
        if first.year - now.year > _MOST_YEARS:
            raise InvalidArguments({"cron": f"The first run must come within {_MOST_YEARS} years."})
        if self.repeats and _has_gap_under(shortest_gap, self.cron, now):
            minutes = shortest_gap.total_seconds() / 60
            raise InvalidArguments({"cron": f"Runs must be at least {minutes:g} minutes apart."})


def _has_gap_under(gap: timedelta, cron: str, now: datetime) -> bool:
    """In local time without a zone, so that a clock change refuses no schedule."""
    start = now.replace(tzinfo=None)
    for earlier, later in pairwise(islice(CronSim(cron, start), _RUNS_CHECKED)):
        if later - earlier < gap:
            return True
        if earlier - start > timedelta(days=400):
            break
    return False


def _with_set_hours(cron: str) -> str:
    """cronsim allows for clock changes only where neither the minute nor the hour begins with a star.

    A schedule for every hour is left to follow the hours as they really pass.
    """
    minute, hour, *days = cron.split()
    return cron if hour == "*" else " ".join([minute.replace("*", "0-59"), hour.replace("*", "0-23"), *days])
