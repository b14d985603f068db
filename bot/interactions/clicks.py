"""Listeners for buttons and modals. None waits behind a thread's queue."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncRespond

from bot.approvals.decisions import Click, Decisions
from bot.approvals.questions import as_answer
from bot.approvals.refusals import Erased, Refused, Repeated
from bot.notices.cards import Approval
from bot.receipts.run_record import receipt_of
from bot.runs.controls import Controls
from bot.runs.run import load_run
from bot.slack.client import SlackClient, SlackError
from bot.views import approval_modals, long_text, messages, rating_modal
from bot.views.blocks import Button, View, numbers_in, typed_in
from bot.views.receipt_text import people_in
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
            Button.ALLOW_ROUTINE: self._allow_for_routine,
            Button.REVOKE_STANDING: self._revoke,
            Button.EDIT: self._open_editor,
            Button.REJECT: self._ask_for_reason,
            Button.CHOOSE: self._choose,
            Button.ANSWER: self._open_answer_form,
            Button.SKIP: self._skip,
            Button.SHOW_PRIVATELY: self._show_privately,
            Button.OPEN_LINK: self._open_link,
            Button.SHOW_ALL: self._show_arguments,
            Button.DETAILS: self._show_details,
            Button.STOP: self._stop,
            Button.RETRY: self._retry,
            Button.RATE: self._rate,
        }
        for button, handle in buttons.items():
            app.action(re.compile(rf"^{button.value}(:\d+)?$"))(self._on_button(handle))
        forms = {Button.EDIT: self._edit, Button.REJECT: self._reject, Button.ANSWER: self._answer}
        for button, submit in forms.items():
            app.view(button.value)(self._on_submission(submit))
        app.view(Button.RATE.value)(self._give_reason)

    def _on_button(self, handle: Callable[..., Awaitable[None]]) -> Callable[..., Awaitable[None]]:
        async def on_button(ack: AsyncAck, body: Payload, action: Payload, respond: AsyncRespond) -> None:
            numbers = numbers_in(action["value"])
            try:
                await handle(body, *numbers)
            except Repeated:
                pass
            except Refused as refusal:
                if isinstance(refusal, Erased):
                    await self._replace_card(body, str(refusal))
                await self._send_ephemeral(body, str(refusal))
            except SlackError as error:
                await self._send_ephemeral(body, f"Slack wouldn't open that ({error}). Please try again.")
            await ack()
            if body["container"].get("is_ephemeral") and await self._is_prompt_used_up(numbers[0]):
                with suppress(aiohttp.ClientError, TimeoutError):  # Its buttons can do no harm if they stay.
                    await respond(delete_original=True)

        return on_button

    async def _is_prompt_used_up(self, approval_id: int) -> bool:
        """Slack lets an app remove a private prompt only in reply to a click on it."""
        try:
            card = await self.decisions.card(approval_id)
        except Erased:
            return True
        return card.state != "pending" or bool(
            card.proposal.private and card.proposal.private.kind == "sign_in"
        )

    def _on_submission(
        self, submit: Callable[[Click, Payload], Awaitable[None]]
    ) -> Callable[..., Awaitable[None]]:
        async def on_submission(ack: AsyncAck, body: Payload, view: Payload) -> None:
            approval_id, revision = numbers_in(view["private_metadata"])
            values, errors = view["state"]["values"], None
            try:
                await submit(Click(body["user"]["id"], approval_id, revision), values)
            except InvalidArguments as error:
                card = await self.decisions.card(approval_id)
                errors = approval_modals.errors_by_field(card, values, error.problems)
            except (Refused, ToolError) as error:
                errors = approval_modals.errors_by_field(None, values, {"": str(error)})
            await (ack(response_action="errors", errors=errors) if errors else ack())

        return on_submission

    async def _approve(self, body: Payload, approval_id: int, revision: int) -> None:
        await self.decisions.vote(Click(body["user"]["id"], approval_id, revision, is_a_vote=True))

    async def _allow_for_routine(self, body: Payload, approval_id: int, revision: int) -> None:
        click = Click(body["user"]["id"], approval_id, revision, is_a_vote=True, is_for_routine=True)
        await self.decisions.vote(click)

    async def _revoke(self, body: Payload, approval_id: int) -> None:
        await self.decisions.revoke(body["user"]["id"], approval_id)

    async def _choose(self, body: Payload, approval_id: int, revision: int, option: int) -> None:
        click = Click(body["user"]["id"], approval_id, revision, is_a_vote=True)
        await self.decisions.vote(click, lambda card: card.proposal.options[option])

    async def _open_answer_form(self, body: Payload, approval_id: int, revision: int) -> None:
        card = await self.decisions.check_vote(Click(body["user"]["id"], approval_id, revision))
        await self._open(body, approval_modals.answer_form(card))

    async def _answer(self, click: Click, values: Payload) -> None:
        def read(card: Approval) -> object:
            if card.proposal.is_form:
                return approval_modals.edited_arguments(card, values)
            if answer := as_answer(card.proposal, typed_in(values)):
                return answer
            raise ToolError("Write one of the options." if card.proposal.only_options else "Write an answer.")

        await self.decisions.vote(click, read)

    async def _skip(self, body: Payload, approval_id: int, revision: int) -> None:
        await self.decisions.reject(Click(body["user"]["id"], approval_id, revision), None)

    async def _show_privately(self, body: Payload, approval_id: int, revision: int) -> None:
        await self.decisions.show_again(Click(body["user"]["id"], approval_id, revision))

    async def _open_link(self, body: Payload, approval_id: int, revision: int) -> None:
        """Slack opens the address itself, but still wants the click acknowledged."""

    async def _open_editor(self, body: Payload, approval_id: int, revision: int) -> None:
        click = Click(body["user"]["id"], approval_id, revision)
        approval = await self.decisions.check_say(click, to_edit=True)
        await self._open(body, approval_modals.editor(approval))

    async def _ask_for_reason(self, body: Payload, approval_id: int, revision: int) -> None:
        click = Click(body["user"]["id"], approval_id, revision)
        approval = await self.decisions.check_say(click)
        try:
            await self._open(body, approval_modals.rejection(approval))
        except SlackError:  # the reason is optional; the rejection is not
            await self.decisions.reject(click, None)

    async def _edit(self, click: Click, values: Payload) -> None:
        await self.decisions.edit(click, lambda card: approval_modals.edited_arguments(card, values))

    async def _reject(self, click: Click, values: Payload) -> None:
        await self.decisions.reject(click, typed_in(values) or None)

    async def _show_arguments(self, body: Payload, approval_id: int, page: int) -> None:
        await self._open(body, long_text.arguments(await self.decisions.card(approval_id), page))

    async def _show_details(self, body: Payload, run_id: int, page: int) -> None:
        async with self.controls.pool.connection() as conn:
            if (run := await load_run(conn, run_id)) is None:
                raise Erased
            receipt = await receipt_of(conn, run)
        # Slack gives three seconds to open a modal, and an id will do for a name.
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                unnamed = people_in(receipt) - set(receipt.names)
                receipt.names.update(await self.controls.directory.names(unnamed))
        await self._open(body, long_text.details(receipt, page))

    async def _stop(self, body: Payload, run_id: int) -> None:
        await self.controls.stop_run(run_id, body["user"]["id"])

    async def _retry(self, body: Payload, run_id: int) -> None:
        await self.controls.retry(run_id, body["user"]["id"])

    async def _rate(self, body: Payload, run_id: int, is_good: int) -> None:
        await self.controls.rate(run_id, body["user"]["id"], is_good=bool(is_good))
        if not is_good:
            with suppress(SlackError):  # the reason is optional, and the rating is stored
                await self._open(body, rating_modal.reason_box(run_id))
        await self._send_ephemeral(body, rating_modal.THANKS)

    async def _give_reason(self, ack: AsyncAck, body: Payload, view: Payload) -> None:
        [run_id], reason = numbers_in(view["private_metadata"]), typed_in(view["state"]["values"]) or None
        with suppress(Refused):
            await self.controls.rate(run_id, body["user"]["id"], is_good=False, reason=reason)
        await ack()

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
