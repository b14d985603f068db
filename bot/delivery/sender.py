"""Make the Slack calls for one outbox row."""

from bot.delivery import posts, streaming, uploads
from bot.delivery.attempt import SendAttempt
from bot.delivery.retries import is_final
from bot.notices import (
    Acknowledgement,
    AnswerFile,
    AnswerPart,
    ApproverCall,
    Draft,
    DuplicateCheck,
    Ephemeral,
    PrivatePrompt,
    SessionStatus,
    StrayStreamCheck,
    Undelivered,
    Upload,
)
from bot.notices.routine import RoutineUnposted
from bot.slack.client import SlackError
from bot.views import messages, routine_cards
from bot.views.blocks import MessageBody
from bot.views.private_card import private_prompt


async def send(attempt: SendAttempt) -> str | None:
    """Returns the message's ts, if it is one that can be updated."""
    match notice := attempt.row.notice:
        case Acknowledgement():
            await _react(attempt, notice.ts)
        case Ephemeral():
            await _post_ephemeral(attempt, notice.to, messages.line(notice.text), in_thread=notice.in_thread)
        case PrivatePrompt():
            await _post_ephemeral(attempt, notice.approval.requester, private_prompt(notice), in_thread=True)
        case ApproverCall():
            return await _call_approver(attempt, notice)
        case RoutineUnposted():
            await attempt.client.chat_postMessage(channel=notice.to, **routine_cards.paused(notice))
        case Undelivered():
            await _tell_asker(attempt, notice)
        case Upload():
            await uploads.share_file(attempt, notice.name)
        case AnswerFile():
            await uploads.share_answer(attempt, notice.markdown, messages.ANSWER_GOES_ON)
        case DuplicateCheck():
            await _delete_copies(attempt, notice)
        case StrayStreamCheck():
            await streaming.remove_strays(attempt, notice)
        case SessionStatus():
            await _set_status(attempt, notice)
        case Draft():
            return await streaming.show_draft(attempt, notice)
        case AnswerPart() if attempt.row.streamed:
            return await streaming.finish(attempt, notice)
        case _:
            return await posts.post_or_update(attempt, notice)
    return None


async def _react(attempt: SendAttempt, ts: str) -> None:
    try:
        await attempt.client.reactions_add(
            channel=attempt.row.thread.channel, timestamp=ts, name=Acknowledgement.EMOJI
        )
    except SlackError as error:
        if error.code != "already_reacted":
            raise


async def _set_status(attempt: SendAttempt, session: SessionStatus) -> None:
    await attempt.client.agents_sessions_setStatus(
        channel_id=attempt.row.thread.channel,
        thread_ts=attempt.row.thread.root,
        status=session.status,
        title=session.title,
        initiator_user_id=session.initiator,
    )


async def _post_ephemeral(attempt: SendAttempt, to: str, message: MessageBody, *, in_thread: bool) -> None:
    thread = attempt.row.thread
    await attempt.client.chat_postEphemeral(
        channel=thread.channel,
        thread_ts=thread.root if in_thread else None,
        user=to,
        **message,
    )


async def _call_approver(attempt: SendAttempt, call: ApproverCall) -> str | None:
    """Returns "channel/ts", since an update needs the direct channel's id, which only the post reveals."""
    message = messages.approver_call(call, attempt.row.thread, attempt.identity.url)
    if place := attempt.row.ts:
        channel, ts = place.split("/")
        await attempt.client.chat_update(channel=channel, ts=ts, **message)
    elif call.state == "pending":
        posted = await attempt.client.chat_postMessage(channel=call.to, **message, **posts.NO_UNFURLING)
        place = f"{posted['channel']}/{posted['ts']}"
    return place


async def _tell_asker(attempt: SendAttempt, notice: Undelivered) -> None:
    """A direct message lasts, so it comes first. An ephemeral needs neither it nor the thread."""
    message = messages.undelivered(notice, attempt.row.thread, attempt.identity.url)
    try:
        await attempt.client.chat_postMessage(channel=notice.to, **message, **posts.NO_UNFURLING)
    except SlackError as error:
        if error.affects_every_call or not (is_final(error) or attempt.row.failures):
            raise
        await attempt.client.chat_postEphemeral(channel=attempt.row.thread.channel, user=notice.to, **message)


async def _delete_copies(attempt: SendAttempt, check: DuplicateCheck) -> None:
    copies = await attempt.copies(check.key, check.since)
    # If the one to keep is gone, another copy has been posted in its place.
    if check.keep_ts in copies:
        for ts in set(copies) - {check.keep_ts}:
            await attempt.client.chat_delete(channel=attempt.row.thread.channel, ts=ts)
