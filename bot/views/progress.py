"""The progress card: each step with its agent, task, state and duration."""

from collections.abc import Iterator
from datetime import datetime
from typing import TypeVar

from bot.notices import Progress, StepRecord
from bot.slack.markup import escape
from bot.views.blocks import (
    SECTION_CHARS,
    Block,
    Button,
    MessageBody,
    actions,
    button,
    largest_that_fits,
    length_in_slack,
    mention,
    numbers,
    section,
)
from graph.text import shorten

_Step = TypeVar("_Step", bound=StepRecord)

_MOST_STEPS = 100
_DETAIL_SIZES = (500, 200, 80, 30, 0)
_ICONS = {"working": "⏳", "waiting": "✋", "done": "✅", "failed": "⚠️", "declined": "🚫", "cut short": "⏹️"}
_HEADLINES = {
    "running": "Working on it",
    "paused": "Waiting for approval",
    "done": "Done",
    "failed": "Failed",
    "stopped": "Stopped",
    "deferred": "Put off behind another approval",
    "refused": "Not started",
}
# Slack drops ordinary spaces at the start of a line.
_INDENT = "\u2003\u2002"


def progress_card(progress: Progress, *, is_compact: bool = False) -> MessageBody:
    blocks = largest_that_fits(
        lambda size: _draw(progress, size), _DETAIL_SIZES[-1:] if is_compact else _DETAIL_SIZES
    )
    return {"text": _state(progress), "blocks": blocks}


def in_tree_order(steps: list[_Step]) -> Iterator[tuple[int, _Step]]:
    """Each step with its depth, straight after the hand-over that it belongs to."""
    known = {step.id for step in steps}
    children: dict[str | None, list[_Step]] = {}
    for step in steps:
        children.setdefault(step.parent_id if step.parent_id in known else None, []).append(step)

    def below(parent: str | None, depth: int) -> Iterator[tuple[int, _Step]]:
        for step in children.get(parent, ()):
            yield depth, step
            yield from below(step.id, depth + 1)

    return below(None, 0)


def _draw(progress: Progress, detail_size: int) -> list[Block]:
    steps = list(in_tree_order(progress.steps))
    lines = [_line(progress, step, depth, detail_size) for depth, step in steps[-_MOST_STEPS:]]
    if hidden := len(steps) - len(lines):
        lines.insert(0, f"_{hidden} earlier steps are under Details._")
    buttons = []
    if progress.ended_at is None:
        buttons.append(button("Stop", Button.STOP, numbers(progress.run_id)))
    buttons.append(button("Details", Button.DETAILS, numbers(progress.run_id, 0)))
    return [*_sections([_headline(progress), *lines]), actions(*buttons)]


def _state(progress: Progress) -> str:
    return "Waiting for an answer" if progress.awaits_an_answer else _HEADLINES[progress.state]


def _headline(progress: Progress) -> str:
    headline = f"*{_state(progress)}*"
    if progress.stopped_by:
        headline += f" by {mention(progress.stopped_by)}"
    if progress.ended_at:
        count = len(progress.steps)
        headline += (
            f" · {count} step{'s' * (count != 1)} · {duration(progress.started_at, progress.ended_at)}"
        )
    return headline


def _line(progress: Progress, step: StepRecord, depth: int, detail_size: int) -> str:
    state = "cut short" if progress.ended_at and not step.ended_at else step.state
    name = _in_backticks(shorten(" ".join(step.name.split()), 40))
    line = f"{_INDENT * min(depth, 4)}{_ICONS[state]} " + (
        f"*{name}*" if step.kind != "tool" else f"`{name}`"
    )
    if state not in ("working", "done"):
        line += f" · {state}"
    if step.ended_at and step.kind != "message":
        line += f" · {duration(step.started_at, step.ended_at)}"
    if not (detail_size and step.detail.strip()):
        return line
    if step.kind == "tool":
        return f"{line}\n```{_in_backticks(shorten(step.detail.strip(), detail_size))}```"
    return f"{line} · {_in_backticks(shorten(' '.join(step.detail.split()), min(detail_size, 200)))}"


def _in_backticks(text: str) -> str:
    """mrkdwn cannot escape a backtick, so one that would end the span gives way to a look-alike."""
    return escape(text).replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}")


def duration(start: datetime, end: datetime) -> str:
    seconds = max((end - start).total_seconds(), 0)
    if seconds < 60:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.0f} h"


def _sections(lines: list[str]) -> list[Block]:
    texts = [lines[0]]
    for line in lines[1:]:
        if length_in_slack(texts[-1] + line) < SECTION_CHARS:
            texts[-1] += "\n" + line
        else:
            texts.append(line)
    return [section(text) for text in texts]
