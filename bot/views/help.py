"""What the bot says when it is asked for help."""

from bot.notices import Help
from bot.slack.markup import escape
from bot.views.blocks import SECTION_CHARS, MessageBody, section
from graph.text import shorten

_OPENING = "Mention me with a request, and my team will take it from there."
_MOST_MEMBERS = 20
_HOW_TO = (
    "I show each step, and ask before doing anything risky. "
    "Reply in the thread to correct me while I work, or to follow up. Say _stop_ to stop me."
)
_IN_A_DIRECT_MESSAGE = (
    "Here you need no mention, and I know our recent messages. Say _new chat_ to start afresh."
)


def help_message(notice: Help) -> MessageBody:
    return {"text": "Mention me with a request.", "blocks": [section(line) for line in _lines(notice)]}


def help_text(notice: Help) -> str:
    return shorten("\n".join(_lines(notice)), SECTION_CHARS)


def _lines(notice: Help) -> list[str]:
    members = [*notice.members.items()]
    lines = [_OPENING, *(f"• *{escape(name)}*: {_brief(about)}" for name, about in members[:_MOST_MEMBERS])]
    if more := len(members[_MOST_MEMBERS:]):
        lines.append(f"• And {more} more.")
    if notice.sources:
        lines.append(f"I can look things up in: {_brief(', '.join(notice.sources))}.")
    return [*lines, _HOW_TO, *([_IN_A_DIRECT_MESSAGE] if notice.is_direct else [])]


def _brief(text: str) -> str:
    return escape(shorten(" ".join(text.split()), 400))
