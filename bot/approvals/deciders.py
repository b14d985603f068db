"""Whether a person may decide on a card, by the config and by what Slack says of them just now."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from bot.approvals.current_access import why_request_is_void, why_shut_out
from bot.approvals.policy import is_approver, policy_for
from bot.approvals.refusals import Refused
from bot.notices.cards import Approval, Policy
from bot.slack.client import SlackError
from bot.slack.directory import Directory
from graph.config.schema import Config

_LOOK_UP_SECONDS = 2  # Slack gives up on a click after three.
_NOT_YOURS = "This question is not for you: the card says who can answer."


@dataclass(frozen=True)
class Deciders:
    config: Config
    directory: Directory

    async def has_a_say(self, user: str, approval: Approval) -> bool:
        """Only the requester and the approvers may edit, reject or withdraw."""
        return user in approval.requesters or await self._may_vote(user, approval)

    async def require_a_say(self, user: str, approval: Approval, *, to_edit: bool = False) -> None:
        if to_edit and approval.proposal.is_personal and user != approval.requester:
            raise Refused("This acts with the account of the person who asked, so only they can edit it.")
        if not await self.has_a_say(user, approval):
            if approval.proposal.kind == "question":
                raise Refused(_NOT_YOURS)
            raise Refused("Only the person who asked and the approvers can edit or reject this.")

    async def require_vote(self, user: str, approval: Approval) -> Policy:
        policy = policy_for(self.config, approval.channel, approval.proposal)
        if not await self._may_vote(user, approval):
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

    async def lapsed_votes(self, approval: Approval) -> set[str]:
        """Those who have voted on this card, and could not do so now."""
        async with _asking_slack():
            return set(approval.votes) - await self.approvers_among(approval.votes, approval)

    async def approvers_among(self, users: Iterable[str], approval: Approval) -> set[str]:
        """Raises `SlackError`."""
        approvers = set()
        for user in users:
            with suppress(Refused):
                if await self._is_approver(user, approval):
                    approvers.add(user)
        return approvers

    async def _may_vote(self, user: str, approval: Approval) -> bool:
        async with _asking_slack():
            return await self._is_approver(user, approval)

    async def _is_approver(self, user: str, approval: Approval) -> bool:
        """Raises `Refused` for someone whom the policy names, but who has been shut out."""
        policy = policy_for(self.config, approval.channel, approval.proposal)
        person = await self.directory.current_person(user)
        if not await is_approver(self.directory.current_group, policy, approval.requesters, person):
            return False
        if why := await why_shut_out(self.config.access, self.directory, policy, approval.channel, person):
            raise Refused(why)
        return True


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
