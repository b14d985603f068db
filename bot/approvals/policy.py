"""Who may decide."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Set
from contextlib import aclosing, suppress
from datetime import timedelta

from bot.notices.approval import ALLOWANCE, Policy, Proposal
from bot.slack.client import SlackError
from bot.slack.directory import Directory, Person
from bot.slack.thread_ids import is_direct
from graph.config.schema import ApprovalRule, Config

MOST_CALLED = 50
_ROLES = {"requester", "admins", "members"}


def policy_for(config: Config, channel: str, proposal: Proposal) -> Policy:
    rule = _rule(config, channel, proposal.tool)
    approvers = rule.approvers
    if proposal.escalation:
        # Either role would let the requester decide alone.
        approvers = tuple(dict.fromkeys("admins" if who in _ROLES else who for who in approvers))
    return Policy(approvers=approvers, quorum=rule.quorum, allow_requester=rule.allow_requester)


def lifetime(config: Config, channel: str, tool: str) -> timedelta:
    return _rule(config, channel, tool).expires


def _rule(config: Config, channel: str, tool: str) -> ApprovalRule:
    rule = None if tool == ALLOWANCE else config.approval_rule(tool, channel)
    return rule or ApprovalRule()


async def is_approver(
    members_of: Callable[[str], Awaitable[Set[str]]], policy: Policy, requesters: Set[str], person: Person
) -> bool:
    """Raises `SlackError` if the answer hangs on a group that cannot be read."""
    if not _may_count(policy, requesters, person):
        return False
    if _holds_a_role(policy, requesters, person):
        return True
    failure = None
    for group in _groups(policy):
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
    """Why the quorum can never be reached. Where Slack is slow to say, the card gets its chance."""
    check = _why_not_alone if is_direct(channel) else _why_too_few
    with suppress(TimeoutError, SlackError):
        async with asyncio.timeout(1.5):
            return await check(directory, policy, requesters)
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


async def _why_too_few(directory: Directory, policy: Policy, requesters: Set[str]) -> str | None:
    found: set[str] = set()
    unreadable: list[str] = []
    async with aclosing(_candidates(directory, policy, requesters, unreadable)) as people:
        async for person in people:
            if _may_count(policy, requesters, person):
                found.add(person.id)
            if len(found) >= policy.quorum:
                return None
    needed = "1 approval" if policy.quorum == 1 else f"{policy.quorum} approvals"
    able = {0: "nobody", 1: "only 1 person"}.get(len(found), f"only {len(found)} people")
    cause = f" Slack could not look up {', '.join(unreadable)}." if unreadable else ""
    return f"It needs {needed}, and {able} can approve it.{cause} The approvers are set in tower.toml."


async def named_approvers(directory: Directory, policy: Policy, requesters: Set[str]) -> list[str]:
    """Those who are to get a direct message, as far as Slack says in good time."""
    named: list[str] = []
    with suppress(TimeoutError, SlackError):
        async with asyncio.timeout(10), aclosing(_named(directory, policy, [])) as people:
            async for person in people:
                if person.is_full_member and person.id not in {*requesters, *named}:
                    named.append(person.id)
                if len(named) == MOST_CALLED:
                    break
    return named


def _may_count(policy: Policy, requesters: Set[str], person: Person) -> bool:
    return person.is_full_member and (policy.allow_requester or person.id not in requesters)


def _holds_a_role(policy: Policy, requesters: Set[str], person: Person) -> bool:
    roles = {person.id, "members"}
    if person.is_admin:
        roles.add("admins")
    if person.id in requesters:
        roles.add("requester")
    return not roles.isdisjoint(policy.approvers)


def _groups(policy: Policy) -> list[str]:
    return [who for who in policy.approvers if who.startswith("S")]


async def _candidates(
    directory: Directory, policy: Policy, requesters: Set[str], unreadable: list[str]
) -> AsyncGenerator[Person]:
    """Everyone whom the policy names, the cheapest to find first."""
    for requester in requesters:
        if _holds_a_role(policy, requesters, person := await directory.person(requester)):
            yield person
    async for person in _named(directory, policy, unreadable):
        yield person
    if {"admins", "members"} & set(policy.approvers):
        async for person in directory.everyone():
            if _holds_a_role(policy, requesters, person):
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
