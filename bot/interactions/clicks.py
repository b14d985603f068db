"""Listeners for buttons and modals. None waits behind a thread's queue."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from slack_bolt.async_app import AsyncAck, AsyncApp

from bot.approvals.decisions import Click, Decisions, Erased, Refused
from bot.runs.controls import Controls
from bot.runs.run import steps_of
from bot.slack.client import SlackClient, SlackError
from bot.views import approval_modals, long_text, messages
from bot.views.blocks import Button, View, numbers_in
from graph.errors import InvalidArguments, ToolError

log = logging.getLogger(__name__)

Payload = dict[str, Any]


@dataclass(frozen=True)
class Clicks:
    client: SlackClient
    decisions: Decisions
    controls: Controls

    def listen(self, app: AsyncApp) -> None:
        buttons: dict[Button, Callable[..., Awaitable[None]]] = {
            Button.APPROVE: self._approve,
            Button.EDIT: self._open_editor,
            Button.REJECT: self._ask_for_reason,
            Button.SHOW_ALL: self._show_arguments,
            Button.DETAILS: self._show_steps,
            Button.STOP: self._stop,
            Button.RETRY: self._retry,
            Button.RATE: self._rate,
        }
        for button, handle in buttons.items():
            app.action(button.value)(self._on_button(handle))
        app.view(Button.EDIT.value)(_on_submission(self._edit))
        app.view(Button.REJECT.value)(_on_submission(self._reject))

    def _on_button(self, handle: Callable[..., Awaitable[None]]) -> Callable[..., Awaitable[None]]:
        async def on_button(ack: AsyncAck, body: Payload, action: Payload) -> None:
            try:
                await handle(body, *numbers_in(action["value"]))
            except Refused as refusal:
                if isinstance(refusal, Erased):
                    await self._replace_card(body, str(refusal))
                await self._send_ephemeral(body, str(refusal))
            except SlackError as error:
                await self._send_ephemeral(body, f"Slack wouldn't open that ({error}). Please try again.")
            await ack()

        return on_button

    async def _approve(self, body: Payload, approval_id: int, revision: int) -> None:
        await self.decisions.approve(Click(body["user"]["id"], approval_id, revision))

    async def _open_editor(self, body: Payload, approval_id: int, revision: int) -> None:
        approval = await self.decisions.check_standing(Click(body["user"]["id"], approval_id, revision))
        await self._open(body, approval_modals.editor(approval))

    async def _ask_for_reason(self, body: Payload, approval_id: int, revision: int) -> None:
        click = Click(body["user"]["id"], approval_id, revision)
        approval = await self.decisions.check_standing(click)
        try:
            await self._open(body, approval_modals.rejection(approval))
        except SlackError:  # the reason is optional; the rejection is not
            await self.decisions.reject(click, None)

    async def _edit(self, click: Click, values: Payload) -> Payload | None:
        try:
            await self.decisions.edit(click, lambda card: approval_modals.edited_arguments(card, values))
        except ToolError as error:
            approval = await self.decisions.card(click.approval_id)
            problems = error.problems if isinstance(error, InvalidArguments) else {"": str(error)}
            return {
                "response_action": "errors",
                "errors": approval_modals.errors_by_field(approval, problems),
            }
        return None

    async def _reject(self, click: Click, values: Payload) -> None:
        await self.decisions.reject(click, approval_modals.reason_in(values))

    async def _show_arguments(self, body: Payload, approval_id: int, page: int) -> None:
        await self._open(body, long_text.arguments(await self.decisions.card(approval_id), page))

    async def _show_steps(self, body: Payload, run_id: int, page: int) -> None:
        async with self.controls.pool.connection() as conn:
            steps = await steps_of(conn, run_id)
        if not steps:
            raise Erased
        await self._open(body, long_text.steps(run_id, steps, page))

    async def _stop(self, body: Payload, run_id: int) -> None:
        await self.controls.stop_run(run_id, body["user"]["id"])

    async def _retry(self, body: Payload, run_id: int) -> None:
        await self.controls.retry(run_id, body["user"]["id"])

    async def _rate(self, body: Payload, run_id: int, is_good: int) -> None:
        await self.controls.rate(run_id, body["user"]["id"], is_good=bool(is_good))

    async def _open(self, body: Payload, view: View) -> None:
        if "view" in body:  # a page turned inside an open modal
            await self.client.views_update(view_id=body["view"]["id"], view=view)
        else:
            await self.client.views_open(trigger_id=body["trigger_id"], view=view)

    async def _replace_card(self, body: Payload, text: str) -> None:
        """An erased thread has no outbox left through which to close its cards."""
        if "message" in body:
            with suppress(SlackError):
                card = {"channel": body["channel"]["id"], "ts": body["message"]["ts"]}
                await self.client.chat_update(**card, **messages.line(text))

    async def _send_ephemeral(self, body: Payload, text: str) -> None:
        """Sent directly: it answers a click, and would be of no use later."""
        if not body.get("channel"):
            return
        root = body["container"].get("thread_ts") or (body.get("message") or {}).get("thread_ts")
        try:
            await self.client.chat_postEphemeral(
                channel=body["channel"]["id"],
                thread_ts=root,
                user=body["user"]["id"],
                **messages.line(text),
            )
        except SlackError as error:
            log.warning("could not tell someone why their click did nothing: %s", error)


def _on_submission(
    handle: Callable[[Click, Payload], Awaitable[Payload | None]],
) -> Callable[..., Awaitable[None]]:
    async def on_submission(ack: AsyncAck, body: Payload, view: Payload) -> None:
        click = Click(body["user"]["id"], *numbers_in(view["private_metadata"]))
        try:
            response = await handle(click, view["state"]["values"])
        except Refused as refusal:
            response = {"response_action": "update", "view": approval_modals.refusal(str(refusal))}
        await ack(**response or {})

    return on_submission
