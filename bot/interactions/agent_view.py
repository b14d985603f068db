"""What people do in Slack's agent view: open it, and click its stop button."""

import asyncio
import logging
from dataclasses import dataclass, field
from typing import Any

from slack_bolt.async_app import AsyncApp

from bot.runs.controls import Controls
from bot.runtime.background import start_task
from bot.slack.client import Identity, SlackClient, SlackError
from bot.slack.thread_ids import ThreadKey
from bot.views.suggestions import suggested_prompts
from graph.config.roster import TeamRole
from graph.config.schema import Config
from graph.team import Team

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AgentView:
    client: SlackClient
    identity: Identity
    config: Config
    team: Team
    controls: Controls
    _suggesting: set[asyncio.Task[None]] = field(default_factory=set)

    def listen(self, app: AsyncApp) -> None:
        async def is_messages_tab(event: dict[str, Any]) -> bool:
            return self.identity.is_agent and event.get("tab") == "messages"

        @app.event("app_home_opened", matchers=[is_messages_tab])
        async def on_opened(event: dict[str, Any]) -> None:
            # After the acknowledgement, since nothing is lost if the prompts never show.
            start_task(self._suggest(event["channel"]), self._suggesting)

        @app.event("agent_session_stopped")
        async def on_stopped(event: dict[str, Any]) -> None:
            thread = ThreadKey(self.identity.workspace, event["channel"], event["thread_ts"])
            await self.controls.stop_session(thread.id, event["user"], event["event_ts"])

    async def _suggest(self, channel: str) -> None:
        role = self.team.roots[self.config.channel(channel).team].role
        assert isinstance(role, TeamRole)
        prompts = suggested_prompts({member.name: member.description for member in role.members})
        try:
            await self.client.assistant_threads_setSuggestedPrompts(channel_id=channel, prompts=prompts)
        except SlackError as error:
            log.warning("could not suggest prompts: %s", error)
