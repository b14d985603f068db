"""People's side of approvals: approve, edit, reject and answer.

Slack is asked about the person first, with no lock held. The change is then made under the thread's
lock, and only if the card is still the one that they saw.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from bot.approvals import audit, standing, store
from bot.approvals.deciders import Deciders
from bot.approvals.policy import why_impossible
from bot.approvals.privately import show_privately
from bot.approvals.refusals import Erased, Refused, Repeated
from bot.approvals.revisions import Previewer, revised_proposal, save_revision, under_policy
from bot.database.threads import locked
from bot.notices.cards import Approval, Policy
from bot.slack.directory import Directory
from graph.config.schema import Config
from graph.errors import ToolError
from graph.run.argument_checks import check_values
from graph.text import storable, storable_json
from graph.thread.postgres import Connection, Pool
from graph.turn import Arguments

_EDIT_SECONDS = 2.5  # Slack gives up on a form after three.
_TEAM_CHANGED = (
    "The team's set-up has changed since this was requested, so it can no longer run. Please ask again."
)


@dataclass(frozen=True)
class Click:
    user: str
    approval_id: int
    revision: int
    is_a_vote: bool = False
    """For approving or answering, as opposed to editing, rejecting or skipping."""
    is_for_routine: bool = False
    """The vote is also for the standing approval that the card offers."""


@dataclass(frozen=True)
class Decisions:
    pool: Pool
    config: Config
    directory: Directory
    toolbox: Previewer

    @property
    def deciders(self) -> Deciders:
        return Deciders(self.config, self.directory)

    async def vote(self, click: Click, answer: Callable[[Approval], Any] | None = None) -> None:
        """Approve, or with `answer`, answer a question. An answer that does not fit raises `ToolError`."""
        async with self._auditing_refusals(click) as approval:
            proposal, given = approval.proposal, None
            if (proposal.kind == "question") != (answer is not None):
                raise Refused("That button does not belong to this card.")
            policy = await self.deciders.require_vote(click.user, approval)
            if answer:
                given = storable_json(answer(approval))
                check_values(proposal.tool, proposal.argument_schema, given)
            obstacle = await self._obstacle_from_new_config(approval, policy)
            lapsed = await self.deciders.lapsed_votes(approval)
            async with self._changing(click, approval) as (conn, approval):
                approval.votes = [voter for voter in approval.votes if voter not in lapsed]
                if obstacle:
                    await store.decide(conn, approval, "impossible", reason=obstacle)
                elif click.is_for_routine and (
                    why := await standing.why_not_grantable(conn, self.config, approval)
                ):
                    raise Refused(why)
                else:
                    await _vote(conn, approval, policy, click, given)

    async def revoke(self, user: str, approval_id: int) -> None:
        """End the standing approval that this card made, or rests on."""
        card = await self.card(approval_id)
        if not await self.deciders.has_a_say(user, card):
            raise Refused("Only the routine's owner and the approvers can revoke this.")
        grant_id = card.standing and card.standing.grant_id
        if not (grant_id and await standing.end(self.pool, grant_id, "It was revoked.", by=user, on=card.id)):
            raise Refused("That standing approval has already ended.")

    async def check_vote(self, click: Click) -> Approval:
        """The card, if this person may answer it."""
        async with self._auditing_refusals(click) as approval:
            await self.deciders.require_vote(click.user, approval)
            return approval

    async def show_again(self, click: Click) -> None:
        """Send the card's private part anew."""
        async with self._changing(click, await self.check_vote(click)) as (conn, approval):
            await show_privately(conn, approval)

    async def card(self, approval_id: int) -> Approval:
        async with self.pool.connection() as conn:
            if approval := await store.load(conn, approval_id):
                return approval
        raise Erased

    async def check_say(self, click: Click, *, to_edit: bool = False) -> Approval:
        """The card, if this person may edit or reject it."""
        async with self._auditing_refusals(click) as approval:
            await self.deciders.require_a_say(click.user, approval, to_edit=to_edit)
            return approval

    async def reject(self, click: Click, reason: str | None) -> None:
        async with self._auditing_refusals(click) as approval:
            await self.deciders.require_a_say(click.user, approval)
            async with self._changing(click, approval) as (conn, approval):
                await store.decide(
                    conn, approval, "rejected", by=click.user, reason=reason and storable(reason)
                )

    async def edit(self, click: Click, revise: Callable[[Approval], Arguments]) -> None:
        """Raises `ToolError` if the tool would not take the revised arguments."""
        async with self._auditing_refusals(click) as approval:
            try:
                async with asyncio.timeout(_EDIT_SECONDS):
                    await self.deciders.require_a_say(click.user, approval, to_edit=True)
                    arguments = storable_json(revise(approval))
                    if arguments == approval.proposal.arguments:
                        return
                    proposal = await revised_proposal(self.toolbox, approval, arguments, click.user)
                    revision = await under_policy(self.config, self.directory, approval, proposal)
            except TimeoutError:
                raise ToolError(
                    "Checking this took too long. Try again, or reject it and ask anew."
                ) from None
            async with self._changing(click, approval) as (conn, approval):
                await save_revision(conn, approval, revision)

    async def _obstacle_from_new_config(self, approval: Approval, policy: Policy) -> str | None:
        proposal, channel = approval.proposal, approval.channel
        if proposal.is_for_ledger and not self.toolbox.can_perform(channel, proposal.path, proposal.tool):
            return _TEAM_CHANGED
        if policy != approval.policy:
            return await why_impossible(self.directory, policy, approval.requesters, channel)
        return None

    @asynccontextmanager
    async def _auditing_refusals(self, click: Click) -> AsyncIterator[Approval]:
        """Yields the card if it is still pending, and enters any refusal in the audit trail."""
        approval = await self.card(click.approval_id)
        try:
            yield _require_pending(approval, click)
        except (Erased, Repeated):
            raise
        except Refused as refusal:
            async with locked(self.pool, approval.thread_id) as conn:
                await audit.record(conn, approval, "refused", actor=click.user, note=str(refusal))
            raise

    @asynccontextmanager
    async def _changing(self, click: Click, seen: Approval) -> AsyncIterator[tuple[Connection, Approval]]:
        async with locked(self.pool, seen.thread_id) as conn:
            yield conn, _require_pending(await store.load(conn, click.approval_id), click)


