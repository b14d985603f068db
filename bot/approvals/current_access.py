"""Whether `[access]` and a channel's membership still allow what they allowed when a card went up."""

from bot.notices.cards import Policy
from bot.slack.access import serves_channel, why_not_served
from bot.slack.client import SlackError
from bot.slack.directory import Directory, Person
from bot.slack.thread_ids import is_direct
from graph.config.schema import AccessConfig


async def why_request_is_void(
    access: AccessConfig, directory: Directory, channel: str, requester: str
) -> str | None:
    if not serves_channel(access, channel):
        return "I am no longer set up to work in this conversation, so this request cannot go on."
    if access.people is None or requester in access.people:
        return None
    person = await directory.person(requester)
    if not person.is_bot and await why_not_served(access, directory, person):
        return "I no longer take requests from the person who asked, so this request cannot go on."
    return None


async def why_shut_out(
    access: AccessConfig, directory: Directory, policy: Policy, channel: str, person: Person
) -> str | None:
    """An admin or a named approver may decide without being allowed to make requests."""
    if "members" in policy.approvers and not (person.is_admin or person.id in policy.approvers):
        is_in_a_group = [person.id in await directory.group(group) for group in policy.groups]
        if not any(is_in_a_group) and (why := await why_not_served(access, directory, person)):
            return why
    if await is_private(directory, channel) and channel not in await directory.channels_of(person.id):
        return "Only people who are in this private channel can decide here."
    return None


async def is_private(directory: Directory, channel: str) -> bool:
    try:
        return not is_direct(channel) and (await directory.channel(channel)).is_private
    except SlackError as error:
        if error.is_transient:
            raise
        return False  # The app lacks the scope to say. Slack still shows a card only to those in its channel.
