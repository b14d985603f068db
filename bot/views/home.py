"""The App Home tab."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from bot.notices.cards import Approval
from bot.slack.markup import escape
from bot.slack.thread_ids import ThreadKey
from bot.views.blocks import Block, View, context, header, in_channel, mention, section, when
from bot.views.card_parts import gist
from graph.text import shorten

# Slack takes 100 blocks, and other features add sections of their own.
_MOST_BLOCKS, _MOST_ITEMS = 100, 15
_STATES = {"running": "Working, begun", "paused": "Waiting for a person, begun", "queued": "Queued, asked"}


@dataclass(frozen=True)
class OpenRun:
    thread_id: str
    state: str
    """As stored for a run, or "queued" for a request that has none yet."""
    request: str | None
    started_at: datetime


@dataclass(frozen=True)
class HomeContents:
    waiting: list[Approval]
    runs: list[OpenRun]
    tokens_today: int
    daily_allowance: int | None
    error: str | None = None
    """Why the lists could not be drawn up."""


def home_view(overview: HomeContents, workspace_url: str, sections: Sequence[Block] = ()) -> View:
    if overview.error:
        blocks = [section(f"Slack wouldn't list your channels ({escape(overview.error)}). Look again soon.")]
    else:
        rows = [(card.proposal.kind == "question", _card(card, workspace_url)) for card in overview.waiting]
        blocks = [
            *_list("Waiting for your approval", [row for is_question, row in rows if not is_question]),
            *_list("Questions for you", [row for is_question, row in rows if is_question]),
            *_list("Your running work", [_run(run, workspace_url) for run in overview.runs]),
        ]
    allowance = f" of {overview.daily_allowance:,}" if overview.daily_allowance else ""
    usage = f"{overview.tokens_today:,}{allowance} tokens since midnight UTC."
    return {"type": "home", "blocks": [*blocks, *sections][: _MOST_BLOCKS - 2] + _list("Your usage", [usage])}


def _list(title: str, items: list[str]) -> list[Block]:
    blocks = [header(title), *map(section, items[:_MOST_ITEMS])]
    if not items:
        blocks.append(context("Nothing at the moment."))
    elif len(items) > _MOST_ITEMS:
        blocks.append(context(f"And {len(items) - _MOST_ITEMS} more, which will appear as these end."))
    return blocks


def _card(card: Approval, workspace_url: str) -> str:
    subject = escape(gist(card.proposal)).replace("`", "'")
    votes = (
        "" if card.proposal.kind == "question" else f"{len(card.votes)} of {card.policy.quorum} approved. "
    )
    return (
        f"`{subject}`\nFor {mention(card.requester)} {_channel_and_link(card.thread_id, workspace_url)}\n"
        f"{votes}Expires {when(card.expires_at)}."
    )


def _run(run: OpenRun, workspace_url: str) -> str:
    request = escape(shorten(" ".join((run.request or "A new request").split()), 120))
    where = _channel_and_link(run.thread_id, workspace_url)
    return f"{request}\n{_STATES[run.state]} {when(run.started_at)} {where}"


def _channel_and_link(thread_id: str, workspace_url: str) -> str:
    thread = ThreadKey.parse(thread_id)
    return f"{in_channel(thread.channel)} · <{escape(thread.link(workspace_url))}|Open the thread>"
