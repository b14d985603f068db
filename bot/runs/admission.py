"""Decide whether a request is served, and with which rights."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from bot.approvals import store as approvals
from bot.approvals.current_access import why_request_is_void
from bot.database.threads import Lease
from bot.intake.commands import asks_for_help, only_starts_afresh
from bot.notices import Help, StatusMessage
from bot.runs import endings
from bot.runs.allowances import why_out_of_tokens
from bot.runs.briefing import Briefing
from bot.runs.run import Rights, Run
from bot.slack.access import allows_private_tools, why_not_served
from bot.slack.client import SlackError
from bot.slack.directory import Directory, Person
from bot.slack.thread_ids import is_direct
from graph.config.roster import TeamRole
from graph.config.schema import Config
from graph.team import Team
from graph.turn import Asker

_RECHECK_SECONDS = 3
_STARTED_AFRESH = "Starting afresh. Your next message won't carry on from the earlier ones, or their files."
_NOT_IN_A_THREAD = 'A thread keeps what was said in it. To start afresh, send "new chat" outside any thread.'


@dataclass(frozen=True)
class Admission:
    config: Config
    directory: Directory
    briefing: Briefing
    team: Team
    drop_unreadable_files: Callable[[Lease, Run], Awaitable[None]]

    async def admit(self, lease: Lease, run: Run) -> Rights | None:
        """Get the request ready for the team. None means that the run has been ended instead."""
        if run.rights and run.request is not None:
            if void := await self._recheck(run):
                async with lease.transaction() as conn:
                    await approvals.close_all(conn, run.id, by=None, reason=void)
                    await endings.refuse_in_thread(conn, run, void)
                return None
        else:
            person = await self.directory.person(run.requester)
            if await self._refuse_if_not_allowed(lease, run, person):
                return None
            run.rights = await self._rights(run, person)
            if run.may_have_fetched_files:
                await self.drop_unreadable_files(lease, run)
            await self.briefing.prepare(lease, run)
        if reply := self._reply_to_command(run):
            async with lease.transaction() as conn:
                await endings.reply_to_command(conn, run, reply)
            return None
        return run.rights

    async def _recheck(self, run: Run) -> str | None:
        """Bring a resumed run's rights up to date, or say why its request is now void."""
        # If Slack does not answer in time the old rights stand, so that an approval is not wasted.
        with suppress(SlackError, TimeoutError):
            async with asyncio.timeout(_RECHECK_SECONDS):
                access, channel = self.config.access, run.thread.channel
                if void := await why_request_is_void(access, self.directory, channel, run.requester):
                    return void
                run.rights = await self._rights(run, await self.directory.person(run.requester))
        return None

    def _reply_to_command(self, run: Run) -> Help | StatusMessage | None:
        request, (_, channel, root) = run.request or "", run.thread
        if is_direct(channel) and only_starts_afresh(request):
            return StatusMessage(text=_STARTED_AFRESH if run.refs[0] == root else _NOT_IN_A_THREAD)
        if not asks_for_help(request):
            return None
        team = self.team.roots[self.config.channel(channel).team].role
        has_sources = run.rights and run.rights.private_tools
        return Help(
            members={each.name: each.description for each in team.members}
            if isinstance(team, TeamRole)
            else {},
            sources=[*self.config.databases, *self.config.mcp] if has_sources else [],
            is_direct=is_direct(channel),
        )

    async def _refuse_if_not_allowed(self, lease: Lease, run: Run, person: Person) -> bool:
        """True if the run has been ended."""
        limits, channel = self.config.limits, run.thread.channel
        # A bot's request is stored only if the config names the bot.
        if not person.is_bot and (why := await why_not_served(self.config.access, self.directory, person)):
            async with lease.transaction() as conn:
                await endings.refuse_privately(conn, run, why)
        elif run.origin and not person.is_full_member:
            why = f"This needs the rights of {person.name}, who is not a full member of the workspace."
            async with lease.transaction() as conn:
                await endings.refuse_in_thread(conn, run, why)
        elif why := await why_out_of_tokens(lease.pool, limits, _asker(person), channel):
            async with lease.transaction() as conn:
                await endings.refuse_in_thread(conn, run, why)
        return not run.is_open

    async def _rights(self, run: Run, person: Person) -> Rights:
        try:
            info = await self.directory.channel(run.thread.channel)
        except SlackError as error:
            if error.is_transient:
                raise
            info = None
        where = "" if info is None else ", in a direct message" if info.is_direct else f", in #{info.name}"
        private_tools = allows_private_tools(self.config.access, person, info)
        is_present = not (run.origin or person.is_bot)
        return Rights(
            asker=_asker(person),
            private_tools=private_tools,
            personal_tools=is_present and (private_tools or is_direct(run.thread.channel)),
            setting=f"You are in a Slack thread{where}." + (f" {run.origin.setting}" if run.origin else ""),
            has_session=self.briefing.identity.is_agent and not run.origin,
        )


def _asker(person: Person) -> Asker:
    return Asker(person.id, person.name, person.time_zone, person.is_full_member, person.email)
