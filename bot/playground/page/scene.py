"""Everything that one person can see, as the JSON that the page draws."""

from dataclasses import asdict
from weakref import WeakKeyDictionary
from zoneinfo import ZoneInfo

from bot.playground.mailbox import Mail, Mailbox
from bot.playground.page.block_trees import Blocks
from bot.playground.page.text import Node, Text, emoji
from bot.playground.slack import Channel, File, Json, Message, SlackStandIn, User, View

INLINE_IMAGES = {"image/png", "image/jpeg", "image/gif", "image/webp"}
"""Not SVG, which can hold scripts."""

# Drawing every message afresh at each change would stall the bot, which shares this event loop.
_drawn: WeakKeyDictionary[Message, tuple[object, list[Node]]] = WeakKeyDictionary()


def can_open(user: User, channel: Channel) -> bool:
    return channel.has(user.id) or not (channel.private or channel.partner or user.guest or user.external)


class Scene:
    def __init__(self, slack: SlackStandIn, mailbox: Mailbox, token: str, viewer: User) -> None:
        self._slack, self._mailbox, self._token, self._viewer = slack, mailbox, token, viewer
        self._text = Text(slack, ZoneInfo(viewer.tz))
        self._blocks = Blocks(self._text)

    def whole(self) -> Json:
        slack, viewer = self._slack, self._viewer
        slack.dm(viewer)
        home, modal = slack.home(viewer), slack.modal(viewer)
        channels = sorted(slack.channels.values(), key=lambda channel: channel.partner is not None)
        return {
            "me": viewer.id,
            "bot": slack.bot.id,
            "agent": slack.is_agent,
            "shortcuts": list(slack.shortcuts),
            "archives": f"{slack.url}archives/",
            "users": [_user(user) for user in slack.users.values()],
            "channels": [self._channel(channel) for channel in channels if can_open(viewer, channel)],
            "home": home and self._view(home),
            "modal": modal and self._view(modal),
            "mails": [self._mail(mail, number) for number, mail in enumerate(self._mailbox.mails)],
        }

    def _channel(self, channel: Channel) -> Json:
        ephemerals = [each for each in self._slack.ephemerals(self._viewer) if each.channel is channel]
        messages = sorted([*channel.messages.values(), *ephemerals], key=lambda message: message.ts)
        return {
            "id": channel.id,
            "name": self._slack.bot.name if channel.partner else channel.name,
            "direct": channel.partner is not None,
            "private": channel.private,
            "prompts": channel.suggested_prompts,
            "messages": [self._message(message) for message in messages],
        }

    def _body(self, message: Message) -> list[Node]:
        # People's text holds their formatting marks; the blocks beside it do not.
        has_layout = message.blocks and message.author.bot_id
        blocks = message.blocks if has_layout else [{"type": "mrkdwn", "text": message.text}]
        source = (blocks, self._viewer.tz)
        if message not in _drawn or _drawn[message][0] != source:
            _drawn[message] = (source, self._blocks.draw_all(blocks))
        return _drawn[message][1]

    def _message(self, message: Message) -> Json:
        return {
            "ts": message.ts,
            "thread": message.thread_ts,
            "user": message.user,
            "private": message.only_for is not None,
            "edited": message.edited is not None,
            "deleted": message.deleted,
            "streaming": message.is_streaming,
            "session": message.session and asdict(message.session),
            "source": self._text.as_typed(message.text) if message.author is self._viewer else None,
            "body": self._body(message),
            "buttons": message.buttons,
            "files": [self._file(file) for file in message.files if not file.deleted],
            "reactions": [
                {"name": name, "symbol": emoji(name), "count": len(people)}
                for name, people in message.reactors.items()
            ],
        }

    def _file(self, file: File) -> Json:
        url = f"/files/{file.id}?token={self._token}"
        return {
            "name": file.name,
            "size": len(file.data),
            "url": url,
            "image": file.mimetype in INLINE_IMAGES,
        }

    def _view(self, view: View) -> Json:
        labels = {key: view.definition.get(key, {}).get("text") for key in ("title", "submit", "close")}
        return labels | {"hash": view.hash, "body": self._blocks.draw_all(view.blocks, view.errors)}

    def _mail(self, mail: Mail, number: int) -> Json:
        return {
            "from": mail.sender,
            "to": ", ".join(mail.recipients),
            "subject": mail.subject,
            "body": mail.body,
            "ts": mail.received.timestamp(),
            "files": [
                {"name": name, "size": len(data), "url": f"/mail/{number}/{index}?token={self._token}"}
                for index, (name, data) in enumerate(mail.attachments)
            ],
        }


def _user(user: User) -> Json:
    role = "app" if user.bot_id else "admin" if user.admin else "guest" if user.guest else "member"
    return {"id": user.id, "name": user.name, "role": role}
