from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.routines.schedule import Schedule
from graph.errors import InvalidArguments

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 1, 1, tzinfo=UTC)
GAP = timedelta(minutes=15)


def runs_on(day, cron):
    """Each time is worked out from the one before, as the scheduler does it."""
    moment, times = datetime.fromisoformat(day).replace(tzinfo=BERLIN) - timedelta(seconds=1), []
    schedule = Schedule(cron, "Europe/Berlin")
    while str((moment := schedule.next_after(moment)).astimezone(BERLIN).date()) == day:
        times.append(f"{moment.astimezone(BERLIN):%H:%M%z}"[:8])
    return times


@pytest.mark.parametrize(
    ("day", "cron", "expected"),
    [
        ("2027-03-28", "0 9 * * *", ["09:00+02"]),
        ("2027-03-28", "30 2 * * *", ["03:00+02"]),
        ("2027-03-28", "*/30 2 * * *", ["03:00+02"]),
        ("2027-10-31", "30 2 * * *", ["02:30+02"]),
        ("2027-10-31", "*/30 2 * * *", ["02:00+02", "02:30+02"]),
    ],
)
def test_the_skipped_and_the_doubled_hour_each_fire_once(day, cron, expected):
    assert runs_on(day, cron) == expected


def test_an_hourly_schedule_follows_the_hours_that_pass_and_a_two_hourly_one_the_clock():
    assert [len(runs_on(day, "0 * * * *")) for day in ("2027-03-28", "2027-10-31")] == [23, 25]
    assert [len(runs_on(day, "0 */2 * * *")) for day in ("2027-03-28", "2027-10-31")] == [12, 12]


def test_a_replica_that_starts_in_the_doubled_hour_does_not_fire_it_again():
    second_pass = datetime(2027, 10, 31, 2, 10, tzinfo=BERLIN, fold=1).astimezone(UTC)
    assert Schedule("30 2 * * *", "Europe/Berlin").next_after(second_pass).date().isoformat() == "2027-11-01"


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    zone=st.sampled_from(["America/New_York", "Australia/Lord_Howe", "Europe/London", "Asia/Kathmandu"]),
    hour=st.integers(1, 4),
    minute=st.sampled_from([0, 15, 59]),
)
def test_a_daily_schedule_runs_once_on_every_day_of_a_year(zone, hour, minute):
    times = islice(Schedule(f"{minute} {hour} * * *", zone).times_after(NOW), 366)
    days = [time.astimezone(ZoneInfo(zone)).date() for time in times]
    assert {later - earlier for earlier, later in pairwise(days)} == {timedelta(days=1)}


def test_a_single_time_comes_once_and_schedules_are_put_in_words():
    once = Schedule("2027-01-02 10:00", "Asia/Tokyo")
    assert list(once.times_after(NOW)) == [datetime(2027, 1, 2, 1, tzinfo=UTC)]
    assert once.usual_gap(NOW) is None
    weekly = Schedule("0 9 * * MON", "Asia/Tokyo")
    assert weekly.in_words() == "At 09:00 on Monday (Asia/Tokyo)"
    assert weekly.usual_gap(NOW) == timedelta(days=7)
    assert weekly.local(weekly.next_after(NOW)) == "Monday 4 January 2027 at 09:00 JST"


@pytest.mark.parametrize(
    "cron", ["*/15 * * * *", "0 9 L * *", "0 0 29 2 *", "0 9 * * 1-5", "2027-01-01T09:00"]
)
def test_usable_schedules_pass(cron):
    Schedule(cron, "UTC").check(NOW, GAP)


@pytest.mark.parametrize(
    ("cron", "zone", "problem"),
    [
        ("0 9 * * *", "Berlin", "time_zone: Give the name"),
        ("0 9 * * *", "Europe", "time_zone: Give the name"),
        ("every Monday", "UTC", "five cron fields"),
        ("* 0 9 * * *", "UTC", "five cron fields"),
        ("0 25 * * *", "UTC", "Bad hour"),
        ("0 9 31 2 *", "UTC", "Bad day-of-month"),
        ("2027-02-30 10:00", "UTC", "one local time"),
        ("2026-12-31 10:00", "UTC", "never comes"),
        ("9999-12-31 23:59", "UTC", "within 10 years"),
        ("* * * * *", "UTC", "15 minutes apart"),
        ("0,5 9 1 6 *", "UTC", "15 minutes apart"),
        ("0,55 0,23 * * *", "UTC", "15 minutes apart"),
    ],
)
def test_unusable_schedules_say_what_is_wrong(cron, zone, problem):
    with pytest.raises(InvalidArguments, match=problem):
        Schedule(cron, zone).check(NOW, GAP)
