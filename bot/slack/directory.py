"""Who people are, and what kind of channel one is."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from async_lru import alru_cache

from bot.slack import markup
from bot.slack.client import LARGEST_PAGE, Identity, SlackClient, SlackError, pages, with_retry
from graph.errors import ToolError
from graph.text import storable

# A message that mentions more people than this is a list, and their ids will do.
_MOST_NAMES = 30
_NAME_SECONDS = 5
SYSTEM_USERS = ("USLACKBOT", "USLACK")
"""Slack's own notices come from these, with no bot id."""


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    time_zone: str = "UTC"
    is_admin: bool = False
    is_guest: bool = False
    is_external: bool = False
    is_bot: bool = False
    is_deactivated: bool = False
    email: str | None = None
    """Slack gives it only to an app that has the users:read.email scope."""
    team: str | None = None
    """The person's own workspace, if it is not this one."""
    is_at_home: bool = True
    """False for an outsider, and on Enterprise Grid for a colleague from a sister workspace."""

    @property
    def is_full_member(self) -> bool:
        return not (self.is_guest or self.is_external or self.is_bot or self.is_deactivated)


@dataclass(frozen=True)
class ChannelInfo:
    name: str
    is_direct: bool
    is_shared: bool
    is_archived: bool = False
    is_private: bool = False


