"""What people do to routines, by asking or with a button, and who may do it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bot.approvals.refusals import Refused
from bot.approvals.standing import void_outdated
from bot.database.rows import fetch_all
from bot.delivery.roots import slack_thread
from bot.notices.routine import Routine
from bot.routines import routine_store
from bot.routines.schedule import Schedule
from bot.routines.scheduler import Scheduler
from bot.slack.access import why_not_served
from bot.slack.client import SlackError
from bot.slack.directory import Directory, Person
from bot.slack.thread_ids import ThreadKey, is_direct
from graph.config.schema import Config
from graph.thread.postgres import Connection, Pool

_GONE = "That routine has been removed, or is in a channel that you are not in."
_SAME = """
    SELECT id FROM routines WHERE pause_reason IS NULL AND (channel, owner, request, cron, time_zone)
        = (%(channel)s, %(owner)s, %(request)s, %(cron)s, %(time_zone)s)
"""
_INSERT = """
    INSERT INTO routines (workspace, channel, owner, request, cron, time_zone, next_at, asked_in)
    VALUES (%(workspace)s, %(channel)s, %(owner)s, %(request)s, %(cron)s, %(time_zone)s, %(next_at)s,
            %(asked_in)s)
    RETURNING id
"""
_REPLACE = """
    UPDATE routines SET owner = %(owner)s, request = %(request)s, cron = %(cron)s, time_zone = %(time_zone)s,
        next_at = %(next_at)s, asked_in = %(asked_in)s, revision = revision + 1, pause_reason = NULL,
        failures = 0
    WHERE id = %(replaces)s RETURNING id
