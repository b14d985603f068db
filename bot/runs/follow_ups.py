"""A message from the asker of a paused run may answer its question. No message ever approves anything."""

from bot.approvals import store as approvals
from bot.approvals.policy import policy_for
from bot.approvals.questions import as_answer
from bot.database.threads import RunLease
from bot.intake.commands import without_viewing
from bot.runs.run import Run
from bot.runs.state import set_state
from graph.config.schema import Config

_ASKED_BEFORE_THE_MESSAGE = """
    thread_id = %s AND requester = %s AND state = 'pending' AND created_at < (
        SELECT received_at FROM inbox WHERE thread_id = approvals.thread_id AND ts = %s AND retry_of IS NULL)
"""


async def answer_by_message(config: Config, lease: RunLease, side_turn: Run) -> bool:
    """Answer the oldest question that the asker can settle alone and in words, which ends the side turn."""
    if side_turn.origin:
        return False
    thread_id, asker = side_turn.thread_id, side_turn.requester
    async with lease.transaction() as conn:
        cards = await approvals.where(conn, _ASKED_BEFORE_THE_MESSAGE, thread_id, asker, side_turn.refs[0])
        for card in cards:
            policy = policy_for(config, card.channel, card.proposal)
            counts = card.proposal.requester_counts or policy.guest_may_answer
            answer = as_answer(card.proposal, without_viewing(side_turn.request or ""))
            if answer and counts and policy.leaves_it_to(asker) and not card.is_overdue:
                card.policy, card.answer, card.votes = policy, answer, []
                await approvals.vote(conn, card, asker)
                await set_state(conn, side_turn, "done")
                return True
    return False
