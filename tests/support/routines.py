"""A clock that tests set, and routines that are stored without a conversation."""

from datetime import UTC, datetime, timedelta

from bot.routines.clock import Clock
from bot.routines.schedule import Schedule
from tests.support.waiting import eventually
from tests.support.world import kind_of

# A Sunday. It lies ahead, so that cards, which expire by the real time, outlast a test.
START = datetime(2090, 1, 1, 12, tzinfo=UTC)


class SetClock(Clock):
    def __init__(self, time=START):
        super().__init__()
        self.time = time

    def now(self):
        return self.time

    def advance(self, **span):
        self.time += timedelta(**span)
        self.alarm.set()


async def add_routine(world, request, cron="0 13 * * *", *, owner=None, channel=None, after=START):
    [row] = await world.query(
        "INSERT INTO routines (workspace, channel, owner, request, cron, time_zone, next_at, asked_in)"
        " VALUES (%s, %s, %s, %s, %s, 'UTC', %s, '') RETURNING id",
        world.slack.team_id,
        (channel or world.general).id,
        (owner or world.member).id,
        request,
        cron,
        Schedule(cron, "UTC").next_after(after),
    )
    return row["id"]


def roots(world, channel=None, kind="routine_run"):
    return [message for message in world.slack.messages(channel or world.general) if kind_of(message) == kind]


async def root(world, number=1, channel=None, kind="routine_run"):
    return (await eventually(lambda: roots(world, channel, kind)[number - 1 :]))[0]


async def at_rest(world, clock):
    """Wait until every run that is due has been made, and its ending recorded."""

    async def is_at_rest():
        clock.alarm.set()
        busy = "running_in IS NOT NULL OR is_wanted_now OR (next_at <= %s AND pause_reason IS NULL)"
        return not await world.query(f"SELECT id FROM routines WHERE {busy}", clock.now())

    await eventually(is_at_rest)
    await world.settled()
