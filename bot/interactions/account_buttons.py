"""A person's own accounts on their Home tab, and its buttons."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from slack_bolt.async_app import AsyncAck, AsyncApp

from bot.accounts.connections import Connections
from bot.views.account_list import accounts_section
from bot.views.blocks import Block, Button


@dataclass(frozen=True)
class AccountsOnHome:
    connections: Connections | None

    async def section(self, person: str) -> list[Block]:
        return accounts_section(await self.connections.accounts_of(person)) if self.connections else []

    def listen(self, app: AsyncApp, redraw: Callable[[str], Awaitable[None]]) -> None:
        async def on_button(ack: AsyncAck, body: dict[str, Any], action: dict[str, Any]) -> None:
            person, server = body["user"]["id"], action["value"]
            if self.connections:
                # After a disconnection the next account may be another, so the saved choices go then too.
                await self.connections.forget_consents(person, server)
                if action["action_id"] == Button.DISCONNECT:
                    await self.connections.disconnect(person, server)
            await redraw(person)
            await ack()

        for button in (Button.DISCONNECT, Button.FORGET_CONSENTS):
            app.action(button.value)(on_button)
