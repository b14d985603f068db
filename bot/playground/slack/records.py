"""The things a workspace holds, each with its form on the wire."""

from __future__ import annotations

import copy
import mimetypes
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any
from zoneinfo import ZoneInfo

from bot.playground.slack import content
from bot.playground.slack.content import Json as Json

APP_ID = "A0STANDIN"
Value = str | list[str]
"""What a form's field holds. Checkboxes and multiple selects hold a list."""


class Refusal(Exception):
    """Becomes `{"ok": false, "error": ...}`."""

    def __init__(self, error: str, detail: str = "", **extra: Any) -> None:
        super().__init__(f"{error}: {detail}" if detail else error)
        self.body: Json = {"ok": False, "error": error, **extra}
        if detail:
            self.body["response_metadata"] = {"messages": [f"[ERROR] {detail}"]}


@dataclass(eq=False)
class User:
    id: str
    name: str
    team_id: str
    admin: bool = False
    guest: bool = False
    external: bool = False
    bot_id: str | None = None
    deleted: bool = False
    tz: str = "UTC"
    enterprise: Json | None = None
    """On Enterprise Grid, the `enterprise_user` object."""
    email: str | None = None

    def __str__(self) -> str:
        return f"<@{self.id}>"

    def wire(self, *, with_email: bool = False) -> Json:
        offset = datetime.now(ZoneInfo(self.tz)).utcoffset()
        profile = {"real_name": self.name, "display_name": self.name, "team": self.team_id}
        if with_email and self.email:
            profile["email"] = self.email
        membership = {"team_id": self.team_id, "enterprise_user": self.enterprise}
        return {key: value for key, value in membership.items() if value} | {
            "id": self.id,
            "name": self.name.lower().replace(" ", "."),
            "real_name": self.name,
            "tz": self.tz,
            "tz_offset": int(offset.total_seconds()) if offset else 0,
            "profile": profile | ({"bot_id": self.bot_id} if self.bot_id else {}),
            "deleted": self.deleted,
            "is_admin": self.admin,
            "is_owner": False,
            "is_bot": self.bot_id is not None,
            "is_restricted": self.guest,
            "is_ultra_restricted": False,
            # No `is_stranger`: Slack sets it for only some outsiders, so the team id has to tell.
        }


@dataclass(eq=False)
class Channel:
    id: str
    name: str
    private: bool = False
    shared: bool = False
    archived: bool = False
    members: set[str] | None = None
    """None stands for everyone, including people added later."""
    partner: str | None = None
    """In a direct message, the person who is talking with the app."""
    messages: dict[str, Message] = field(default_factory=dict, repr=False)
    suggested_prompts: list[Json] = field(default_factory=list, repr=False)

    def __str__(self) -> str:
        return f"<#{self.id}>"

    def has(self, user_id: str) -> bool:
        return self.members is None or user_id in self.members

    @property
    def kind(self) -> str:
        return "im" if self.partner else "group" if self.private else "channel"

    def scope(self, access: str) -> str:
        return f"{'im' if self.partner else self.kind + 's'}:{access}"

    def wire(self, viewer: str) -> Json:
        if self.partner:
            return {"id": self.id, "is_im": True, "user": self.partner, "is_archived": self.archived}
        return {
            "id": self.id,
            "name": self.name,
            "is_channel": True,
            "is_im": False,
            "is_mpim": False,
            "is_private": self.private,
            "is_archived": self.archived,
            "is_member": self.has(viewer),
            "is_shared": self.shared,
            "is_ext_shared": self.shared,
            "is_pending_ext_shared": False,
            "is_org_shared": False,
        }


@dataclass(eq=False)
class File:
    id: str
    name: str
    user: str
    url: str
    data: bytes = field(default=b"", repr=False)
    title: str = ""
    deleted: bool = False
    stub: bool = False
    """Shared from another organisation: messages carry only its id, and `files.info` has the rest."""
    particulars: Json = field(default_factory=dict, repr=False)
    """What sets one of Slack's own kinds apart, such as an email's `mode`, `from` and `subject`."""

    @property
    def mimetype(self) -> str:
        return mimetypes.guess_type(self.name)[0] or "application/octet-stream"

    def wire(self) -> Json:
        return {
            "id": self.id,
            "name": self.name,
            "title": self.title or self.name,
            "user": self.user,
            "mimetype": self.mimetype,
            "filetype": PurePosixPath(self.name).suffix.lstrip(".").lower() or "binary",
            "size": len(self.data),
            "mode": "hosted",
            "file_access": "visible",
            "url_private": self.url,
            "url_private_download": f"{self.url}?download=1",
            "permalink": self.url,
        } | self.particulars

    def in_message(self) -> Json:
        if self.deleted:
            return {"id": self.id, "mode": "tombstone"}
        if self.stub:
            return {"id": self.id, "mode": "file_access", "file_access": "check_file_info"}
        return self.wire()


@dataclass
class Session:
    """A thread as Slack's agent view shows it."""

    title: str
    status: str = "active"


