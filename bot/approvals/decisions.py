"""People's side of approvals: approve, edit and reject.

Slack is asked about the person first, with no lock held. The change is then made under the thread's
lock, and only if the card is still the one that they saw.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Protocol

from bot.approvals import audit, store
from bot.approvals.policy import is_approver, policy_for, why_impossible
from bot.database.threads import locked
from bot.delivery.outbox import send_once
from bot.notices import StatusMessage
from bot.notices.approval import ALLOWANCE, Approval, Policy, Proposal
from bot.slack.client import SlackError
from bot.slack.directory import Directory
from graph.config.schema import Config
from graph.errors import ToolError
from graph.text import storable, storable_json
from graph.thread.postgres import Connection, Pool
from graph.turn import Arguments, Preview

# Slack gives up on a click after three seconds.
_LOOK_UP_SECONDS = 2
_EDIT_SECONDS = 2.5
_TEAM_CHANGED = (
    "The team's set-up has changed since this was requested, so it can no longer run. Please ask again."
)


class Refused(Exception):
    """A click that does nothing. The message tells the person why, privately."""


class Erased(Refused):
    def __init__(self) -> None:
        super().__init__("This request has been erased. Please ask again if it is still needed.")


class Toolbox(Protocol):
    async def preview(self, thread_id: str, tool: str, arguments: Arguments) -> Preview: ...

    def can_perform(self, channel: str, path: tuple[str, ...], tool: str) -> bool: ...


@dataclass(frozen=True)
class Click:
    user: str
    approval_id: int
    revision: int


@dataclass(frozen=True)
class Decisions:
    pool: Pool
    config: Config
    directory: Directory
    toolbox: Toolbox

    async def approve(self, click: Click) -> None:
        async with self._hearing(click) as approval:
            policy = policy_for(self.config, approval.channel, approval.proposal)
            if not await self._is_approver(click.user, approval):
                raise Refused(_why_not_an_approver(approval, policy, click.user))
            obstacle = await self._obstacle_from_new_config(approval, policy)
            async with self._changing(click, approval) as (conn, approval):
                if obstacle:
                    await store.decide(conn, approval, "impossible", reason=obstacle)
                else:
                    await _vote(conn, approval, policy, click.user)

    async def card(self, approval_id: int) -> Approval:
        async with self.pool.connection() as conn:
            if approval := await store.load(conn, approval_id):
                return approval
        raise Erased

    async def check_standing(self, click: Click) -> Approval:
        """The card, if this person may edit or reject it."""
        async with self._hearing(click) as approval:
            await self._require_standing(click.user, approval)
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
                    await self._require_standing(click.user, approval)
                    arguments = storable_json(revise(approval))
                    if arguments == approval.proposal.arguments:
                        return
                    proposal, policy = await self._revision(approval, arguments, click.user)
            except TimeoutError:
                raise ToolError(
                    "Checking this took too long. Try again, or reject it and ask anew."
                ) from None
            async with self._changing(click, approval) as (conn, approval):
                earlier_voters = set(approval.votes) - {click.user}
                approval.proposal, approval.policy, approval.votes = proposal, policy, []
                await store.save(conn, approval)
                await audit.record(conn, approval, "edited", actor=click.user)
                for voter in earlier_voters:  # an updated card notifies nobody
                    status = StatusMessage(
                        to=voter, text="What you approved has been edited. Please look at it again."
                    )
                    key = f"approval:{approval.id}:{proposal.revision}:{voter}"
                    await send_once(conn, approval.thread_id, key, status)

    async def has_standing(self, user: str, approval: Approval) -> bool:
        """Only the requester and the approvers may edit, reject or withdraw."""
        return user in approval.requesters or await self._is_approver(user, approval)

    async def _require_standing(self, user: str, approval: Approval) -> None:
        if not await self.has_standing(user, approval):
            raise Refused("Only the person who asked and the approvers can edit or reject this.")

    async def _is_approver(self, user: str, approval: Approval) -> bool:
        policy = policy_for(self.config, approval.channel, approval.proposal)
        try:
            async with asyncio.timeout(_LOOK_UP_SECONDS):
                person = await self.directory.current_person(user)
                return await is_approver(self.directory.current_group, policy, approval.requesters, person)
        except (SlackError, TimeoutError) as error:
            cause = str(error) or "no reply in time"
            raise Refused(
                f"I couldn't check with Slack whether you are an approver ({cause}), so nothing has changed. "
                "Please try again."
            ) from None

    async def _obstacle_from_new_config(self, approval: Approval, policy: Policy) -> str | None:
        tool, path = approval.proposal.tool, approval.proposal.path
        if tool != ALLOWANCE and not self.toolbox.can_perform(approval.channel, path, tool):
            return _TEAM_CHANGED
        if policy != approval.policy:
            return await why_impossible(self.directory, policy, approval.requesters, approval.channel)
        return None

    async def _revision(
        self, approval: Approval, arguments: Arguments, editor: str
    ) -> tuple[Proposal, Policy]:
        before = approval.proposal
        preview = await self.toolbox.preview(approval.thread_id, before.tool, arguments)
        changes = {
            "arguments": arguments,
            "previous_arguments": before.arguments,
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

    @asynccontextmanager
    async def _hearing(self, click: Click) -> AsyncIterator[Approval]:
        """Yields the live card, and enters any refusal in the audit trail."""
        approval = await self.card(click.approval_id)
        try:
            yield _live(approval, click)
        except Erased:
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
    if approval.state == "expired" or (
        approval.state == "pending" and approval.expires_at <= datetime.now(UTC)
    ):
        raise Refused(
            "This request has expired, so your click changed nothing. Ask again if it is still needed."
        )
    if approval.state != "pending":
        state = "closed" if approval.state == "impossible" else approval.state
        raise Refused(f"This request was already {state}, so your click changed nothing.")
    if approval.proposal.revision != click.revision:
        raise Refused("This request was edited after you saw it. Please read the card again.")
    return approval


async def _vote(conn: Connection, approval: Approval, policy: Policy, user: str) -> None:
    was = approval.policy
    if (policy.approvers, policy.allow_requester) != (was.approvers, was.allow_requester):
        approval.votes = []  # they were cast by the approvers of another config
    approval.policy = policy
    if user not in approval.votes:
        approval.votes.append(user)
        await audit.record(conn, approval, "voted", actor=user)
    elif len(approval.votes) < policy.quorum:
        raise Refused("You have already approved this. It needs someone else's approval too.")
    if len(approval.votes) >= policy.quorum:
        await store.decide(conn, approval, "approved", by=user)
    else:
        await store.save(conn, approval)


def _why_not_an_approver(approval: Approval, policy: Policy, user: str) -> str:
    if user in approval.requesters and not policy.allow_requester:
        return "You can't approve this, because you asked for it or edited it. Someone else has to."
    if user in approval.requesters and approval.proposal.escalation:
        return f"You can't approve this yourself. {approval.proposal.escalation}"
    return (
        "You can't approve this: the card says who can. Guests and people from other organisations never can."
    )