def _require_pending(approval: Approval | None, click: Click) -> Approval:
    if approval is None:
        raise Erased
    if approval.state == "expired" or approval.is_overdue:
        raise Refused(
            "This request has expired, so your click changed nothing. Ask again if it is still needed."
        )
    if approval.state != "pending":
        state = "closed" if approval.state == "impossible" else approval.state
        same_way = approval.votes if approval.state in ("approved", "answered") else [approval.decided_by]
        is_repeat = click.user in same_way and click.is_a_vote == (same_way is approval.votes)
        raise (Repeated if is_repeat else Refused)(
            f"This request was already {state}, so your click changed nothing."
        )
    if approval.proposal.revision != click.revision:
        raise Refused("This request was edited after you saw it. Please read the card again.")
    return approval


async def _vote(conn: Connection, approval: Approval, policy: Policy, click: Click, answer: Any) -> None:
    user, was = click.user, approval.policy
    has_other_voters = (policy.approvers, policy.allow_requester) != (was.approvers, was.allow_requester)
    if has_other_voters or answer != approval.answer:
        approval.votes = []  # They were cast under another config, or for another answer.
    approval.policy, approval.answer = policy, answer
    is_new_for_routine = await standing.vote(conn, approval, user if click.is_for_routine else None)
    if user in approval.votes and len(approval.votes) < policy.quorum and not is_new_for_routine:
        done = "approved this" if answer is None else "given this answer"
        raise Refused(f"You have already {done}. Someone else has to as well.")
    await store.vote(conn, approval, user)
