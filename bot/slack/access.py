"""Whom the bot serves, where, and with which tools."""

from bot.slack.directory import ChannelInfo, Directory, Person
from bot.slack.thread_ids import is_direct
from graph.config.schema import AccessConfig


def serves_channel(access: AccessConfig, channel: str) -> bool:
    if is_direct(channel) and serves_direct_messages(access):
        return True
    return access.channels is None or channel in access.channels


def serves_direct_messages(access: AccessConfig) -> bool:
    return access.channels is None or "dms" in access.channels


async def why_not_served(access: AccessConfig, directory: Directory, person: Person) -> str | None:
    if person.is_external and not access.external_users:
        return "Sorry, I only take requests from people in the organisation that installed me."
    if access.people is None or person.id in access.people:
        return None
    for group in access.people:
        if group.startswith("S") and person.id in await directory.group(group):
            return None
    return (
        "Sorry, I've been set up to take requests only from certain people. Ask whoever runs me for access."
    )


def allows_private_tools(access: AccessConfig, person: Person, info: ChannelInfo | None) -> bool:
    if info is None:
        return False  # It might be shared with outsiders.
    exposures = {
        "shared_channels": info.is_shared or person.is_external,
        "dms": info.is_direct,
        "guests": person.is_guest,
    }
    return all(exposure in access.private_tools for exposure, applies in exposures.items() if applies)
