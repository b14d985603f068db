"""A Slack message, reduced to what the inbox keeps."""

import re
from dataclasses import dataclass
from typing import Any

from bot.intake.commands import is_stop
from bot.slack import markup, message_content
from bot.slack.client import Identity
from bot.slack.directory import SYSTEM_USERS
from bot.slack.thread_ids import ThreadKey, is_direct, message_link
from graph.text import storable, storable_json

# Every other subtype is Slack's own commentary, such as someone joining.
_SPOKEN = {None, "file_share", "thread_broadcast", "me_message", "bot_message"}
_FILE_FIELDS = (
    "id",
    "name",
    "size",
    "mode",
    "subtype",
    "is_external",
    "file_access",
    "url_private",
    "url_private_download",
)


@dataclass(frozen=True)
class IncomingMessage:
    thread: ThreadKey
    ts: str
    author: str
    bot_id: str | None
    bot_name: str | None
    text: str
    """In Slack's markup."""
    files: list[dict[str, Any]]
    edited_ts: str
    mentions_us: bool
    addresses_others: bool
    """It begins by calling on someone else, or calls on the whole channel."""
    is_stop: bool
    mentioned_others: tuple[str, ...] = ()
    is_via_app: bool = False
    """A person's, though an app posted it for them."""
    is_joined: bool = False
    """`thread` is not where Slack shows it, but the one that it has joined."""
    had_mention: bool | None = None
    """For an edit that was seen happening, whether the message mentioned us before it."""


def parse_message(raw: dict[str, Any], channel: str, identity: Identity) -> IncomingMessage | None:
    """None for what the bot itself wrote, and for Slack's commentary."""
    our_id = identity.user_id
    bot_id = raw.get("bot_id") or (raw["user"] if raw.get("user") in SYSTEM_USERS else None)
    author = raw.get("user") or bot_id
    if raw.get("subtype") not in _SPOKEN or not author or not raw.get("ts") or identity.wrote(raw):
        return None
    text = _text_of(raw, identity)
    # A mention inside a forwarded message or an unfurled link is not the author's own.
    own_words = (
        text if bot_id or not raw.get("attachments") else _text_of(raw | {"attachments": []}, identity)
    )
    mentioned = set(markup.mentioned_users(own_words))
    bot_name = (raw.get("bot_profile") or {}).get("name") or raw.get("username") or author
    return IncomingMessage(
        thread=ThreadKey(identity.workspace, channel, raw.get("thread_ts") or raw["ts"]),
        ts=raw["ts"],
        author=author,
        bot_id=bot_id,
        bot_name=storable(bot_name) if bot_id else None,
        text=text + _viewed(raw, identity),
        files=[
            storable_json({name: file[name] for name in _FILE_FIELDS if name in file})
            for file in message_content.files_in(raw)
            if file.get("id")
        ],
        edited_ts=(raw.get("edited") or {}).get("ts", ""),
        mentions_us=our_id in mentioned,
        addresses_others=markup.addresses_someone(without_mention(own_words, our_id)),
        is_stop=is_stop(without_mention(text, our_id)),
        mentioned_others=tuple(sorted(mentioned - {our_id, author})),
    )


def _viewed(raw: dict[str, Any], identity: Identity) -> str:
    """What is open beside Slack's agent view. It is only named: reading it takes the asker's own rights."""
    for entity in (raw.get("app_context") or {}).get("entities") or ():
        match entity:
            case {"type": "slack#/types/channel_id", "value": str(channel)} if not is_direct(channel):
                return f"\n[sent while viewing <#{channel}>, whose id is {channel}]"
            case {"value": {"channel_id": str(channel), "message_ts": str(ts)}} if not is_direct(channel):
                link = message_link(identity.url, channel, ts)
                return f"\n[sent while viewing the message <{link}> in <#{channel}>]"
    return ""


def _text_of(raw: dict[str, Any], identity: Identity) -> str:
    """A phone may write a mention of us with the bot's id in place of its user's."""
    text = storable(message_content.message_text(raw))
    return re.sub(rf"<@{re.escape(identity.bot_id)}(?=[|>])", f"<@{identity.user_id}", text)


def without_mention(text: str, our_id: str) -> str:
    """Drop a mention at either end. One in mid-sentence is part of the sentence."""
    mention = rf"<@{re.escape(our_id)}(\|[^>]*)?>"
    return re.sub(rf"\A(\s*{mention}[,:，：]?)+|{mention}\Z", "", text.strip()).strip()
