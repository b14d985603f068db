"""From a notice to the message that shows it."""

from bot.notices import AnswerPart, ApprovalCard, ApproverCall, Help, Progress, StatusMessage, ThreadPost
from bot.notices.approval import ALLOWANCE
from bot.slack.thread_ids import ThreadKey
from bot.views.approval_card import approval_card
from bot.views.blocks import (
    Block,
    Button,
    Message,
    actions,
    button,
    escape,
    literal,
    mention,
    notification,
    numbers,
    plain,
    section,
    when,
)
from bot.views.markdown import plain_excerpt
from bot.views.progress import progress_card
from graph.text import shorten

ANSWER_GOES_ON = "The answer goes on from there. This file holds all of it."

_NOTIFICATION_CHARS = 300
_REMARK_CHARS = 5000
_HELP = """\
Mention me with a request, and my team will take it from there. For example:
• Attach a spreadsheet and ask: _which region grew fastest? Chart it._
• _Write a function that checks ISBNs, and test it._
• Attach a PDF and ask: _sum this up in five bullet points._
I show each step, and ask before doing anything risky. Reply in the thread to follow up, or say _stop_."""


def render(notice: ThreadPost) -> Message:
    match notice:
        case Progress():
            return progress_card(notice)
        case ApprovalCard():
            return approval_card(notice.approval)
        case AnswerPart():
            return _answer(notice)
        case StatusMessage():
            return _remark(notice)
        case Help():
            return {"text": "Mention me with a request.", "blocks": [section(_HELP)]}


def plainest(notice: ThreadPost) -> Message:
    """For a second try, after Slack has refused the blocks. Some of its limits are not documented."""
    match notice:
        case Progress():
            return progress_card(notice, is_compact=True)
        case ApprovalCard():
            return approval_card(notice.approval, is_compact=True)
        case AnswerPart():
            return {"text": notification(notice.markdown), "blocks": []}
        case _:
            return {"text": render(notice)["text"], "blocks": []}


def line(text: str) -> Message:
    return _remark(StatusMessage(text=text))


def approver_call(call: ApproverCall, thread: ThreadKey, workspace_url: str) -> Message:
    opening = "Reminder: a request" if call.is_reminder else "A request"
    subject = "to use more tokens" if call.tool == ALLOWANCE else f"to run `{escape(call.tool)}`"
    text = (
        f"{opening} from {mention(call.requester)} {subject} is waiting for your approval. "
        f"It expires {when(call.expires_at)}. <{escape(thread.link(workspace_url))}|Open the thread>"
    )
    return {"text": f"{opening} is waiting for your approval.", "blocks": [section(text)]}


def _answer(part: AnswerPart) -> Message:
    blocks: list[Block] = [{"type": "markdown", "text": part.markdown}]
    if part.is_last:
        blocks.append(_thumbs(part.run_id))
    return {
        "text": notification(plain_excerpt(part.markdown, _NOTIFICATION_CHARS)) or "An answer",
        "blocks": blocks,
    }


def _thumbs(run_id: int) -> Block:
    thumbs = {
        "type": "feedback_buttons",
        "action_id": Button.RATE.value,
        "positive_button": {"text": plain("Good answer"), "value": numbers(run_id, 1)},
        "negative_button": {"text": plain("Bad answer"), "value": numbers(run_id, 0)},
    }
    return {"type": "context_actions", "elements": [thumbs]}


def _remark(status: StatusMessage) -> Message:
    blocks = [literal(shorten(status.text, _REMARK_CHARS), to=status.to)]
    if status.retry_run:
        blocks.append(actions(button("Retry", Button.RETRY, numbers(status.retry_run))))
    return {"text": notification(shorten(status.text, _NOTIFICATION_CHARS)), "blocks": blocks}
