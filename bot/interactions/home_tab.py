"""The App Home tab: what waits for me, my running work and my usage. It follows changes while it is open."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg.rows import DictRow
from slack_bolt.async_app import AsyncApp

from bot.approvals import store as approvals
from bot.approvals.policy import is_approver, policy_for
from bot.database.rows import fetch_all
from bot.intake.incoming import without_mention
from bot.notices.cards import Approval
from bot.runs.allowances import tokens_today
from bot.runtime.background import start_task
from bot.slack import markup
from bot.slack.client import Identity, SlackClient, SlackError
from bot.slack.directory import Directory
from bot.slack.thread_ids import ThreadKey
from bot.views.blocks import Block, View
from bot.views.home import HomeContents, OpenRun, home_view
from graph.config.schema import Config
from graph.thread.postgres import Pool

log = logging.getLogger(__name__)

# Slack does not say when someone leaves the tab, so it is kept up for a while after each visit.
_FOLLOW_SECONDS = 60 * 60
_MOST_VIEWERS = 100
_CHANNELS_SECONDS = 60
_WORK = """
    SELECT requester, thread_id, state, request, started_at FROM runs WHERE state IN ('running', 'paused')
    UNION ALL
    SELECT author, thread_id, 'queued', text, received_at FROM inbox WHERE state IN ('waiting', 'deferred')
    ORDER BY started_at
"""


@dataclass
class Viewer:
    opened_at: float = field(default_factory=time.monotonic)
    drawing: asyncio.Lock = field(default_factory=asyncio.Lock)
    shown: View | None = None
    drawn_from: tuple[list[Approval], list[OpenRun]] | None = None
    channels: set[str] = field(default_factory=set)
    channels_until: float = 0


@dataclass(frozen=True)
class Home:
    pool: Pool
    config: Config
    client: SlackClient
    identity: Identity
    directory: Directory
    sections: Sequence[Callable[[str], Awaitable[list[Block]]]] = ()
    """What other features show to a person. One that changes its section calls `redraw`."""
    _drawing: set[asyncio.Task[None]] = field(default_factory=set)
    _viewers: dict[str, Viewer] = field(default_factory=dict)

    def listen(self, app: AsyncApp) -> None:
        @app.event("app_home_opened")
        async def on_opened(event: dict[str, Any]) -> None:
            if event.get("tab") == "home":
                # After the acknowledgement: it takes several calls, and nothing is lost if it is never drawn.
                start_task(self.redraw(event["user"]), self._drawing)

    async def follow(self) -> None:
        """Draw again each tab that was opened lately on this replica, if what it shows has changed."""
        for user, viewer in list(self._viewers.items()):
            if len(self._viewers) > _MOST_VIEWERS or time.monotonic() > viewer.opened_at + _FOLLOW_SECONDS:
                del self._viewers[user]
        await self._draw(dict(self._viewers))

    async def redraw(self, user: str) -> None:
        earlier = self._viewers.pop(user, Viewer())  # The order of the viewers is that of their visits.
        self._viewers[user] = Viewer(drawing=earlier.drawing)
        with suppress(psycopg.OperationalError):  # `follow` tries again.
            await self._draw({user: self._viewers[user]})

    async def _draw(self, viewers: dict[str, Viewer]) -> None:
        if not viewers:
            return
        async with self.pool.connection() as conn:
            pending = await approvals.where(conn, "state = 'pending'")
            work = await fetch_all(conn, _WORK)
        for user, viewer in viewers.items():
            cards = [card for card in pending if user not in card.votes]
            runs = [self._open_run(row) for row in work if row["requester"] == user]
            async with viewer.drawing:
                if (cards, runs) == viewer.drawn_from:
                    continue
                viewer.drawn_from = (cards, runs)
                try:
                    overview = await self._overview(user, viewer, cards, runs)
                    sections = [block for draw in self.sections for block in await draw(user)]
                    view = home_view(overview, self.identity.url, sections)
                    if view != viewer.shown:
                        await self.client.views_publish(user_id=user, view=view)
                        viewer.shown = view
                except SlackError as error:
                    log.warning("could not draw a Home tab: %s", error)
                    if error.is_transient:
                        viewer.drawn_from = None
                        return

    def _open_run(self, row: DictRow) -> OpenRun:
        request = row["request"]
        if row["state"] == "queued":
            request = markup.readable(without_mention(request, self.identity.user_id), {})
        return OpenRun(row["thread_id"], row["state"], request, row["started_at"])

    async def _overview(
        self, user: str, viewer: Viewer, cards: list[Approval], runs: list[OpenRun]
    ) -> HomeContents:
        async with self.pool.connection() as conn:
            used, _ = await tokens_today(conn, user)
        allowance = self.config.limits.daily_tokens_per_person
        try:
            cards = await self._mine(user, cards)
            if (cards or runs) and time.monotonic() > viewer.channels_until:
                viewer.channels = await self.directory.channels_of(user)
                viewer.channels_until = time.monotonic() + _CHANNELS_SECONDS
        except SlackError as error:
            return HomeContents([], [], used, allowance, error=str(error))
        waiting = [card for card in cards if card.channel in viewer.channels]
        mine = [run for run in runs if ThreadKey.parse(run.thread_id).channel in viewer.channels]
        return HomeContents(waiting, mine, used, allowance)

    async def _mine(self, user: str, cards: list[Approval]) -> list[Approval]:
        person = await self.directory.person(user)
        mine = []
        for card in cards:
            policy = policy_for(self.config, card.channel, card.proposal)
            with suppress(SlackError):  # a group that cannot be read could not approve either
                if await is_approver(self.directory.group, policy, card.requesters, person):
                    mine.append(card)
        return mine
