"""The message shortcut "Ask Tower about this", which starts a request on any message."""

from dataclasses import dataclass
from typing import Any

from slack_bolt.async_app import AsyncAck, AsyncApp

from bot.approvals.refusals import Refused
from bot.database.threads import touch_thread
from bot.delivery.outbox import send_once
from bot.delivery.posts import NO_UNFURLING
from bot.delivery.roots import stored_thread
from bot.notices import StatusMessage
from bot.queue.jobs import wake
from bot.runs.controls import Controls
from bot.slack.access import serves_channel, serves_direct_messages
from bot.slack.app_names import ASK_SHORTCUT
from bot.slack.client import Identity, SlackClient, SlackError
from bot.slack.markup import escape
from bot.slack.message_content import message_text
from bot.slack.thread_ids import ThreadKey, new_request_ts
from bot.views import messages
from bot.views.ask_modal import Subject, ask_modal, read_ask_modal
from bot.views.blocks import View, literal, modal
from graph.text import storable
from graph.text.framing import clean

Payload = dict[str, Any]

_QUEUE = """
    INSERT INTO inbox (thread_id, ts, author, text, state, is_to_us) VALUES (%s, %s, %s, %s, 'waiting', true)
    ON CONFLICT DO NOTHING
"""


@dataclass(frozen=True)
class AskShortcut:
    client: SlackClient
    identity: Identity
    controls: Controls

    def listen(self, app: AsyncApp) -> None:
        @app.shortcut(ASK_SHORTCUT)
        async def on_shortcut(ack: AsyncAck, body: Payload) -> None:
            try:
                view = await self._modal(body["user"]["id"], body["channel"]["id"], body["message"])
            except Refused as error:
                view = modal("I can't take that", [literal(str(error))])
            await self.client.views_open(trigger_id=body["trigger_id"], view=view)
            await ack()

        @app.view(ASK_SHORTCUT)
        async def on_submission(ack: AsyncAck, body: Payload, view: Payload) -> None:
            try:
                await self._ask(body["user"]["id"], *read_ask_modal(view))
            except SlackError as error:
                problem = f"Slack wouldn't let me message you ({error}). Please try again."
                await ack(response_action="errors", errors={"question": problem})
            else:
                await ack()

    async def _modal(self, user: str, channel: str, message: Payload) -> View:
        await self.controls.require_served(user)
        access = self.controls.config.access
        is_here = serves_channel(access, channel) and await self._is_member(channel)
        if not (is_here or serves_direct_messages(access)):
            raise Refused(
                "I don't work in this conversation, or in direct messages. Ask in one of my channels."
            )
        subject = Subject(
            channel=channel,
            root=(message.get("thread_ts") or message["ts"]) if is_here else None,
            author=message.get("user") or "",
            request_ts=new_request_ts(),
        )
        names = (escape(file.get("name") or "a file") for file in message.get("files") or ())
        text = "\n".join([message_text(message), *(f"[with the file {name}]" for name in names)])
        return ask_modal(subject, storable(text).strip())

    async def _is_member(self, channel: str) -> bool:
        try:
            info = (await self.client.conversations_info(channel=channel))["channel"]
        except SlackError as error:
            if error.is_transient:
                raise Refused(f"Slack wouldn't say where this is ({error}). Please try again.") from None
            return False
        return bool(info.get("is_member") or info.get("is_im") or info.get("is_mpim"))

    async def _ask(self, user: str, subject: Subject, quoted: str, question: str) -> None:
        question = clean(question)
        if subject.root:
            thread = ThreadKey(self.identity.workspace, subject.channel, subject.root)
        else:
            opening = messages.line(f"You asked about a message elsewhere: {question}")
            root = await self.client.chat_postMessage(channel=user, **opening, **NO_UNFURLING)
            thread = ThreadKey(self.identity.workspace, root["channel"], root["ts"])
        # The agents read it just as if the person had forwarded the message.
        forward = {"is_share": True, "author_id": subject.author, "text": quoted}
        text = message_text({"text": escape(question), "attachments": [forward]})
        async with self.controls.pool.connection() as conn, conn.transaction():
            thread_id = (await stored_thread(conn, thread) or thread).id
            await touch_thread(conn, thread_id)
            await conn.execute(_QUEUE, [thread_id, subject.request_ts, user, text])
            await wake(conn, thread_id)
            if subject.root:
                asked = StatusMessage(to=user, text=f"asked: {question}")
                await send_once(conn, thread_id, f"asked:{subject.request_ts}", asked)
