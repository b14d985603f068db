"""`read_channel`, `read_thread` and `search_slack`, each behind the same check of rights."""

from collections.abc import Awaitable, Callable

from async_lru import alru_cache

from bot.slack.client import Identity, SlackClient
from bot.workspace.channels.action_tokens import ActionTokens
from bot.workspace.channels.channel_reading import LATEST_MESSAGES, ChannelReading
from bot.workspace.channels.channel_search import ChannelSearch
from bot.workspace.channels.pacing import ThreadPace
from bot.workspace.people import People
from bot.workspace.rights import ReadableChannels, ReadingRights
from graph.errors import ToolError
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments, Turn

_Reader = Callable[[Arguments, ToolContext, Turn, ReadableChannels], Awaitable[str]]
_TIME = "A date or time in the asker's zone, as 2026-05-03 or 2026-05-03T14:30."


def channel_tools(
    client: SlackClient, identity: Identity, people: People, rights: ReadingRights, tokens: ActionTokens
) -> list[Tool]:
    pace = ThreadPace()
    reading = ChannelReading(client, identity, people, pace)
    search = ChannelSearch(client, identity, people, pace, tokens)

    @alru_cache(ttl=0)
    async def readable_in(turn_id: str, asker_id: str, channel: str) -> ReadableChannels:
        """Calls that a turn makes side by side share one check, and a later call checks again."""
        return await rights.readable(asker_id, channel)

    def with_rights(read: _Reader) -> Callable[[Arguments, ToolContext], Awaitable[str]]:
        async def run(arguments: Arguments, desk: ToolContext) -> str:
            if (turn := desk.turn) is None:
                raise ToolError("Slack can be read only for someone who asks there.")
            return await read(arguments, desk, turn, await readable_in(turn.id, turn.asker.id, turn.channel))

        return run

    return [
        Tool(
            "read_channel",
            "Read a Slack channel's messages and their replies, with authors, times and links. Without "
            f'`since` it gives the latest {LATEST_MESSAGES}, which also finds "the message above".',
            _schema(
                channel="A name or id. Leave it out for the channel of the request.", since=_TIME, until=_TIME
            ),
            with_rights(reading.read_channel),
            kept_for="run",
        ),
        Tool(
            "read_thread",
            "Read the Slack thread at a message's link, and fetch its files.",
            _schema(link="The link, copied exactly.") | {"required": ["link"]},
            with_rights(reading.read_thread),
            evidence="link",
            kept_for="run",
        ),
        Tool(
            "search_slack",
            "Find Slack messages by keywords, when you do not know the channel or the time.",
            _schema(query="A few telling words, with spaces between. Add in:#name for one channel.")
            | {"required": ["query"]},
            with_rights(search.search),
            evidence="query",
            kept_for="prompt",  # Slack's terms forbid storing the results of its search.
        ),
    ]


def _schema(**descriptions: str) -> Arguments:
    properties = {
        name: {"type": "string", "maxLength": 500, "description": text} for name, text in descriptions.items()
    }
    return {"type": "object", "properties": properties, "additionalProperties": False}