class Directory:
    """`person`, `channel` and `group` may be a minute old. Approvals use the `current_` forms."""

    def __init__(self, client: SlackClient, identity: Identity) -> None:
        self._client = client
        self._identity = identity
        self.person = alru_cache(maxsize=4096, ttl=60)(self._person)
        self.channel = alru_cache(maxsize=1024, ttl=60)(self._channel)
        self.group = alru_cache(maxsize=256, ttl=60)(self._group)
        self.members = alru_cache(maxsize=256, ttl=60)(self.current_members)
        self._name = alru_cache(maxsize=4096, ttl=3600)(self._look_up_name)
        self._handles = alru_cache(maxsize=1, ttl=3600)(self._look_up_handles)
        self._names_paused_until = 0.0

    async def current_person(self, user_id: str) -> Person:
        if user_id.startswith("B"):  # a bot that has no user
            return Person(user_id, user_id, is_bot=True)
        return self._to_person((await self._client.users_info(user=user_id))["user"])

    async def look_up_email(self, user_id: str) -> tuple[str, str]:
        """A person's name and address."""
        try:
            person = await with_retry(lambda: self.current_person(user_id), seconds=2)
        except SlackError as error:
            raise ToolError(f"Slack would not say who {user_id} is ({error}). Ask for the address.") from None
        if person.is_bot or person.is_deactivated:
            raise ToolError(f"{person.name} is a bot or has been deactivated, and has no address to use.")
        if not person.email:
            raise ToolError(
                f"Slack gives no email address for {person.name}. Ask for the address, "
                "or have an admin give the app the users:read.email scope."
            )
        return person.name, person.email

    async def current_group(self, group_id: str) -> frozenset[str]:
        return frozenset((await self._client.usergroups_users_list(usergroup=group_id))["users"] or ())

    async def current_members(self, channel_id: str, *, retry_for: float = 0) -> frozenset[str]:
        read = self._client.conversations_members
        found = pages(read, "members", channel=channel_id, retry_for=retry_for, limit=LARGEST_PAGE)
        return frozenset([str(member) async for member in found])

    async def everyone(self, *, retry_for: float = 0) -> AsyncIterator[Person]:
        async for user in pages(self._client.users_list, "members", retry_for=retry_for, limit=LARGEST_PAGE):
            yield self._to_person(user)

    async def channels_of(self, user_id: str) -> set[str]:
        """The conversations that both this person and the bot are in."""
        kinds = "public_channel,private_channel,mpim,im"
        found = pages(self._client.users_conversations, "channels", user=user_id, types=kinds, retry_for=5)
        return {channel["id"] async for channel in found}

    async def readable(self, text: str) -> str:
        """Slack's markup as a model should read it."""
        ids = [*markup.mentioned_users(text), *markup.mentioned_channels(text), *markup.unnamed_groups(text)]
        return markup.readable(text, await self.names(ids[:_MOST_NAMES]))

    async def names(self, ids: Iterable[str]) -> dict[str, str]:
        """An id stands in for a name that Slack will not give at once."""
        names = {}
        for any_id in set(ids):
            try:
                names[any_id] = await self._name(any_id)
            except SlackError:
                names[any_id] = any_id
        return names

    async def _look_up_handles(self) -> dict[str, str]:
        groups = (await self._client.usergroups_list(include_disabled=True))["usergroups"]
        return {group["id"]: storable(group["handle"]) for group in groups}

    async def _look_up_name(self, any_id: str) -> str:
        if any_id.startswith("S"):
            return (await self._handles()).get(any_id, any_id)
        is_channel = any_id.startswith(("C", "G", "D"))
        cached = self.channel if is_channel else self.person
        current = self.current_channel if is_channel else self.current_person
        if time.monotonic() < self._names_paused_until and not cached.cache_contains(any_id):
            raise SlackError("lookups_paused")
        try:
            async with asyncio.timeout(_NAME_SECONDS):
                look_up: Callable[[str], Awaitable[Person | ChannelInfo]]
                look_up = cached if cached.cache_contains(any_id) else current
                # Long enough for a hiccup, and too short for a rate limit.
                found: Person | ChannelInfo = await with_retry(lambda: look_up(any_id), seconds=0.9)
                # Anyone can write a private channel's id, and must not learn its name from that.
                return any_id if isinstance(found, ChannelInfo) and found.is_private else found.name
        except TimeoutError:
            error = SlackError("no_reply", is_uncertain=True)
        except SlackError as failure:
            error = failure
        if error.is_transient:  # The next name would fare no better.
            self._names_paused_until = time.monotonic() + (error.retry_after or _NAME_SECONDS)
        raise error

    async def _person(self, user_id: str) -> Person:
        return await with_retry(lambda: self.current_person(user_id))

    async def _group(self, group_id: str) -> frozenset[str]:
        return await with_retry(lambda: self.current_group(group_id))

    async def _channel(self, channel_id: str) -> ChannelInfo:
        return await with_retry(lambda: self.current_channel(channel_id))

    async def current_channel(self, channel_id: str) -> ChannelInfo:
        channel = (await self._client.conversations_info(channel=channel_id))["channel"]
        return ChannelInfo(
            name=storable(channel.get("name") or channel_id),
            is_direct=bool(channel.get("is_im") or channel.get("is_mpim")),
            is_shared=bool(channel.get("is_ext_shared") or channel.get("is_pending_ext_shared")),
            is_archived=bool(channel.get("is_archived")),
            is_private=bool(channel.get("is_private")),
        )

    def _to_person(self, user: dict[str, Any]) -> Person:
        profile = user.get("profile") or {}
        name = profile.get("display_name") or user.get("real_name") or user.get("name") or user["id"]
        grid = user.get("enterprise_user") or {}
        enterprise = grid.get("enterprise_id")
        # On Enterprise Grid, `team_id` may be missing, or name any of the person's workspaces.
        is_at_home = self._identity.workspace in (user.get("team_id"), *(grid.get("teams") or ()))
        is_colleague = is_at_home or (enterprise is not None and enterprise == self._identity.enterprise)
        return Person(
            id=user["id"],
            name=" ".join(storable(name).split()),
            time_zone=user.get("tz") or "UTC",
            # The admin of a sister workspace is no admin here.
            is_admin=is_at_home and bool(user.get("is_admin") or user.get("is_owner")),
            is_guest=bool(user.get("is_restricted") or user.get("is_ultra_restricted")),
            is_external=bool(user.get("is_stranger")) or not is_colleague,
            is_bot=bool(user.get("is_bot")) or user["id"] in SYSTEM_USERS,
            is_deactivated=bool(user.get("deleted")),
            email=profile.get("email") or None,
            team=None if is_at_home else user.get("team_id"),
            is_at_home=is_at_home,
        )
