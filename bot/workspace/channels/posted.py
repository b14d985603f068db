"""A message from elsewhere in Slack, its link, and how a model reads it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any

from bot.slack import markup, message_content
from bot.slack.client import Identity
from bot.slack.thread_ids import message_link
from bot.workspace.people import People
from bot.workspace.rights import ReadableChannels
from graph.errors import ToolError
from graph.text import storable
from graph.text.framing import abridge

_PERMALINK = re.compile(r"/archives/([A-Z0-9]+)/p(\d{10})(\d{6})\b(?:\S*?[?&;]thread_ts=(\d{10}\.\d{6}))?")
_NOT_SAID = re.compile(r"(channel|group)_(join|leave)")
_PROGRESS_CARD = "tower_progress"


@dataclass(frozen=True)
class Posted:
    channel: str
    ts: str
    root: str
    author: str
    """A person's id, or a bot's name."""
    text: str
    """In Slack's markup."""
    link: str
    is_by_bot: bool = False
    is_ours: bool = False
    files: list[dict[str, Any]] = field(default_factory=list)
    reply_count: int = 0
    active_at: float = 0
    """When it was posted, or last replied to."""

    @property
    def is_reply(self) -> bool:
        return self.root != self.ts

    @property
    def position(self) -> tuple[float, float]:
        """Sorts threads by their start, each with its replies."""
        return float(self.root), float(self.ts)


def parse_posted(raw: dict[str, Any], channel: str, identity: Identity) -> Posted | None:
    """None for what nobody said, such as someone joining."""
    ts, root, is_ours = raw["ts"], raw.get("thread_ts") or raw["ts"], identity.wrote(raw)
    is_progress = is_ours and (raw.get("metadata") or {}).get("event_type") == _PROGRESS_CARD
    if (is_progress or _NOT_SAID.fullmatch(raw.get("subtype") or "")) and not raw.get("reply_count"):
        return None
    is_by_bot = bool(raw.get("bot_id")) or not raw.get("user")
    bot_name = (raw.get("bot_profile") or {}).get("name") or raw.get("username") or "An app"
    return Posted(
        channel=channel,
        ts=ts,
        root=root,
        author=bot_name if is_by_bot else raw["user"],
        text=storable(message_content.message_text(raw)),
        link=message_link(identity.url, channel, ts, root=root if root != ts else None),
        is_by_bot=is_by_bot,
        is_ours=is_ours,
        files=message_content.files_in(raw),
        reply_count=raw.get("reply_count") or 0,
        active_at=float(raw.get("latest_reply") or ts),
    )


def parse_permalink(link: str) -> tuple[str, str, str]:
    """The channel, the message's ts, and that of its thread as far as the link tells."""
    if not (found := _PERMALINK.search(link)):
        raise ToolError(
            "This is no link to a Slack message. One looks like https://…/archives/C…/p…, "
            "and comes from Copy link in the message's menu."
        )
    ts = f"{found[2]}.{found[3]}"
    return found[1], ts, found[4] or ts


def moment(ts: str | float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(float(ts), zone):%a %Y-%m-%d %H:%M}"


async def describe(
    messages: Sequence[Posted], people: People, readable: ReadableChannels, zone: tzinfo, *, tokens: int
) -> list[str]:
    """Each as "when, who: what", in at most about `tokens`."""
    authors = [message.author for message in messages if not message.is_by_bot]
    everything = "\n".join(message.text for message in messages)
    names = await people.names(dict.fromkeys([*authors, *markup.mentioned_users(everything)]))
    # Slack hides the name of a private channel from those who are not in it.
    names |= dict.fromkeys(markup.mentioned_channels(everything), "another-channel")
    names |= {source.id: source.name for source in readable.by_id.values()}

    def line(message: Posted) -> str:
        who = f"{message.author} (a bot)" if message.is_by_bot else names.get(message.author, message.author)
        files = "".join(f" [file: {file.get('name') or file['id']}]" for file in message.files)
        said = f"{who}: {abridge(markup.readable(message.text, names), tokens)}{files}"
        # Further lines are marked, so that a message cannot pass for the next speaker's.
        return f"{moment(message.ts, zone)}, " + "\n    | ".join(said.splitlines())

    return [line(message) for message in messages]
