"""The stand-in as its users hold it: the server, what people say, and what can go wrong."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Literal, Self

from aiohttp import web

from bot.playground.slack.block_kit import with_ids
from bot.playground.slack.content import as_rich_text
from bot.playground.slack.faults import Call, Fault, RateLimits
from bot.playground.slack.gateway import Gateway
from bot.playground.slack.interactions import Interactions
from bot.playground.slack.records import Channel, File, Json, Message, User
from bot.playground.slack.workspace import SCOPES

Delivery = bool | Literal["retry-only"]
"""Whether the app is told. With "retry-only", the first attempt is lost and a retry is the only copy."""


class SlackStandIn(Interactions):
    """Whatever a person does returns once the app has answered the first attempt, or has failed to."""

    def __init__(self, *, bot_name: str = "Tower", scopes: Iterable[str] = SCOPES, port: int = 0) -> None:
        """If `port` is taken, a free one is used."""
        super().__init__(bot_name=bot_name, scopes=scopes)
        self._port = port
        self._gateway = Gateway(self)

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=2**30)
        app.add_routes([*self._gateway.routes(), web.get("/link", self.events.serve_socket)])
        app.add_routes([web.post("/actions/{user}/{ts}", self.serve_response_url)])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=1024).start()
        except OSError:
            await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/"
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.events.close()
        await self._runner.cleanup()

    @property
    def api_url(self) -> str:
        return f"{self.url}api/"

    @property
    def bot_user_id(self) -> str:
        return self.bot.id

    @property
    def live_sockets(self) -> int:
        return self.events.live_sockets

    def send_events_to(self, *request_urls: str) -> None:
        """Use signed HTTP in place of Socket Mode. Several URLs take turns, as behind a load balancer."""
        self.events.request_urls = request_urls

    # What people do

    async def say(
        self,
        user: User,
        channel: Channel,
        text: str,
        *,
        thread: Message | None = None,
        files: Mapping[str, bytes] | list[tuple[str, bytes]] | None = None,
        broadcast: bool = False,
        blocks: list[Json] | None = None,
        attachments: list[Json] | None = None,
        deliver: Delivery = True,
        viewing: Channel | Message | None = None,
    ) -> Message:
        """Post as a person, or as another bot, whose `blocks` and `attachments` are taken unchecked.

        `viewing` is what the person has open beside the agent view.
        """
        typed = [] if user.bot_id else as_rich_text(text)
        uploads = files.items() if isinstance(files, Mapping) else files or []
        message = self.store(
            channel,
            user,
            text,
            thread.ts if thread else None,
            blocks=typed if blocks is None else with_ids(blocks),
            attachments=attachments or [],
            files=[self.add_file(user, name, data) for name, data in uploads],
            subtype="thread_broadcast" if broadcast else "file_share" if files else None,
        )
        message.events = self.arrival_events(message)
        if viewing and channel.partner and "app_context_changed" in self.subscriptions:
            for payload in message.events:
                payload["event"]["app_context"] = {"entities": [_entity(viewing) | {"team_id": self.team_id}]}
        await self._tell(message.events, deliver)
        return message

    async def stop_session(self, user: User, root: Message) -> None:
        """Click the agent view's own stop button. Slack ends the streams, and leaves the rest to the app."""
        is_processing = root.session and root.session.status == "processing"
        if not (is_processing and "agent_session_stopped" in self.subscriptions):
            raise LookupError("Slack shows no stop button in this thread.")
        streams = [reply for reply in root.replies if reply.is_streaming]
        for stream in streams:
            stream.was_stopped_by_user = True
            self.end_stream(stream)
        event = {
            "type": "agent_session_stopped",
            "channel": root.channel.id,
            "thread_ts": root.ts,
            "user": user.id,
            "streaming_message_ts": [stream.ts for stream in streams],
        }
        await self._tell([self.wrap(event)], True)

    async def system_notice(self, user: User, text: str) -> Message:
        """Slack's own notices come as direct messages from USLACK, which has no bot id."""
        sender = self.users.get("USLACK") or self.add_user("Slack", user_id="USLACK")
        return await self.say(sender, self.dm(user), text)

    async def edit(self, message: Message, text: str, *, deliver: Delivery = True) -> None:
        await self._tell(self.revise(message, text, as_rich_text(text)), deliver)

    async def delete(self, message: Message, *, deliver: Delivery = True) -> None:
        await self._tell(self.remove(message), deliver)

    async def delete_file(self, file: File, *, deliver: Delivery = True) -> None:
        file.deleted = True
        self.on_change()
        await self._tell([self.wrap({"type": "file_deleted", "file_id": file.id})], deliver)

    async def redeliver(self, message: Message) -> None:
        """Send a message's events again, as Slack does when an acknowledgement gets lost."""
        await self._tell(message.events, "retry-only")

    async def deliver(self, payload: Json) -> int:
        """Send any payload, once. Returns the ack's status, which is 0 if nothing answered."""
        return (await self.events.send(payload)).status

    async def _tell(self, payloads: list[Json], deliver: Delivery) -> None:
        if deliver:
            await asyncio.gather(*self.publish(payloads, first_attempt=int(deliver == "retry-only")))

    # What can be seen

    def replies(self, root: Message, *, by: User | None = None) -> list[Message]:
        """The thread under `root`, oldest first, without the root."""
        return [reply for reply in root.replies if by in (None, reply.author)]

    def messages(self, channel: Channel) -> list[Message]:
        """The channel's top-level messages, oldest first."""
        return [message for message in channel.messages.values() if not message.thread_ts]

    def ephemerals(self, user: User) -> list[Message]:
        return list(self.ephemeral_messages[user.id])

    @property
    def calls(self) -> list[Call]:
        return self._gateway.calls

    def calls_to(self, method: str) -> list[Call]:
        return [call for call in self.calls if call.method == method]

    # What can go wrong

    def fail(
        self,
        method: str,
        *,
        times: int | None = 1,
        status: int | None = None,
        retry_after: int = 1,
        error: str | None = None,
        drop_after_accepting: bool = False,
        hold: asyncio.Event | None = None,
        hold_reply: asyncio.Event | None = None,
        channel: Channel | None = None,
        matching: Callable[[Json], object] | None = None,
    ) -> Fault:
        """Spoil the next calls of a Web API method, or of "download", "upload" or "*".

        `times=None` lasts until the returned fault's `clear()`; its `hits` counts the calls caught.
        `hold` keeps a call waiting before it takes effect, and `hold_reply` after.
        `matching` is given the call's arguments.
        """
        if not (status or error or drop_after_accepting or hold or hold_reply):
            raise ValueError("Say how to fail: status, error, drop_after_accepting, hold or hold_reply.")
        fault = Fault(
            method,
            times=times,
            status=status,
            retry_after=retry_after,
            error=error,
            drop_after_accepting=drop_after_accepting,
            hold=hold,
            hold_reply=hold_reply,
            channel=channel.id if channel else None,
            matching=matching,
        )
        self._gateway.faults.append(fault)
        return fault

    def archive(self, channel: Channel) -> None:
        channel.archived = True

    @contextmanager
    def outage(self) -> Iterator[None]:
        """What is said meanwhile is kept, but its events are lost for good, retries included."""
        self.events.losing = True
        try:
            yield
        finally:
            self.events.losing = False

    def enforce_rate_limits(self, *, minute: float = 60) -> None:
        """Answer 429 beyond each method's tier. A shorter `minute` speeds every limit up alike."""
        self._gateway.limits = RateLimits(minute)


def _entity(viewed: Channel | Message) -> Json:
    if isinstance(viewed, Channel):
        return {"type": "slack#/types/channel_id", "value": viewed.id}
    place = {"channel_id": viewed.channel.id, "message_ts": viewed.ts}
    return {"type": "slack#/types/message_context", "value": place}
