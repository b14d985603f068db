"""One workspace's state, and the events that a change to it sends."""

import asyncio
import re
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote

from bot.playground.slack.events import Ack, Events
from bot.playground.slack.records import APP_ID, Channel, File, Json, Message, Refusal, Session, User, View

SCOPES = (
    "app_mentions:read",
    "chat:write",
    "files:read",
    "files:write",
    "reactions:write",
    "usergroups:read",
    "users:read",
    "users:read.email",
    *(f"{kind}:{access}" for kind in ("channels", "groups", "im", "mpim") for access in ("history", "read")),
)
EVENTS = (
    "app_home_opened",
    "app_mention",
    "file_deleted",
    *(f"message.{kind}" for kind in ("channels", "groups", "im", "mpim")),
)


class Workspace:
    def __init__(self, *, bot_name: str = "Tower", scopes: Iterable[str] = SCOPES) -> None:
        self.url = ""
        self.team_id = "T0STANDIN"
        self.bot_token = f"xoxb-{secrets.token_hex(16)}"
        self.app_token = f"xapp-{secrets.token_hex(16)}"
        self.signing_secret = secrets.token_hex(16)
        self.scopes = set(scopes)
        self.subscriptions = set(EVENTS)
        self.enterprise_id: str | None = None
        self.share_delay: float | None = 0
        """Seconds from an upload's completion until its message appears. With None, it never does."""
        self.download_host: str | None = None
        """An origin to which downloads are redirected. Another name for the stand-in's own address works."""
        self.page_size = 50
        """The most that one page holds, whatever `limit` asks for."""
        self.trigger_lifetime = 3.0
        self.stream_lifetime = 300.0
        """Seconds after which Slack itself ends a stream, busy or idle."""
        self.is_agent = False
        self.shortcuts: dict[str, str] = {}
        """The callback id of each message shortcut, by its name."""
        self.events = Events(self.signing_secret)
        self.on_change: Callable[[], None] = lambda: None

        self.users: dict[str, User] = {}
        self.channels: dict[str, Channel] = {}
        self.groups: dict[str, list[str]] = {}
        self.files: dict[str, File] = {}
        self.ephemeral_messages: defaultdict[str, list[Message]] = defaultdict(list)
        self.modals: defaultdict[str, list[View]] = defaultdict(list)
        self.homes: dict[str, View] = {}
        self.triggers: dict[str, tuple[str, float | None]] = {}
        """Whose click each trigger id came from, and when it expires; None once it is used."""
        self.action_tokens: dict[str, Channel] = {}
        """The tokens that are good for a search, with where each was given. Clear it to let them expire."""
        self.last_serial = 0
        self._microseconds = 0
        self.bot = self.add_user(bot_name, bot=True)

    def install(self, manifest: Json) -> None:
        """Take the app's scopes and event subscriptions from its manifest, or refuse it."""
        name = manifest["features"]["bot_user"]["display_name"]
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9 ._-]{0,79}", name):
            raise Refusal("invalid_manifest", "display_name cannot be converted to a username")
        shortcuts = manifest["features"].get("shortcuts", [])
        if shortcuts and "commands" not in manifest["oauth_config"]["scopes"]["bot"]:
            raise Refusal("invalid_manifest", "shortcuts require the `commands` bot scope")
        if any(len(each["name"]) > 24 or not 0 < len(each["description"]) <= 150 for each in shortcuts):
            raise Refusal("invalid_manifest", "a shortcut's name or description is too long")
        self.shortcuts = {
            each["name"]: each["callback_id"] for each in shortcuts if each["type"] == "message"
        }
        self.is_agent = "agent_view" in manifest["features"]
        self.scopes = set(manifest["oauth_config"]["scopes"]["bot"])
        self.subscriptions = set(manifest["settings"]["event_subscriptions"]["bot_events"])

    def join_grid(self, user: User, *, team_id: str = "") -> None:
        """Make `user` a member through an Enterprise Grid, with another workspace's `team_id` or none."""
        self.enterprise_id, user.team_id = "E0STANDIN", team_id
        teams = [team for team in (team_id, self.team_id) if team]
        user.enterprise = {"id": user.id, "enterprise_id": self.enterprise_id, "teams": teams}

    def add_user(
        self,
        name: str,
        *,
        admin: bool = False,
        guest: bool = False,
        external: bool = False,
        bot: bool = False,
        deleted: bool = False,
        tz: str = "UTC",
        user_id: str | None = None,
    ) -> User:
        team_id = "T0OUTSIDE" if external else self.team_id
        bot_id = self.new_id("B") if bot else None
        user = User(user_id or self.new_id("U"), name, team_id, admin, guest, external, bot_id, deleted, tz)
        user.email = None if bot or external else f"{user.id.lower()}@example.com"
        self.users[user.id] = user
        return user

    def add_channel(
        self,
        name: str,
        *,
        private: bool = False,
        shared: bool = False,
        members: Iterable[User] | None = None,
        channel_id: str | None = None,
    ) -> Channel:
        """A channel that the app has joined. Without `members`, everyone is in it."""
        ids = None if members is None else {self.bot.id, *(member.id for member in members)}
        channel = Channel(channel_id or self.new_id("C"), name, private, shared, members=ids)
        self.channels[channel.id] = channel
        return channel

    def add_group(self, members: Iterable[User]) -> str:
        """Returns the id under which `groups` lists the members' ids."""
        group_id = self.new_id("S")
        self.groups[group_id] = [member.id for member in members]
        return group_id

    def dm(self, user: User) -> Channel:
        """The direct messages between `user` and the app."""
        dm_id = f"D{user.id[1:]}"
        if dm_id not in self.channels:
            self.channels[dm_id] = Channel(dm_id, user.name, members={user.id, self.bot.id}, partner=user.id)
        return self.channels[dm_id]

    def add_file(self, user: User, name: str, data: bytes) -> File:
        file_id = self.new_id("F")
        url = f"{self.url}files-pri/{file_id}/{quote(name, safe='', errors='replace')}"
        self.files[file_id] = File(file_id, name, user.id, url, data, stub=user.external)
        return self.files[file_id]

    def new_id(self, prefix: str) -> str:
        self.last_serial += 1
        return f"{prefix}{self.last_serial:08d}"

    def new_ts(self) -> str:
        self._microseconds = max(self._microseconds + 1, time.time_ns() // 1000)
        return "{}.{:06d}".format(*divmod(self._microseconds, 1_000_000))

    def store(self, channel: Channel, author: User, text: str, thread_ts: str | None, **more: Any) -> Message:
        """A reply to a reply joins the same thread; one to a missing message lands in the channel."""
        root = channel.messages.get(thread_ts or "")
        if root and root.thread_ts:
            root = channel.messages[root.thread_ts]
        message = Message(channel, self.new_ts(), author, text, thread_ts=root.ts if root else None, **more)
        if message.only_for:
            # Slack reports success for an ephemeral in a thread that has no replies yet, and shows nothing.
            if not thread_ts or (root and root.replies):
                self.ephemeral_messages[message.only_for].append(message)
        else:
            channel.messages[message.ts] = message
            if root:
                root.replies.append(message)
        self.on_change()
        return message

    def add_history(
        self, channel: Channel, author: User, text: str, *, at: float, thread: Message | None = None
    ) -> Message:
        """A message from an earlier time, of which no event tells. Add each thread's oldest first."""
        message = Message(channel, f"{at:.6f}", author, text, thread_ts=thread.ts if thread else None)
        is_latest = message.ts > next(reversed(channel.messages), "")
        channel.messages[message.ts] = message
        if not is_latest:
            channel.messages = dict(sorted(channel.messages.items()))
        if thread:
            thread.replies.append(message)
        return message

    def revise(self, message: Message, text: str, blocks: list[Json]) -> list[Json]:
        """Change a message, and return the events that say so."""
        before = message.wire()
        message.text, message.blocks = text, blocks
        if not (message.author.bot_id and blocks):  # Slack does not mark an app's change of blocks.
            message.edited = self.new_ts()
        self.on_change()
        changed = self._hidden(message, "message_changed", message=message.wire(), previous_message=before)
        return self._mention_event(message) + changed

    def end_stream(self, message: Message, state: str = "completed") -> None:
        if message.is_streaming:
            before, message.streaming_state = message.wire(), state
            self.on_change()
            self.publish(
                self._hidden(message, "message_changed", message=message.wire(), previous_message=before)
            )

    def set_status(self, root: Message, status: str) -> None:
        if self.is_agent:
            root.session = Session(root.session.title if root.session else "", status)
            self.on_change()

    def remove(self, message: Message) -> list[Json]:
        """Delete a message, and return the events that say so. A thread's root leaves a tombstone."""
        before, channel = message.wire(), message.channel
        message.deleted = True
        self.on_change()
        if message.replies:
            message.text, message.subtype = "This message was deleted.", "tombstone"
            message.blocks, message.files = [], []
            return self._hidden(message, "message_changed", message=message.wire(), previous_message=before)
        del channel.messages[message.ts]
        if message.thread_ts:
            channel.messages[message.thread_ts].replies.remove(message)
        return self._hidden(message, "message_deleted", deleted_ts=message.ts, previous_message=before)

    def arrival_events(self, message: Message) -> list[Json]:
        """A mention in a channel arrives twice: as `app_mention` and as `message`."""
        payloads = self._mention_event(message) + self._message_event(message.channel, message.wire())
        author, channel = message.author, message.channel
        if "search:read.public" in self.scopes and not (author.guest or author.external or author.bot_id):
            for event in (payload["event"] for payload in payloads):
                if event["type"] == "app_mention" or channel.partner:
                    event["action_token"] = secrets.token_hex(12)
                    self.action_tokens[event["action_token"]] = channel
        return payloads

    def wrap(self, event: Json, channel: Channel | None = None) -> Json:
        installation = {"team_id": self.team_id, "user_id": self.bot.id, "is_bot": True}
        return {
            "type": "event_callback",
            # In a shared channel the outer team is the author's, not the installation's.
            "team_id": event.get("user_team", self.team_id),
            "api_app_id": APP_ID,
            "event_id": self.new_id("Ev"),
            "event_time": int(time.time()),
            "authorizations": [installation | {"enterprise_id": None, "is_enterprise_install": False}],
            "is_ext_shared_channel": bool(channel and channel.shared),
            "event": {"event_ts": event.get("ts") or self.new_ts(), **event},
        }

    def publish(self, payloads: list[Json], *, first_attempt: int = 0) -> list[asyncio.Future[Ack]]:
        """Send those of the events that the app has subscribed to."""
        wanted = [payload for payload in payloads if _subscription(payload["event"]) in self.subscriptions]
        return [self.events.publish(payload, first_attempt=first_attempt) for payload in wanted]

    def _mention_event(self, message: Message) -> list[Json]:
        channel = message.channel
        mentioned = f"<@{self.bot.id}" in message.text and message.author is not self.bot
        subscribed = "app_mentions:read" in self.scopes and channel.has(self.bot.id)
        if channel.partner or not (mentioned and subscribed):
            return []
        event = message.wire() | {"type": "app_mention", "channel": channel.id}
        if message.subtype == "file_share":
            del event["subtype"]
        return [self.wrap(event, channel)]

    def _message_event(self, channel: Channel, event: Json) -> list[Json]:
        if channel.scope("history") not in self.scopes or not channel.has(self.bot.id):
            return []
        return [self.wrap(event | {"channel": channel.id, "channel_type": channel.kind}, channel)]

    def _hidden(self, about: Message, subtype: str, **fields: Any) -> list[Json]:
        event = {"type": "message", "subtype": subtype, "hidden": True, "ts": self.new_ts(), **fields}
        return self._message_event(about.channel, event)


def _subscription(event: Json) -> str:
    if event["type"] != "message":
        return str(event["type"])
    kind = event["channel_type"]
    return f"message.{kind}" if kind.endswith("im") else f"message.{kind}s"
