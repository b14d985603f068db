"""The App Home tab: what waits for my approval, my running work and my usage."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg
from slack_bolt.async_app import AsyncApp

from bot.approvals import store as approvals
from bot.approvals.policy import is_approver, policy_for
from bot.database.rows import fetch_all
from bot.notices.approval import Approval
from bot.runs.allowances import tokens_today
from bot.slack.client import Identity, SlackClient, SlackError
from bot.slack.directory import Directory
from bot.slack.thread_ids import ThreadKey
from bot.views.home import OpenRun, Overview, home_view
from graph.config.schema import Config
from graph.thread.postgres import Pool

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Home:
    pool: Pool
    config: Config
    client: SlackClient
    identity: Identity
    directory: Directory
    _drawing: set[asyncio.Task[None]] = field(default_factory=set)

    def listen(self, app: AsyncApp) -> None:
        @app.event("app_home_opened")
        async def on_opened(event: dict[str, Any]) -> None:
            if event.get("tab") == "home":
                # After the acknowledgement: it takes several calls, and nothing is lost if it is never drawn.
                task = asyncio.create_task(self._draw(event["user"]))
                self._drawing.add(task)
                task.add_done_callback(self._drawing.discard)

    async def _draw(self, user: str) -> None:
        try:
            view = home_view(await self._overview(user), self.identity.url)
            await self.client.views_publish(user_id=user, view=view)
        except (SlackError, psycopg.OperationalError) as error:
            log.warning("could not draw a Home tab: %s", error)

    async def _overview(self, user: str) -> Overview:
        async with self.pool.connection() as conn:
            pending = await approvals.where(conn, "state = 'pending' AND NOT %s = ANY(votes)", user)
            runs = await fetch_all(
                conn,
                "SELECT thread_id, state, request, started_at FROM runs"
                " WHERE requester = %s AND state IN ('running', 'paused') ORDER BY id",
                [user],
            )
            used, _ = await tokens_today(conn, user)
        allowance = self.config.limits.daily_tokens_per_person
        try:
            channels = await self.directory.channels_of(user)
            waiting = await self._mine(user, [card for card in pending if card.channel in channels])
        except SlackError as error:
            return Overview([], [], used, allowance, error=str(error))
        mine = [OpenRun(**run) for run in runs if ThreadKey.parse(run["thread_id"]).channel in channels]
        return Overview(waiting, mine, used, allowance)

    async def _mine(self, user: str, cards: list[Approval]) -> list[Approval]:
        person = await self.directory.person(user)
        mine = []
        for card in cards:
            policy = policy_for(self.config, card.channel, card.proposal)
            with suppress(SlackError):  # a group that cannot be read could not approve either
                if await is_approver(self.directory.group, policy, card.requesters, person):
                    mine.append(card)
        return mine
