"""Start the routines that are due. Every replica does so, and a routine's row lets only one succeed."""

import asyncio
import logging
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from bot.approvals import store as approvals
from bot.database.rows import fetch_all
from bot.database.threads import locked
from bot.notices.routine import Routine
from bot.queue.jobs import wake
from bot.routines import routine_store, runs
from bot.routines.clock import Clock
from bot.routines.requests import BEHIND_PEOPLE
from bot.slack.access import serves_channel, why_not_served
from bot.slack.client import SlackError
from bot.slack.directory import Directory
from graph.config.schema import Config
from graph.thread.postgres import Pool

log = logging.getLogger(__name__)

IDLE_POLL_SECONDS = 20
"""How soon a replica learns of a routine that another saved, should that one die."""
_BUSY_POLL = timedelta(seconds=1)
_BATCH = 100
_OVERVIEW = """
    SELECT min(next_at) FILTER (WHERE pause_reason IS NULL AND next_at > %(now)s) AS next_at,
        array_agg(id) FILTER (WHERE running_in IS NOT NULL OR is_wanted_now
                                 OR (pause_reason IS NULL AND next_at <= %(now)s)) AS to_check,
        array_agg(DISTINCT channel) || array_agg(DISTINCT owner) AS channels_and_owners
    FROM routines WHERE workspace = %(workspace)s
"""


@dataclass(frozen=True)
class Obstacle:
    reason: str
    can_post: bool


@dataclass
class Scheduler:
    pool: Pool
    config: Config
    directory: Directory
    workspace: str
    clock: Clock
    channels_and_owners: set[str] = field(default_factory=set)
    """Those that had a routine at the last look."""

    async def keep_schedules(self) -> None:
        """While nothing is due this is one query, however many routines there are."""
        now = self.clock.now()
        async with self.pool.connection() as conn:
            [overview] = await fetch_all(conn, _OVERVIEW, {"now": now, "workspace": self.workspace})
            ids = overview["to_check"]
            routines = await routine_store.where(conn, "id = ANY(%s)", ids) if ids else []
        self.channels_and_owners = set(overview["channels_and_owners"] or ())
        for routine in routines:
            if routine.phase == "waiting" and routine.is_due(now):
                await self._expire_cards(routine)
        ended = [routine for routine in routines if routine.phase == "ended"]
        await self._record_endings(ended)
        await self._begin_runs([routine for routine in routines if routine.phase == "idle"])
        if any(routine.phase != "waiting" or routine.is_due(now) for routine in routines):
            self.clock.set_alarm(now + _BUSY_POLL)
        elif overview["next_at"]:
            self.clock.set_alarm(overview["next_at"])

    async def _expire_cards(self, routine: Routine) -> None:
        """A card knows of the next run, unless the routine has been edited or resumed since."""
        async with locked(self.pool, str(routine.running_in)) as conn:
            its_run = "SELECT id FROM runs WHERE thread_id = %s AND origin IS NOT NULL"
            pending = f"state = 'pending' AND run_id IN ({its_run})"
            for card in await approvals.where(conn, pending, routine.running_in):
                await approvals.decide(conn, card, "expired")

    async def _record_endings(self, ended: list[Routine]) -> None:
        for start in range(0, len(ended), _BATCH):
            async with self.pool.connection() as conn, conn.transaction():
                batch = await routine_store.lock(
                    conn, [routine.id for routine in ended[start : start + _BATCH]]
                )
                await runs.record_endings(conn, [routine for routine in batch if routine.phase == "ended"])

    async def _begin_runs(self, routines: list[Routine]) -> None:
        places = {(routine.owner, routine.channel) for routine in routines}
        for owner, channel in places:  # A run has the rights of this moment.
            self.directory.person.cache_invalidate(owner)
            self.directory.channel.cache_invalidate(channel)
            self.directory.members.cache_invalidate(channel)
        for start in range(0, len(routines), _BATCH):
            await self._begin_batch(routines[start : start + _BATCH])

    async def _begin_batch(self, routines: list[Routine]) -> None:
        """Slack is asked first, with no lock held. A routine that it says nothing about stays due."""
        obstacles: dict[tuple[int, int], Obstacle | None] = {}

        async def check(routine: Routine) -> None:
            try:
                obstacles[routine.id, routine.revision] = await self._obstacle(routine)
            except SlackError as error:
                log.warning("routine %s waits, since Slack would not check its owner: %s", routine.id, error)

        await asyncio.gather(*map(check, routines))
        now, begun = self.clock.now(), []
        async with self.pool.connection() as conn, conn.transaction():
            held = await routine_store.lock(conn, [routine.id for routine in routines])
            async with conn.pipeline():
                for routine in held:
                    if not (_should_begin(routine, now) and (routine.id, routine.revision) in obstacles):
                        continue
                    if obstacle := obstacles[routine.id, routine.revision]:
                        await runs.pause_and_tell(conn, routine, obstacle.reason, can_post=obstacle.can_post)
                    else:
                        begun.append(await runs.begin(conn, routine, now))
            for thread_id in begun:
                await wake(conn, thread_id, priority=BEHIND_PEOPLE)

    async def _obstacle(self, routine: Routine) -> Obstacle | None:
        access = self.config.access
        if not serves_channel(access, routine.channel):
            return Obstacle("I no longer work in its channel.", can_post=False)
        try:
            if (channel := await self.directory.channel(routine.channel)).is_archived:
                return Obstacle("Its channel has been archived.", can_post=False)
            owner = await self.directory.person(routine.owner)
            is_shut_out = channel.is_private and owner.id not in await self.directory.members(routine.channel)
        except SlackError as error:
            if error.code == "channel_not_found":
                return Obstacle("Its channel is gone, or I am no longer in it.", can_post=False)
            if error.code == "user_not_found":
                return Obstacle("Its owner has left the workspace.", can_post=True)
            if error.is_transient:
                raise
            return None  # The run meets the same error, and says so.
        if not owner.is_full_member:
            return Obstacle("Its owner is no longer a full member of the workspace.", can_post=True)
        if is_shut_out:
            return Obstacle("Its owner has left this private channel.", can_post=True)
        if await why_not_served(access, self.directory, owner):
            return Obstacle("I no longer take requests from its owner.", can_post=True)
        return None


def _should_begin(routine: Routine, now: datetime) -> bool:
    return routine.phase == "idle" and (routine.is_wanted_now or routine.is_due(now))