@dataclass(eq=False)
class Message:
    channel: Channel = field(repr=False)
    ts: str
    author: User = field(repr=False)
    text: str
    blocks: list[Json] = field(default_factory=list, repr=False)
    attachments: list[Json] = field(default_factory=list, repr=False)
    thread_ts: str | None = None
    subtype: str | None = None
    metadata: Json | None = None
    files: list[File] = field(default_factory=list)
    reactors: dict[str, list[str]] = field(default_factory=dict, repr=False)
    replies: list[Message] = field(default_factory=list, repr=False)
    only_for: str | None = None
    """The one person who sees an ephemeral message."""
    via_app: str | None = None
    """The bot id of an app that posted this for its author, who is a person."""
    edited: str | None = None
    deleted: bool = False
    link_names: bool = field(default=False, repr=False)
    previews: bool = field(default=True, repr=False)
    events: list[Json] = field(default_factory=list, repr=False)
    """The payloads that announced a person's message."""
    streaming_state: str | None = None
    was_stopped_by_user: bool = field(default=False, repr=False)
    session: Session | None = field(default=None, repr=False)

    @property
    def is_streaming(self) -> bool:
        return self.streaming_state == "in_progress"

    @property
    def root(self) -> Message:
        return self.channel.messages.get(self.thread_ts or "", self)

    @property
    def user(self) -> str:
        return self.author.id

    @property
    def reactions(self) -> list[str]:
        return list(self.reactors)

    @property
    def shown(self) -> str:
        """All visible text. With blocks, `text` appears only in notifications."""
        return content.shown(self.blocks) if self.blocks else content.unescape(self.text)

    @property
    def buttons(self) -> list[str]:
        return [label for label, _ in content.buttons(self.blocks)]

    @property
    def pings(self) -> set[str]:
        """Whom this would ping: user and group ids, and "here", "channel" or "everyone"."""
        return content.pings(self.text, self.blocks, link_names=self.link_names)

    @property
    def unfurls(self) -> bool:
        return self.previews and content.has_link(self.text, self.blocks)

    def snapshot(self) -> Message:
        """The message as a client that misses later updates would go on showing it."""
        return copy.copy(self)  # Updates replace `text` and `blocks`; they never change them in place.

    def wire(self, *, metadata: bool = True) -> Json:
        author = self.author
        optional = {
            "subtype": self.subtype,
            "streaming_state": self.streaming_state,
            "blocks": self.blocks,
            "attachments": self.attachments,
            "thread_ts": self.thread_ts or (self.replies and self.ts),
            "reply_count": len(self.replies),
            "latest_reply": self.replies and self.replies[-1].ts,
            "metadata": metadata and self.metadata,
            "files": [file.in_message() for file in self.files],
            "edited": self.edited and {"user": self.user, "ts": self.edited},
            "reactions": [{"name": n, "users": [*u], "count": len(u)} for n, u in self.reactors.items()],
        }
        wire: Json = {"type": "message", "ts": self.ts, "user": self.user, "text": self.text}
        wire |= {"team": author.team_id} | {key: value for key, value in optional.items() if value}
        if author.bot_id:
            wire |= {"bot_id": author.bot_id, "bot_profile": {"id": author.bot_id, "name": author.name}}
        elif self.via_app:
            wire |= {"bot_id": self.via_app, "bot_profile": {"id": self.via_app, "name": "Some App"}}
        else:
            wire["client_msg_id"] = f"client-{self.ts}"
        if self.channel.shared:
            wire |= {"user_team": author.team_id, "source_team": author.team_id}
        return wire


@dataclass(eq=False)
class View:
    """A modal or a Home tab."""

    id: str
    user: str
    definition: Json = field(repr=False)
    hash: str
    errors: dict[str, str] = field(default_factory=dict)
    """What the app said about the last submission, by block id."""

    @property
    def blocks(self) -> list[Json]:
        return list(self.definition["blocks"])

    @property
    def title(self) -> str:
        return content.shown(self.definition.get("title"))

    @property
    def shown(self) -> str:
        return content.shown([self.definition.get("title"), self.blocks])

    @property
    def buttons(self) -> list[str]:
        return [label for label, _ in content.buttons(self.blocks)]

    @property
    def inputs(self) -> list[Json]:
        return [block for block in self.blocks if block["type"] == "input"]

    @property
    def fields(self) -> dict[str, Value | None]:
        """Each input's label and what it is prefilled with."""
        return {block["label"]["text"]: prefilled(block["element"]) for block in self.inputs}

    def wire(self, team_id: str) -> Json:
        defaults = {"private_metadata": "", "callback_id": "", "state": {"values": {}}}
        identity = {"id": self.id, "hash": self.hash, "team_id": team_id, "app_installed_team_id": team_id}
        return defaults | self.definition | identity | {"app_id": APP_ID}


def prefilled(element: Json) -> Value | None:
    if "initial_options" in element:
        return [option["value"] for option in element["initial_options"]]
    value: str | None = element.get("initial_value") or element.get("initial_date")
    return value or element.get("initial_option", {}).get("value")
