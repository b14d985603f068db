"""`search_slack`: Slack's own search where it is open to us, and recent history for the rest."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from typing import Any

from bot.slack.client import Identity, SlackClient, SlackError, with_retry
from bot.workspace.channels.action_tokens import ActionTokens
from bot.workspace.channels.channel_reading import find_channel, note_addresses
from bot.workspace.channels.collecting import Collector
from bot.workspace.channels.pacing import ThreadPace
from bot.workspace.channels.posted import Posted, describe, moment
from bot.workspace.people import People
from bot.workspace.rights import ReadableChannels, Source
from graph.errors import ToolError
from graph.text import storable
from graph.thread.notes import search_words
from graph.tools.tool import ToolContext
from graph.turn import Arguments, Turn

MOST_RESULTS = 20
# Slack allows 10 searches a minute, and 50 reads each of histories and of threads.
_SEARCH_PAGES = 2
MOST_CHANNELS = 20
RECENT_MESSAGES = 150
MOST_THREADS = 20
_SECONDS = 15
_TOKENS_A_MESSAGE = 400
_IN_CHANNEL = re.compile(r"(?<!\S)in:(\S+)")


@dataclass(frozen=True)
class ChannelSearch:
    client: SlackClient
    identity: Identity
    people: People
    pace: ThreadPace
    tokens: ActionTokens

    async def search(
        self, arguments: Arguments, desk: ToolContext, turn: Turn, readable: ReadableChannels
    ) -> str:
        query, zone = _IN_CHANNEL.sub("", arguments["query"]).strip(), desk.asker.zone
        if not search_words(query):
            raise ToolError("Give a few words to look for. To see all of a channel, use read_channel.")
        named = [find_channel(name, readable) for name in _IN_CHANNEL.findall(arguments["query"])]
        unsearched = list(dict.fromkeys(named or readable.by_id.values()))
        public = [source for source in unsearched if source.is_public]
        found, extent = list[Posted](), list[str]()
        if public and (token := self.tokens.of(turn)):
            try:
                found = await self._ask_slack(query, token, public, turn)
                extent.append(f"Slack's search covered {_listed(public)}.")
                unsearched = [source for source in unsearched if not source.is_public]
            except SlackError as error:
                extent.append(f"Slack's own search was not available ({error}).")
        if unsearched:
            found += await self._search_history(query, unsearched, turn, zone, extent)
        if not named:
            extent.append(
                f"No other channel was searched. {readable.refusal.format(channel='another channel')}"
            )
        lines = await describe(found, self.people, readable, zone, tokens=_TOKENS_A_MESSAGE)
        await note_addresses(desk, found, lines)
        names = {source.id: source.name for source in readable.by_id.values()}
        results = [f"- {m.link} #{names[m.channel]}, {line}" for m, line in zip(found, lines, strict=True)]
        heading = f"The best matches, with times in {zone}. read_thread shows what followed one."
        body = [heading, *results] if found else ["Nothing matches. Try other words."]
        return "\n".join([*body, "", "How far I looked:", *extent])

    async def _ask_slack(self, query: str, token: str, sources: list[Source], turn: Turn) -> list[Posted]:
        """Slack searches every public channel, so its results are held to the same rights as any reading."""
        allowed, found, cursor = {source.id for source in sources}, list[Posted](), None
        if len(sources) == 1:
            query += f" in:<#{sources[0].id}>"
        search = partial(
            self.client.assistant_search_context, query=query, action_token=token, limit=MOST_RESULTS
        )
        for _ in range(_SEARCH_PAGES):
            page = await with_retry(partial(search, cursor=cursor), seconds=2)
            results = map(_from_result, (page["results"] or {}).get("messages") or ())
            found += [m for m in results if m.channel in allowed and m.ts not in turn.request_refs]
            cursor = (page["response_metadata"] or {}).get("next_cursor")
            if not cursor or len(found) >= MOST_RESULTS // 2:
                break
        return found[:MOST_RESULTS]

    async def _search_history(
        self, query: str, sources: list[Source], turn: Turn, zone: tzinfo, extent: list[str]
    ) -> list[Posted]:
        words = [word.casefold() for word in search_words(query)]
        sources = sorted(sources, key=lambda s: (s.id != turn.channel, not any(w in s.name for w in words)))
        sources, skipped = sources[:MOST_CHANNELS], sources[MOST_CHANNELS:]
        collector = Collector(self.client, self.identity, _SECONDS)
        reached = await asyncio.gather(*(collector.channel(source.id, RECENT_MESSAGES) for source in sources))
        starts = collector.with_replies()
        promising = _best_matches(starts, words)
        unread = await collector.threads(
            [*promising, *(s for s in starts if s not in promising)], MOST_THREADS, self.pace
        )
        spans = [
            f"{_listed([source])} " + (f"back to {moment(ts, zone)}" if ts else "from its start")
            for source, ts in zip(sources, reached, strict=True)
        ]
        extent.append(f"I matched words in the history of: {'; '.join(spans)}.")
        if unread:
            extent.append(f"The replies in {unread} threads were not searched.")
        if skipped:
            extent.append(f"Not searched: {_listed(skipped)}. Add in:#name to the query to search one.")
        if collector.failure:
            extent.append(f"Slack cut the reading short ({collector.failure}).")
        said = [m for m in collector.messages.values() if not m.is_ours and m.ts not in turn.request_refs]
        return _best_matches(said, words)


def _best_matches(messages: Sequence[Posted], words: list[str]) -> list[Posted]:
    """A word counts for more the fewer messages have it. Among equals, the newer comes first."""
    texts = [" ".join([m.text, *(str(file.get("name")) for file in m.files)]).casefold() for m in messages]
    weights = {word: 1 / count for word in words if (count := sum(word in text for text in texts))}
    scores = [sum(weight for word, weight in weights.items() if word in text) for text in texts]
    ranked = sorted(zip(scores, messages, strict=True), key=lambda pair: (-pair[0], -float(pair[1].ts)))
    return [message for score, message in ranked[:MOST_RESULTS] if score]


def _from_result(result: dict[str, Any]) -> Posted:
    ts, user = result["message_ts"], result.get("author_user_id")
    return Posted(
        channel=result["channel_id"],
        ts=ts,
        root=ts,
        author=user or result.get("author_name") or "An app",
        text=storable(result.get("content") or ""),
        link=result["permalink"],
        is_by_bot=not user,
    )


def _listed(sources: list[Source]) -> str:
    names = ["this conversation" if s.name == s.id else f"#{s.name}" for s in sources[:MOST_CHANNELS]]
    return ", ".join(names) + (f" and {left} more" if (left := len(sources) - len(names)) else "")
