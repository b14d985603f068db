"""From a notice to the message that shows it."""

from collections.abc import Sequence

from bot.notices import (
    AnswerPart,
    ApprovalCard,
    ApproverCall,
    Draft,
    Help,
    Progress,
    StatusMessage,
    ThreadPost,
    Undelivered,
)
from bot.notices.cards import ALLOWANCE
from bot.notices.routine import RoutinePaused, RoutineRun
from bot.slack.markup import escape
from bot.slack.thread_ids import ThreadKey
from bot.views import routine_cards
from bot.views.answer import NOTIFICATION_CHARS, answer, plain_answer, stopped_answer
from bot.views.approval_card import approval_card
from bot.views.blocks import (
    Button,
    MessageBody,
    actions,
    button,
    literal,
    mention,
    notification,
    numbers,
    section,
    when,
)
from bot.views.help import help_message, help_text
from bot.views.progress import progress_card
from graph.text import shorten

ANSWER_GOES_ON = "The answer goes on from there. This file holds all of it."
ANSWER_AS_FILE = "Slack wouldn't take this as a message, so here it is as a file."

_STATUS_CHARS = 5000


def render(notice: ThreadPost, late_files: Sequence[str] = ()) -> MessageBody:
    match notice:
        case Progress():
            return progress_card(notice)
        case ApprovalCard():
            return approval_card(notice.approval)
        case AnswerPart():
            return answer(notice, late_files)
        case Draft():
            return stopped_answer(notice)
        case StatusMessage():
            return _status(notice)
        case Help():
            return help_message(notice)
        case RoutineRun():
            return routine_cards.run_root(notice)
        case RoutinePaused():
            return routine_cards.paused(notice)


def plainest(notice: ThreadPost, late_files: Sequence[str] = ()) -> MessageBody:
    """For a second try, when the blocks will not go through. Some of Slack's limits are not documented."""
    match notice:
        case Progress():
            return progress_card(notice, is_compact=True)
        case ApprovalCard():
            return approval_card(notice.approval, is_compact=True)
        case AnswerPart():
            return plain_answer(notice, late_files)
        case Draft():
            return stopped_answer(notice, is_plain=True)
        case StatusMessage():
            return {"text": notification(shorten(notice.text, _STATUS_CHARS // 2)), "blocks": []}
        case Help():
            return {"text": help_text(notice), "blocks": []}
        case RoutineRun() | RoutinePaused():
            return {"text": render(notice)["text"], "blocks": []}


def line(text: str) -> MessageBody:
    return _status(StatusMessage(text=text))


def approver_call(call: ApproverCall, thread: ThreadKey, workspace_url: str) -> MessageBody:
    opening = "Reminder: a request" if call.is_reminder else "A request"
    subject = " to use more tokens" if call.tool == ALLOWANCE else f" to run `{escape(call.tool)}`"
    if call.state == "pending":
        news = f"is waiting for your {'answer' if call.is_question else 'approval'}"
        detail = f". It expires {when(call.expires_at)}"
    else:
        news = {"expired": "has expired", "impossible": "was closed"}.get(call.state, f"was {call.state}")
        if call.is_question and call.state == "rejected":
            news = "had its question skipped"
        detail = f" by {mention(call.decided_by)}" if call.decided_by else ""
    text = (
        f"{opening} from {mention(call.requester)}{'' if call.is_question else subject} {news}{detail}. "
        f"<{escape(thread.link(workspace_url))}|Open the thread>"
    )
    return {"text": f"{opening} {news}.", "blocks": [section(text)]}


def undelivered(report: Undelivered, thread: ThreadKey, workspace_url: str) -> MessageBody:
    problem = "didn't confirm" if report.may_have_arrived else "wouldn't take"
    opening = f"Slack {problem} my reply to you ({escape(report.error)})."
    if report.will_retry:
        advice = "I'll keep trying."
    elif report.may_have_arrived:
        advice = "If it is missing, please ask again."
    else:
        advice = "Please ask again somewhere that I can post."
    text = f"{opening} {advice} <{escape(thread.link(workspace_url))}|Open the thread>"
    return {"text": opening, "blocks": [section(text)]}


def _status(status: StatusMessage) -> MessageBody:
    blocks = [literal(shorten(status.text, _STATUS_CHARS), to=status.to)]
    if status.retry_run:
        blocks.append(actions(button("Retry", Button.RETRY, numbers(status.retry_run))))
    return {"text": notification(shorten(status.text, NOTIFICATION_CHARS)), "blocks": blocks}
