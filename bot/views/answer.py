"""One part of an answer as a message, in blocks or as plain text."""

from collections.abc import Iterator, Sequence

from bot.notices import AnswerPart, Draft
from bot.slack.markup import escape
from bot.views.blocks import Block, Button, MessageBody, literal, notification, numbers, plain, preformatted
from bot.views.markdown import plain_excerpt
from bot.views.outline import outline
from bot.views.pings import defuse, restore
from graph.text import shorten

NOTIFICATION_CHARS = 300
_STOPPED = "Stopped before the end of this answer."


def answer(part: AnswerPart, late_files: Sequence[str]) -> MessageBody:
    blocks = list(_markdown_and_code(part.markdown))
    if part.is_last and late_files:
        blocks.append(literal(_will_follow(late_files)))
    if part.is_last:
        blocks.append(_thumbs(part.run_id))
    excerpt = notification(plain_excerpt(part.markdown, NOTIFICATION_CHARS))
    return {"text": excerpt or "An answer", "blocks": blocks}


def stopped_answer(draft: Draft, *, is_plain: bool = False) -> MessageBody:
    if is_plain:
        return {"text": escape(f"{draft.markdown}\n\n{_STOPPED}"), "blocks": []}
    return {"text": _STOPPED, "blocks": [*_markdown_and_code(draft.markdown), literal(_STOPPED)]}


def plain_answer(part: AnswerPart, late_files: Sequence[str]) -> MessageBody:
    """Escaped text pings nobody unless the post asks Slack to link names, so code is left as it was."""
    parsed = outline(part.markdown)
    lines = list(parsed.lines)
    for block in parsed.root.walk():
        if block.code is not None:
            lines[block.start : block.end] = map(restore, lines[block.start : block.end])
    if part.is_last and late_files:
        lines += ["", defuse(_will_follow(late_files), ())]
    return {"text": escape("\n".join(lines)), "blocks": []}


def _markdown_and_code(markdown: str) -> Iterator[Block]:
    """Code that holds a ping goes in a block that Slack never parses, where it needs no defusing."""
    parsed, start = outline(markdown), 0
    for block in parsed.root.walk():
        if block.code and (code := restore(block.code)) != block.code:
            yield from _markdown(parsed.lines[start : block.start])
            yield preformatted(code.removesuffix("\n"))
            start = block.end
    yield from _markdown(parsed.lines[start:])


def _markdown(lines: list[str]) -> Iterator[Block]:
    if (text := "\n".join(lines).strip("\n")).strip():
        yield {"type": "markdown", "text": text}


def _will_follow(names: Sequence[str]) -> str:
    return f"{shorten(', '.join(names), 200)} will follow once Slack has finished the upload."


def _thumbs(run_id: int) -> Block:
    thumbs = {
        "type": "feedback_buttons",
        "action_id": Button.RATE.value,
        "positive_button": {"text": plain("Good answer"), "value": numbers(run_id, 1)},
        "negative_button": {"text": plain("Bad answer"), "value": numbers(run_id, 0)},
    }
    return {"type": "context_actions", "elements": [thumbs]}
