"""What people do with an app's buttons, modals and Home tab."""

import asyncio
import secrets
import time
from collections.abc import Mapping

from aiohttp import web

from bot.playground.slack import content
from bot.playground.slack.block_kit import accept_view
from bot.playground.slack.forms import fill
from bot.playground.slack.records import APP_ID, Channel, Json, Message, User, Value, View
from bot.playground.slack.workspace import Workspace


class Unacknowledged(Exception):
    """The app did not accept a modal's submission in time, so the modal stays open."""


class Interactions(Workspace):
    def modal(self, user: User) -> View | None:
        return self.modals[user.id][-1] if self.modals[user.id] else None

    def home(self, user: User) -> View | None:
        return self.homes.get(user.id)

    async def open_home(self, user: User, *, tab: str = "home") -> None:
        event = {"type": "app_home_opened", "user": user.id, "channel": self.dm(user).id, "tab": tab}
        await asyncio.gather(*self.publish([self.wrap(event)]))

    async def click(self, user: User, where: Message | View, label: str) -> int:
        """Click the first button with this label. Returns the ack's status; Slack never retries a click."""
        action = next((action for text, action in content.buttons(where.blocks) if text == label), None)
        if action is None:
            raise LookupError(f"There is no {label!r} button, only {where.buttons}, in: {where.shown}")
        return await self.act(user, where, action)

    async def act(self, user: User, where: Message | View, action: Json) -> int:
        payload = self._interaction("block_actions", user)
        payload |= {"actions": [action | {"action_ts": self.new_ts()}], "state": {"values": {}}}
        if isinstance(where, View):
            payload |= {"container": {"type": "view", "view_id": where.id}, "view": where.wire(self.team_id)}
        else:
            channel = where.channel
            container = {"type": "message", "channel_id": channel.id, "message_ts": where.ts}
            container |= {"thread_ts": where.thread_ts} if where.thread_ts else {}
            payload["container"] = {**container, "is_ephemeral": where.only_for is not None}
            payload["channel"] = _named(channel)
            if where.only_for:
                payload["response_url"] = f"{self.url}actions/{user.id}/{where.ts}"
            else:
                payload["message"] = where.wire()
        return (await self.events.send(payload)).status

    async def serve_response_url(self, request: web.Request) -> web.Response:
        """Of all that the address takes, only the removal of an ephemeral message is built."""
        if (await request.json()).get("delete_original") is not True:
            return web.Response(status=400, text="invalid_payload")
        shown = self.ephemeral_messages[request.match_info["user"]]
        shown[:] = [message for message in shown if message.ts != request.match_info["ts"]]
        self.on_change()
        return web.Response(text="ok")

    async def use_shortcut(self, user: User, message: Message, name: str) -> int:
        """Choose one of the manifest's shortcuts from a message's menu. Returns the ack's status."""
        if name not in self.shortcuts:
            raise LookupError(f"There is no {name!r} shortcut, only {list(self.shortcuts)}.")
        payload = self._interaction("message_action", user) | {
            "callback_id": self.shortcuts[name],
            "action_ts": self.new_ts(),
            "channel": _named(message.channel),
            "message_ts": message.ts,
            "message": message.wire(),
        }
        return (await self.events.send(payload)).status

    async def submit(self, user: User, values: Mapping[str, Value] | None = None) -> Json:
        """Submit the open modal, with `values` (by label or block id) typed over what was prefilled.

        Returns the app's answer, which is empty when the modal simply closes.
        Raises `ValueError` for what Slack's own form would not let through.
        """
        view = self.modal(user)
        if view is None or "submit" not in view.definition:
            raise LookupError(f"{user.name} has no modal to submit.")
        state = {"state": {"values": fill(view, values or {})}}
        payload = self._interaction("view_submission", user) | {"view": view.wire(self.team_id) | state}
        ack = await self.events.send(payload)
        if not ack.ok:
            raise Unacknowledged(f"The app did not accept the submission (status {ack.status}).")
        self._apply(view, ack.body)
        return ack.body

    def close_modal(self, user: User) -> None:
        del self.modals[user.id][-1:]
        self.on_change()

    def _apply(self, view: View, answer: Json) -> None:
        stack = self.modals[view.user]
        view.errors = {}
        match answer.get("response_action"):
            case "errors":
                if unknown := answer["errors"].keys() - {block["block_id"] for block in view.inputs}:
                    raise Unacknowledged(f"The app's errors name blocks that are not inputs: {unknown}")
                view.errors = answer["errors"]
            case "update":
                view.definition, view.hash = accept_view(answer["view"], "modal"), self.new_ts()
            case "push":
                stack.append(
                    View(self.new_id("V"), view.user, accept_view(answer["view"], "modal"), self.new_ts())
                )
            case "clear":
                stack.clear()
            case _ if view in stack:
                stack.remove(view)
        self.on_change()

    def _interaction(self, kind: str, user: User) -> Json:
        trigger_id = f"{self.new_ts()}.{secrets.token_hex(8)}"
        self.triggers[trigger_id] = (user.id, time.monotonic() + self.trigger_lifetime)
        return {
            "type": kind,
            "api_app_id": APP_ID,
            "user": {"id": user.id, "name": user.name, "team_id": user.team_id},
            "team": {"id": self.team_id, "domain": "stand-in"},
            "enterprise": None,
            "is_enterprise_install": False,
            "trigger_id": trigger_id,
        }


def _named(channel: Channel) -> Json:
    return {"id": channel.id, "name": "directmessage" if channel.partner else channel.name}