"""


@dataclass(frozen=True)
class RoutineDraft:
    """A routine as its card shows it."""

    thread: ThreadKey
    owner: str
    request: str
    schedule: Schedule
    replaces: int | None


@dataclass(frozen=True)
class Routines:
    pool: Pool
    config: Config
    directory: Directory
    scheduler: Scheduler

    async def listed(self, user: str, channel: str) -> list[Routine]:
        """The channel's routines. A direct message also shows a person their own, wherever they are."""
        others = await self.directory.channels_of(user) if is_direct(channel) else set()
        async with self.pool.connection() as conn:
            return await routine_store.where(
                conn, "channel = %s OR (owner = %s AND channel = ANY(%s))", channel, user, list(others)
            )

    async def for_home(self, user: str) -> list[Routine]:
        """A person's own routines, then the paused ones that they could adopt."""
        async with self.pool.connection() as conn:
            found = await routine_store.where(conn, "owner = %s OR pause_reason IS NOT NULL", user)
        own = [routine for routine in found if routine.owner == user]
        if own == found or not (await self.directory.person(user)).is_full_member:
            return own
        channels = await self.directory.channels_of(user)
        return own + [routine for routine in found if routine.owner != user and routine.channel in channels]

    async def check(self, draft: RoutineDraft) -> Routine | None:
        """Raises `Refused` or `InvalidArguments`, or returns the routine that the draft would replace."""
        person = await self._member(draft.owner)
        draft.schedule.check(self.scheduler.clock.now(), self.config.limits.routine_gap)
        async with self.pool.connection() as conn:
            await self._require_room(conn, draft.owner, draft.replaces)
            if draft.replaces is None:
                return None
            found = await routine_store.where(
                conn, "id = %s AND channel = %s", draft.replaces, draft.thread.channel
            )
        if not found:
            raise Refused(f"This channel has no routine {draft.replaces}.")
        if not found[0].pause_reason:
            _require_control(found[0], person)
        return found[0]

    async def save(self, draft: RoutineDraft) -> int:
        """Returns the routine's id. Saving the same one twice makes no second."""
        await self.check(draft)
        values = vars(draft) | vars(draft.schedule) | draft.thread._asdict()
        values["next_at"] = draft.schedule.next_after(self.scheduler.clock.now())
        async with self._transaction(draft.owner) as conn:
            values["asked_in"] = (await slack_thread(conn, draft.thread)).root
            await self._require_room(conn, draft.owner, draft.replaces)
            if draft.replaces is None:
                saved = await fetch_all(conn, _SAME, values) or await fetch_all(conn, _INSERT, values)
            elif not (saved := await fetch_all(conn, _REPLACE, values)):
                raise Refused(_GONE)
        await void_outdated(self.pool)
        self.scheduler.channels_and_owners |= {draft.thread.channel, draft.owner}
        return int(saved[0]["id"])

    async def run_now(self, user: str, routine_id: int) -> str:
        async with self._changing(user, routine_id) as (conn, routine, person):
            _require_control(routine, person)
            if routine.phase in ("working", "waiting"):
                raise Refused("That routine is still running, and its runs never overlap.")
            await conn.execute("UPDATE routines SET is_wanted_now = true WHERE id = %s", [routine.id])
        return f"Routine {routine_id} is starting, in a thread of its own."

    async def pause(self, user: str, routine_id: int) -> str:
        async with self._changing(user, routine_id) as (conn, routine, person):
            await conn.execute(
                "UPDATE routines SET pause_reason = coalesce(pause_reason, %s) WHERE id = %s",
                [f"{person.name} paused it.", routine.id],
            )
        return f"Routine {routine_id} is paused."

    async def resume(self, user: str, routine_id: int) -> str:
        async with self._changing(user, routine_id) as (conn, routine, person):
            _require_control(routine, person)
            await self._unpause(conn, routine)
        return f"Routine {routine_id} is on again."

    async def adopt(self, user: str, routine_id: int, revision: int) -> str:
        """Resume a routine as its new owner, provided that it is still the one that the person read."""
        async with self._changing(user, routine_id) as (conn, routine, _):
            if not routine.pause_reason or routine.revision != revision:
                raise Refused(
                    "That routine has been resumed or changed since, so your click changed nothing."
                )
            if routine.owner != user:
                await self._require_room(conn, user, None)
                await conn.execute(
                    "UPDATE routines SET owner = %s, revision = revision + 1 WHERE id = %s",
                    [user, routine.id],
                )
            await self._unpause(conn, routine)
        await void_outdated(self.pool)
        return f"Routine {routine_id} is on again."

    async def remove(self, user: str, routine_id: int) -> str:
        async with self._changing(user, routine_id) as (_, routine, person):
            _require_control(routine, person)
        await routine_store.remove(self.pool, "id = %s", routine_id)
        return f"Routine {routine_id} is removed."

    async def _unpause(self, conn: Connection, routine: Routine) -> None:
        """Times that passed during the pause are skipped, except that of a single run."""
        now = self.scheduler.clock.now()
        await conn.execute(
            "UPDATE routines SET pause_reason = NULL, failures = 0, next_at = %s"
            " WHERE id = %s AND pause_reason IS NOT NULL",
            [routine_store.schedule_of(routine).next_after(now) or routine.next_at or now, routine.id],
        )

    async def _require_room(self, conn: Connection, owner: str, replaced: int | None) -> None:
        most = self.config.limits.routines_per_person
        query = "SELECT id FROM routines WHERE owner = %s AND id IS DISTINCT FROM %s"
        if len(await fetch_all(conn, query, [owner, replaced])) >= most:
            raise Refused(f"One person can have at most {most} routines. Remove one first.")

    async def _member(self, user: str) -> Person:
        try:
            person = await self.directory.current_person(user)
            refusal = await why_not_served(self.config.access, self.directory, person)
        except SlackError as error:
            raise Refused(f"Slack wouldn't say who you are ({error}). Please try again.") from None
        if refusal or not person.is_full_member:
            raise Refused(refusal or "Only full members of the workspace can have or change routines.")
        return person

    @asynccontextmanager
    async def _changing(
        self, user: str, routine_id: int
    ) -> AsyncIterator[tuple[Connection, Routine, Person]]:
        person = await self._member(user)
        try:
            channels = await self.directory.channels_of(user)
        except SlackError as error:
            raise Refused(f"Slack wouldn't list your channels ({error}). Please try again.") from None
        async with self._transaction(user) as conn:
            found = await routine_store.lock(conn, [routine_id])
            if not (found and (found[0].channel in channels or found[0].owner == user)):
                raise Refused(_GONE)
            yield conn, found[0], person

    @asynccontextmanager
    async def _transaction(self, user: str) -> AsyncIterator[Connection]:
        """A person's changes go one at a time, so that two cannot both take their last free place."""
        async with self.pool.connection() as conn, conn.transaction():
            await conn.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"routines of {user}"])
            yield conn
        self.scheduler.clock.alarm.set()


def _require_control(routine: Routine, person: Person) -> None:
    if person.id != routine.owner and not person.is_admin:
        raise Refused(
            "Only the routine's owner or an admin can do that. Anyone here can pause it, then adopt it."
        )
