"""Which channels may feed an answer: those that the asker and everyone who reads the answer could open."""

from dataclasses import dataclass

from bot.slack.access import serves_channel
from bot.slack.client import LARGEST_PAGE, RATE_LIMIT_SECONDS, SlackClient, SlackError, pages, with_retry
from bot.slack.directory import Directory, Person
from bot.slack.thread_ids import is_direct
from bot.workspace.people import People
from graph.config.schema import AccessConfig
from graph.errors import ToolError
from graph.text import storable

# A refusal depends only on who asks and where, so it tells nothing about the channel that was asked for.
_IN_A_DM = (
    "I can't read {channel} for you. I read public channels and those that you are in, once I have been "
    "invited. If you can open it, invite me to {channel} and ask again."
)
_OWN_ONLY = (
    "I can't read {channel} for you. I read only channels that we are both in. "
    "If you are in it, invite me to {channel} and ask again."
)
_AMONG_MEMBERS = (
    "I can't read {channel} from here. If it is public, invite me to {channel} and ask again. "
    "If it is private and we are both in it, ask me in a DM."
)
_AMONG_GUESTS = (
    "I can't read {channel} from here. A guest or someone from outside this workspace would see my answer, "
    "so I read only this channel. Ask me in a DM."
)
_UNCHECKED = (
    "I can't read {{channel}} just now, because Slack would not tell me who may see it ({error}). "
    "Try again in a minute, or ask me in that channel."
)


@dataclass(frozen=True)
class Source:
    id: str
    name: str
    is_public: bool = False


@dataclass(frozen=True)
class ReadableChannels:
    here: Source
    others: tuple[Source, ...]
    refusal: str
    """What would work, with `{channel}` for the one that was asked for."""

    @property
    def by_id(self) -> dict[str, Source]:
        return {source.id: source for source in (self.here, *self.others)}

    def find(self, wanted: str) -> Source:
        """The channel with this id or name. Any other is refused alike, whether or not it exists."""
        name = wanted.removeprefix("#")
        named = (source for source in self.by_id.values() if source.name.casefold() == name.casefold())
        if source := self.by_id.get(name) or next(named, None):
            return source
        raise ToolError(self.refusal.format(channel="that channel" if name.isupper() else f"#{name}"))


@dataclass(frozen=True)
class ReadingRights:
    client: SlackClient
    directory: Directory
    people: People
    access: AccessConfig

    async def readable(self, asker_id: str, asked_in: str) -> ReadableChannels:
        """The one place that decides. If anything cannot be checked, only `asked_in` may be read.

        Who is in a channel, and whether it is public, is asked afresh each time.
        """
        here = Source(asked_in, asked_in)
        try:
            info = await with_retry(lambda: self.directory.current_channel(asked_in))
            here, asker = Source(asked_in, info.name), await self.directory.person(asker_id)
            sees_public = _sees_public_channels(asker)
            if is_direct(asked_in):
                others = await self._channels_shared_with(asker_id)
                others |= await self._public_channels() if sees_public else {}
                refusal = _IN_A_DM if sees_public else _OWN_ONLY
            elif sees_public and not info.is_shared and await self._has_only_full_members(asked_in):
                others, refusal = await self._public_channels(), _AMONG_MEMBERS
            else:
                others, refusal = {}, _AMONG_GUESTS
        except SlackError as error:
            others, refusal = {}, _UNCHECKED.format(error=error)
        here = others.pop(asked_in, here)
        served = (source for source in others.values() if serves_channel(self.access, source.id))
        return ReadableChannels(here, tuple(served), refusal)

    async def _has_only_full_members(self, channel: str) -> bool:
        if not (members := await self.directory.current_members(channel, retry_for=RATE_LIMIT_SECONDS)):
            raise SlackError("no_members")
        return all(
            _sees_public_channels(person) or person.is_deactivated or (person.is_bot and person.is_at_home)
            for person in await self.people.look_up(members)
        )

    async def _public_channels(self) -> dict[str, Source]:
        joined = await self._channels(types="public_channel")
        return {source.id: source for source in joined.values() if source.is_public}

    async def _channels_shared_with(self, user_id: str) -> dict[str, Source]:
        types = "public_channel,private_channel,mpim"
        ours, theirs = await self._channels(types=types), await self._channels(types=types, user=user_id)
        return {source.id: source for source in ours.values() if source.id in theirs}

    async def _channels(self, **whose: str) -> dict[str, Source]:
        """Without a `user`, the bot's own."""
        read = self.client.users_conversations
        return {
            raw["id"]: Source(
                raw["id"], storable(raw.get("name") or raw["id"]), raw.get("is_private") is False
            )
            async for raw in pages(
                read, "channels", retry_for=RATE_LIMIT_SECONDS, limit=LARGEST_PAGE, **whose
            )
        }


def _sees_public_channels(person: Person) -> bool:
    """On Enterprise Grid, a colleague from a sister workspace does not."""
    return person.is_full_member and person.is_at_home
