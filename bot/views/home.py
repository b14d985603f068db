"""The App Home tab."""

from dataclasses import dataclass
from datetime import datetime

from bot.notices.approval import Approval
from bot.slack.thread_ids import ThreadKey, is_direct
from bot.views.blocks import Block, View, context, escape, mention, plain, section, when
from graph.text import shorten

_MOST_ITEMS = 40


@dataclass(frozen=True)
class OpenRun:
    thread_id: str
    state: str
    request: str | None
    started_at: datetime


@dataclass(frozen=True)
class Overview:
    waiting: list[Approval]
    runs: list[OpenRun]
    tokens_today: int
    daily_allowance: int | None
    error: str | None = None
    """Why the lists could not be drawn up."""


def home_view(overview: Overview, workspace_url: str) -> View:
    if overview.error:
        blocks = [section(f"Slack wouldn't list your channels ({escape(overview.error)}). Look again soon.")]
    else:
        blocks = [
            *_list(
                "Waiting for your approval", [_approval(card, workspace_url) for card in overview.waiting]
            ),
            *_list("Your running work", [_run(run, workspace_url) for run in overview.runs]),
        ]
    allowance = f" of {overview.daily_allowance:,}" if overview.daily_allowance else ""
    usage = f"{overview.tokens_today:,}{allowance} tokens since midnight UTC."
    return {"type": "home", "blocks": [*blocks, *_list("Your usage", [usage])]}


def _list(title: str, items: list[str]) -> list[Block]:
    blocks = [{"type": "header", "text": plain(title)}, *map(section, items[:_MOST_ITEMS])]
    if not items:
        blocks.append(context("Nothing at the moment."))
    elif len(items) > _MOST_ITEMS:
        blocks.append(context(f"And {len(items) - _MOST_ITEMS} more, which will appear as these end."))
    return blocks


def _approval(card: Approval, workspace_url: str) -> str:
    where = _whereabouts(card.thread_id, workspace_url)
    return (
        f"`{escape(card.proposal.tool)}` for {mention(card.requester)} {where}\n"
        f"{len(card.votes)} of {card.policy.quorum} approved. Expires {when(card.expires_at)}."
    )


def _run(run: OpenRun, workspace_url: str) -> str:
    request = escape(shorten(" ".join((run.request or "A new request").split()), 120))
    state = "Waiting for approval" if run.state == "paused" else "Working"
    return f"{request}\n{state}, begun {when(run.started_at)} {_whereabouts(run.thread_id, workspace_url)}"


def _whereabouts(thread_id: str, workspace_url: str) -> str:
    thread = ThreadKey.parse(thread_id)
    place = "a direct message" if is_direct(thread.channel) else f"<#{thread.channel}>"
    return f"in {place} · <{escape(thread.link(workspace_url))}|Open the thread>"
