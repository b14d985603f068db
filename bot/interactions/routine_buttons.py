"""Home's list of routines, and their buttons there and on the message that says one is paused."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from slack_bolt.async_app import AsyncAck, AsyncApp

from bot.approvals.refusals import Refused
from bot.routines.management import Routines
from bot.routines.routine_store import schedule_of
from bot.slack.client import SlackClient, SlackError
from bot.views.blocks import Block, Button, numbers_in
from bot.views.routine_cards import home_section, refusal_modal, settled

log = logging.getLogger(__name__)


async def routines_in_home(routines: Routines, user: str) -> list[Block]:
    found = await routines.for_home(user)
    if not (found or routines.config.limits.routines_per_person):
        return []
    return home_section([(routine, schedule_of(routine).in_words()) for routine in found], user)


@dataclass(frozen=True)
class RoutineButtons:
    client: SlackClient
    routines: Routines
    redraw_home: Callable[[str], Awaitable[None]]

    def listen(self, app: AsyncApp) -> None:
        changes: dict[Button, Callable[..., Awaitable[str]]] = {
            Button.RUN_ROUTINE: self.routines.run_now,
            Button.PAUSE_ROUTINE: self.routines.pause,
            Button.RESUME_ROUTINE: self.routines.resume,
            Button.ADOPT_ROUTINE: self.routines.adopt,
            Button.REMOVE_ROUTINE: self.routines.remove,
        }

        async def on_button(ack: AsyncAck, body: dict[str, Any], action: dict[str, Any]) -> None:
            try:
                await self._change(changes[action["action_id"]], body, *numbers_in(action["value"]))
            except SlackError as error:
                log.warning("could not show what a click on a routine did: %s", error)
            if "message" not in body:
                await self.redraw_home(body["user"]["id"])
            await ack()

        for button in changes:
            app.action(button.value)(on_button)

    async def _change(
        self, change: Callable[..., Awaitable[str]], body: dict[str, Any], *values: int
    ) -> None:
        user = body["user"]["id"]
        try:
            outcome = await change(user, *values)
        except Refused as refusal:  # A modal, since Home has no channel in which to post.
            await self.client.views_open(trigger_id=body["trigger_id"], view=refusal_modal(str(refusal)))
            return
        if "message" in body:
            message = settled(outcome, user)
            await self.client.chat_update(channel=body["channel"]["id"], ts=body["message"]["ts"], **message)
