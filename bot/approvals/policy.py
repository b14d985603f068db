"""Who may decide."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Set
from contextlib import aclosing, suppress
from datetime import timedelta

from bot.approvals.current_access import is_private
from bot.notices.cards import ALLOWANCE, Policy, Proposal
from bot.slack.client import SlackError
from bot.slack.directory import Directory, Person
from bot.slack.thread_ids import is_direct
from graph.config.schema import ApprovalRule, Config
from graph.turn import ASK_PERSON

MOST_CALLED = 50
_ROLES = {"requester", "admins", "members"}


def policy_for(config: Config, channel: str, proposal: Proposal) -> Policy:
    rule = _rule(config, channel, proposal)
    if proposal.private or (proposal.kind == "question" and rule.model_fields_set <= {"expires"}):
        return Policy(approvers=("requester",), quorum=1, allow_requester=True, guest_may_answer=True)
    approvers = rule.approvers
    if proposal.escalation:
        # Either role would let the requester decide alone.
        approvers = tuple(dict.fromkeys("admins" if who in _ROLES else who for who in approvers))
    return Policy(approvers=approvers, quorum=rule.quorum, allow_requester=rule.allow_requester)


def lifetime(config: Config, channel: str, proposal: Proposal) -> timedelta:
    return _rule(config, channel, proposal).expires


def _rule(config: Config, channel: str, proposal: Proposal) -> ApprovalRule:
    if proposal.kind == "question":
        # Only exact names count, since a pattern such as "*" is written with tools in mind.
        rules = config.approvals | config.channel(channel).approvals
        return rules.get(proposal.rule or ASK_PERSON) or rules.get(ASK_PERSON) or ApprovalRule()
    rule = (
        None if proposal.tool == ALLOWANCE else config.approval_rule(proposal.rule or proposal.tool, channel)
    )
    return rule or ApprovalRule()


async def is_approver(
    members_of: Callable[[str], Awaitable[Set[str]]], policy: Policy, requesters: Set[str], person: Person
) -> bool:
    """Raises `SlackError` if the answer depends on a group that cannot be read."""
    if not _may_count(policy, requesters, person):
        return False
    if _holds_a_role(policy, requesters, person):
        return True
    failure = None
    for group in policy.groups:
        try:
            if person.id in await members_of(group):
                return True
        except SlackError as error:
            failure = error
    if failure:
        raise failure
    return False


async def why_impossible(
    directory: Directory, policy: Policy, requesters: Set[str], channel: str
) -> str | None:
    """Why the quorum can never be reached. If Slack is slow to say, the card is posted anyway."""
    directory.members.cache_invalidate(channel)  # People are told to invite an approver and ask again.
    with suppress(TimeoutError, SlackError):
        async with asyncio.timeout(1.5):
            if is_direct(channel):
                return await _why_not_alone(directory, policy, requesters)
            return await _why_too_few(directory, policy, requesters, channel)
    return None


async def _why_not_alone(directory: Directory, policy: Policy, requesters: Set[str]) -> str | None:
    for requester in requesters:
        person = await directory.person(requester)
        if policy.quorum == 1 and await is_approver(directory.group, policy, requesters, person):
            return None
    return (
        "It needs someone else's approval, and nobody else can see a direct message."
        " Ask in a channel that an approver is in."
    )


async def _why_too_few(
    directory: Directory, policy: Policy, requesters: Set[str], channel: str
) -> str | None:
    found: set[str] = set()
    unreadable: list[str] = []
    async with aclosing(_candidates(directory, policy, requesters, channel, unreadable)) as people:
        async for person in people:
            if _may_count(policy, requesters, person):
                found.add(person.id)
            if len(found) >= policy.quorum:
                return None
    needed = "1 approval" if policy.quorum == 1 else f"{policy.quorum} approvals"
    able = {0: "nobody", 1: "only 1 person"}.get(len(found), f"only {len(found)} people")
    cause = f" Slack could not look up {', '.join(unreadable)}." if unreadable else ""
    if await is_private(directory, channel):
        cause += " Only people who are in this private channel count, so invite them and ask again."
    return f"It needs {needed}, and {able} can approve it.{cause} The approvers are set in tower.toml."


async def approvers_to_call(
    directory: Directory, policy: Policy, requesters: Set[str], channel: str, *, seconds: float = 5
) -> list[str]:
    """Those who are to get a direct message, as far as Slack says in good time.

    If the requester can decide alone, only the approvers whom the policy names by id get one.
    """
    called: list[str] = []
    if is_direct(channel) or policy.approvers == ("requester",):
        return called
    with suppress(TimeoutError, SlackError):
        async with asyncio.timeout(seconds):
            if await _why_not_alone(directory, policy, requesters) is None:
                named = tuple(who for who in policy.approvers if who not in _ROLES)
                policy = policy.model_copy(update={"approvers": named})
            async with aclosing(_candidates(directory, policy, set(), channel, [])) as people:
                async for person in people:
                    if person.id not in {*requesters, *called} and await _is_worth_calling(
                        directory, policy, channel, person
                    ):
                        called.append(person.id)
                    if len(called) == MOST_CALLED:
                        break
    return called


async def _is_worth_calling(directory: Directory, policy: Policy, channel: str, person: Person) -> bool:
    """The role "members" covers the whole workspace, so only those in the channel are called for it."""
    if not person.is_full_member:
        return False
    rest = policy.model_copy(update={"approvers": tuple(set(policy.approvers) - {"members"})})
    return await is_approver(directory.group, rest, set(), person) or person.id in await directory.members(
        channel
    )


def _may_count(policy: Policy, requesters: Set[str], person: Person) -> bool:
    if policy.guest_may_answer and person.id in requesters:
        return True
    return person.is_full_member and (policy.allow_requester or person.id not in requesters)


def _holds_a_role(policy: Policy, requesters: Set[str], person: Person) -> bool:
    roles = {person.id, "members"}
    if person.is_admin:
        roles.add("admins")
    if person.id in requesters:
        roles.add("requester")
    return not roles.isdisjoint(policy.approvers)


async def _candidates(
    directory: Directory, policy: Policy, requesters: Set[str], channel: str, unreadable: list[str]
) -> AsyncGenerator[Person]:
    """Everyone whom the policy names and who can open the channel, the cheapest to find first."""

    async def can_open(person: Person) -> bool:
        return not await is_private(directory, channel) or person.id in await directory.members(channel)

    for requester in requesters:
        if _holds_a_role(policy, requesters, person := await directory.person(requester)):
            yield person
    async for person in _named(directory, policy, unreadable):
        if await can_open(person):
            yield person
    if {"admins", "members"} & set(policy.approvers):
        async for person in directory.everyone():
            if _holds_a_role(policy, requesters, person) and await can_open(person):
                yield person


async def _named(directory: Directory, policy: Policy, unreadable: list[str]) -> AsyncGenerator[Person]:
    for who in policy.approvers:
        if who in _ROLES:
            continue
        try:
            for user in sorted(await directory.group(who)) if who.startswith("S") else [who]:
                yield await directory.person(user)
        except SlackError as failure:
            if failure.is_transient:
                raise
            unreadable.append(f"{who} ({failure})")
