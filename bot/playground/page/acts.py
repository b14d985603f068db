"""Turns what a person does in the page into acts in the stand-in."""

from bot.playground.page.scene import can_open
from bot.playground.page.text import Text
from bot.playground.slack import Channel, Json, Message, SlackStandIn, Unacknowledged, User, View
from bot.playground.slack.forms import InvalidFields

MESSAGE_CHARACTERS = 40_000


class Acts:
    """In `given`, "on" is "home", "modal", or a message's channel and ts with a slash between."""

    def __init__(self, slack: SlackStandIn, user: User) -> None:
        self._slack, self._user = slack, user

    async def say(self, given: Json, files: list[tuple[str, bytes]]) -> Json:
        slack, channel = self._slack, self._channel(given["channel"])
        text = self._typed(given.get("text", ""), has_files=bool(files))
        if channel.members is not None:
            channel.members.add(self._user.id)  # In Slack, one joins a public channel to write in it.
        message = await slack.say(
            self._user,
            channel,
            text,
            thread=channel.messages[given["thread"]] if given.get("thread") else None,
            files=files,
            viewing=self._channel(given["viewing"]) if given.get("viewing") else None,
        )
        return {"ts": message.ts, "addressed": channel.partner is not None or slack.bot.id in message.pings}

    async def do(self, act: str, given: Json) -> None:
        slack, user = self._slack, self._user
        match act:
            case "click":
                self._require_ack(await slack.act(user, self._surface(given["on"]), given["action"]))
            case "shortcut":
                self._require_ack(await slack.use_shortcut(user, self._message(given["on"]), given["name"]))
            case "edit":
                message = self._own_message(given["on"])
                await slack.edit(message, self._typed(given["text"], has_files=bool(message.files)))
            case "delete":
                await slack.delete(self._own_message(given["on"]))
            case "stop":
                await slack.stop_session(user, self._message(given["on"]))
            case "submit":
                await self._submit(given["values"])
            case "close":
                slack.close_modal(user)
            case "home" | "messages":
                await slack.open_home(user, tab=act)
            case _:
                raise LookupError(act)

    async def _submit(self, values: dict[str, list[str]]) -> None:
        view = self._slack.modals[self._user.id][-1]
        entered = {block["block_id"]: values.get(block["block_id"], []) for block in view.inputs}
        try:
            await self._slack.submit(self._user, {name: [*filter(None, v)] for name, v in entered.items()})
        except InvalidFields as invalid:
            view.errors = invalid.errors
            self._slack.on_change()

    def _typed(self, text: str, *, has_files: bool) -> str:
        text = text.replace("\r\n", "\n").strip()
        if not text and not has_files:
            raise ValueError("Write something, or attach a file.")
        if len(text) > MESSAGE_CHARACTERS:
            raise ValueError(f"A message takes up to {MESSAGE_CHARACTERS:,} characters. Attach it as a file.")
        return Text(self._slack).typed(text)

    def _require_ack(self, status: int) -> None:
        if status != 200:
            raise Unacknowledged(f"{self._slack.bot.name} did not take that click. Try again.")

    def _channel(self, channel_id: str) -> Channel:
        channel = self._slack.channels[channel_id]
        if not can_open(self._user, channel):
            raise ValueError(f"{self._user.name} is not in that channel.")
        return channel

    def _surface(self, name: str) -> Message | View:
        if name == "home":
            return self._slack.homes[self._user.id]
        return self._slack.modals[self._user.id][-1] if name == "modal" else self._message(name)

    def _message(self, name: str) -> Message:
        channel_id, _, ts = name.partition("/")
        ephemerals = {message.ts: message for message in self._slack.ephemerals(self._user)}
        return ephemerals.get(ts) or self._channel(channel_id).messages[ts]

    def _own_message(self, name: str) -> Message:
        message = self._message(name)
        if message.author is not self._user or message.deleted:
            raise ValueError("You can change only your own messages.")
        return message
