"""People's side of approvals: approve, edit, reject and answer.

Slack is asked about the person first, with no lock held. The change is then made under the thread's
lock, and only if the card is still the one that they saw.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from bot.approvals import audit, standing, store
from bot.approvals.access import why_request_is_void, why_shut_out
from bot.approvals.policy import approvers_to_call, is_approver, policy_for, why_impossible
from bot.approvals.privately import show_privately
from bot.database.threads import locked
from bot.delivery.outbox import send_once
from bot.notices import StatusMessage
from bot.notices.approval import ALLOWANCE, Approval, Policy, Proposal
from bot.slack.client import SlackError
from bot.slack.directory import Directory
from graph.config.schema import Config
from graph.errors import ToolError
from graph.run.arguments import check_values
from graph.text import storable, storable_json
from graph.thread.postgres import Connection, Pool
from graph.turn import Arguments, Preview

# Slack gives up on a click after three seconds.
_LOOK_UP_SECONDS = 2
_EDIT_SECONDS = 2.5
_NOT_YOURS = "This question is not for you: the card says who can answer."
_TEAM_CHANGED = (
    "The team's set-up has changed since this was requested, so it can no longer run. Please ask again."
)


class Refused(Exception):
    """A click that does nothing. The message tells the person why, privately."""


class Erased(Refused):
    def __init__(self) -> None:
        super().__init__("This request has been erased. Please ask again if it is still needed.")


class Repeated(Refused):
    """The second half of a double click, which needs no word unless a form was sent."""


class Toolbox(Protocol):
    async def preview(self, thread_id: str, tool: str, arguments: Arguments) -> Preview: ...

    def can_perform(self, channel: str, path: tuple[str, ...], tool: str) -> bool: ...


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
    toolbox: Toolbox

    async def vote(self, click: Click, answer: Callable[[Approval], Any] | None = None) -> None:
        """Approve, or with `answer`, answer a question. An answer that does not fit raises `ToolError`."""
        async with self._hearing(click) as approval:
            proposal, given = approval.proposal, None
            if (proposal.kind == "question") != (answer is not None):
                raise Refused("That button does not belong to this card.")
            policy = await self._require_vote(click.user, approval)
            if answer:
                given = storable_json(answer(approval))
                check_values(proposal.tool, proposal.argument_schema, given)
            obstacle = await self._obstacle_from_new_config(approval, policy)
            shut_out = await self._voters_shut_out(approval, policy)
            async with self._changing(click, approval) as (conn, approval):
                approval.votes = [voter for voter in approval.votes if voter not in shut_out]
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
        if not await self.has_standing(user, card):
            raise Refused("Only the routine's owner and the approvers can revoke this.")
        grant_id = card.standing and card.standing.grant_id
        if not (grant_id and await standing.end(self.pool, grant_id, "It was revoked.", by=user, on=card.id)):
            raise Refused("That standing approval has already ended.")

    async def check_vote(self, click: Click) -> Approval:
        """The card, if this person may answer it."""
        async with self._hearing(click) as approval:
            await self._require_vote(click.user, approval)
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

    async def check_standing(self, click: Click, *, to_edit: bool = False) -> Approval:
        """The card, if this person may edit or reject it."""
        async with self._hearing(click) as approval:
            await self._require_standing(click.user, approval, to_edit=to_edit)
            return approval

    async def reject(self, click: Click, reason: str | None) -> None:
        async with self._hearing(click) as approval:
            await self._require_standing(click.user, approval)
            async with self._changing(click, approval) as (conn, approval):
                await store.decide(
                    conn, approval, "rejected", by=click.user, reason=reason and storable(reason)
                )

    async def edit(self, click: Click, revise: Callable[[Approval], Arguments]) -> None:
        """Raises `ToolError` if the tool would not take the revised arguments."""
        async with self._hearing(click) as approval:
            try:
                async with asyncio.timeout(_EDIT_SECONDS):
                    await self._require_standing(click.user, approval, to_edit=True)
                    arguments = storable_json(revise(approval))
                    if arguments == approval.proposal.arguments:
                        return
                    proposal, policy = await self._revision(approval, arguments, click.user)
                    to_call = await self._newly_needed(approval, policy, click.user)
            except TimeoutError:
                raise ToolError(
                    "Checking this took too long. Try again, or reject it and ask anew."
                ) from None
            async with self._changing(click, approval) as (conn, approval):
                earlier_voters = set(approval.votes) - {click.user}
                approval.proposal, approval.policy, approval.votes = proposal, policy, []
                approval.called = list(dict.fromkeys([*approval.called, *to_call]))
                await store.save(conn, approval)
                await audit.record(conn, approval, "edited", actor=click.user)
                await store.call_approvers(conn, approval, is_reminder=False)
                for voter in earlier_voters:  # an updated card notifies nobody
                    status = StatusMessage(
                        to=voter, text="What you approved has been edited. Please look at it again."
                    )
                    key = f"approval:{approval.id}:{proposal.revision}:{voter}"
                    await send_once(conn, approval.thread_id, key, status)

    async def has_standing(self, user: str, approval: Approval) -> bool:
        """Only the requester and the approvers may edit, reject or withdraw."""
        return user in approval.requesters or await self._is_approver(user, approval)

    async def _require_standing(self, user: str, approval: Approval, *, to_edit: bool = False) -> None:
        if to_edit and approval.proposal.is_personal and user != approval.requester:
            raise Refused("This acts with the account of the person who asked, so only they can edit it.")
        if not await self.has_standing(user, approval):
            if approval.proposal.kind == "question":
                raise Refused(_NOT_YOURS)
            raise Refused("Only the person who asked and the approvers can edit or reject this.")

    async def _require_vote(self, user: str, approval: Approval) -> Policy:
        policy = policy_for(self.config, approval.channel, approval.proposal)
        if not await self._is_approver(user, approval):
            raise Refused(_why_not_an_approver(approval, policy, user))
        async with _asking_slack():
            access = self.config.access
            if why := await why_request_is_void(access, self.directory, approval.channel, approval.requester):
                raise Refused(why)
            if approval.proposal.is_personal:
                owner = await self.directory.current_person(approval.requester)
                if owner.is_deactivated:
                    raise Refused("This would act with the account of someone who has been deactivated.")
        return policy

    async def _is_approver(self, user: str, approval: Approval) -> bool:
        """Raises `Refused` for someone whom the policy names, but who has been shut out."""
        policy = policy_for(self.config, approval.channel, approval.proposal)
        async with _asking_slack():
            person = await self.directory.current_person(user)
            if not await is_approver(self.directory.current_group, policy, approval.requesters, person):
                return False
            if why := await why_shut_out(
                self.config.access, self.directory, policy, approval.channel, person
            ):
                raise Refused(why)
        return True

    async def _voters_shut_out(self, approval: Approval, policy: Policy) -> set[str]:
        """Those who have voted, and have since lost their access or left the private channel."""
        access, directory = self.config.access, self.directory
        async with _asking_slack():
            voters = [await directory.person(voter) for voter in approval.votes]
            return {
                voter.id
                for voter in voters
                if await why_shut_out(access, directory, policy, approval.channel, voter)
            }

    async def _obstacle_from_new_config(self, approval: Approval, policy: Policy) -> str | None:
        proposal = approval.proposal
        is_our_tool = proposal.kind == "action" and proposal.tool != ALLOWANCE
        if is_our_tool and not self.toolbox.can_perform(approval.channel, proposal.path, proposal.tool):
            return _TEAM_CHANGED
        if policy != approval.policy:
            return await why_impossible(self.directory, policy, approval.requesters, approval.channel)
        return None

    async def _revision(
        self, approval: Approval, arguments: Arguments, editor: str
    ) -> tuple[Proposal, Policy]:
        before = approval.proposal
        if before.is_personal:  # Its server lists the tool only to that person.
            check_values(before.tool, before.argument_schema, arguments)
            preview = Preview(before.facts, is_personal=True)
        elif before.kind == "action":
            preview = await self.toolbox.preview(approval.thread_id, before.tool, arguments)
        else:  # Only the schema of someone else's call is known. Their description was of the old call.
            check_values(before.tool, before.argument_schema, arguments)
            preview = Preview()
        changes = {
            "arguments": arguments,
            "previous_arguments": before.arguments
            if before.previous_arguments is None
            else before.previous_arguments,
            "revision": before.revision + 1,
            "editor": editor,
            **storable_json(asdict(preview)),
        }
        proposal = Proposal.model_validate(dict(before) | changes)
        policy = policy_for(self.config, approval.channel, proposal)
        requesters = {approval.requester, editor}
        if obstacle := await why_impossible(self.directory, policy, requesters, approval.channel):
            raise Refused(f"With your edit this could never be approved, so it was not saved. {obstacle}")
        return proposal, policy

    async def _newly_needed(self, approval: Approval, policy: Policy, editor: str) -> list[str]:
        """An edit can take a card out of the requester's hands, and then others must hear of it."""
        if policy == approval.policy:
            return []
        requesters = {approval.requester, editor}
        return await approvers_to_call(self.directory, policy, requesters, approval.channel, seconds=0.7)

    @asynccontextmanager
    async def _hearing(self, click: Click) -> AsyncIterator[Approval]:
        """Yields the live card, and enters any refusal in the audit trail."""
        approval = await self.card(click.approval_id)
        try:
            yield _live(approval, click)
        except (Erased, Repeated):
            raise
        except Refused as refusal:
            async with locked(self.pool, approval.thread_id) as conn:
                await audit.record(conn, approval, "refused", actor=click.user, note=str(refusal))
            raise

    @asynccontextmanager
    async def _changing(self, click: Click, seen: Approval) -> AsyncIterator[tuple[Connection, Approval]]:
        async with locked(self.pool, seen.thread_id) as conn:
            yield conn, _live(await store.load(conn, click.approval_id), click)


def _live(approval: Approval | None, click: Click) -> Approval:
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


@asynccontextmanager
async def _asking_slack() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_LOOK_UP_SECONDS):
            yield
    except (SlackError, TimeoutError) as error:
        cause = str(error) or "no reply in time"
        raise Refused(
            f"I couldn't check with Slack whether you may decide this ({cause}), so nothing has changed. "
            "Please try again."
        ) from None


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


def _why_not_an_approver(approval: Approval, policy: Policy, user: str) -> str:
    if approval.proposal.kind == "question":
        return _NOT_YOURS
    if user in approval.requesters and not policy.allow_requester:
        return "You can't approve this, because you asked for it or edited it. Someone else has to."
    if user in approval.requesters and approval.proposal.escalation:
        return f"You can't approve this yourself. {approval.proposal.escalation}"
    return (
        "You can't approve this: the card says who can. Guests and people from other organisations never can."
    )
