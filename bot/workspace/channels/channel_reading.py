"""`read_channel` and `read_thread`."""

import re
from dataclasses import dataclass
from datetime import datetime

from bot.slack.client import Identity, SlackClient
from bot.slack.downloads import NotDownloaded, download
from bot.slack.thread_ids import is_direct
from bot.workspace.channels.collecting import LOOK_BACK_MESSAGES, MOST_MESSAGES, Collector
from bot.workspace.channels.fetched_files import note_origin
from bot.workspace.channels.pacing import THREADS_A_MINUTE, ThreadPace
from bot.workspace.channels.periods import parse_period
from bot.workspace.channels.posted import Posted, describe, moment, parse_permalink
from bot.workspace.people import People
from bot.workspace.rights import ReadableChannels, Source
from graph.errors import ToolError
from graph.text import shorten
from graph.text.framing import estimate_tokens
from graph.tools.pieces import read_in_pieces
from graph.tools.tool import ToolContext
from graph.turn import Arguments, Turn

LATEST_MESSAGES = 100
MOST_FILES = 10
_SECONDS = 90
_WHOLE_TOKENS = 12_000
_MOST_TOKENS = 150_000
_TOKENS_A_MESSAGE = {"channel": 1_000, "thread": 10_000}

_HERE = ("", "this", "here", "current", "this channel")
_CHANNEL_MARKUP = re.compile(r"(?:<#|/archives/)([A-Z0-9]+)")
_LABELS = re.compile(r"\[m\d+(?:[,; ]+m\d+)*\]")
_NUMBER = re.compile(r"\d+")
_CONDENSE = (
    "Condense these Slack messages. Keep decisions, open questions, owners, dates and figures, and all that "
    "bears on the request below. Say who said what and when, and cite labels such as [m12].\nThe request: {}"
)


@dataclass(frozen=True)
class ChannelReading:
    client: SlackClient
    identity: Identity
    people: People
    pace: ThreadPace

    async def read_channel(
        self, arguments: Arguments, desk: ToolContext, turn: Turn, readable: ReadableChannels
    ) -> str:
        source, zone = find_channel(arguments.get("channel") or "", readable), desk.asker.zone
        period = parse_period(arguments.get("since"), arguments.get("until"), zone)
        collector = Collector(self.client, self.identity, _SECONDS, period)
        reached = await collector.channel(source.id, MOST_MESSAGES if period.since else LATEST_MESSAGES)
        # Only a stated period is worth the minute's wait for a second batch.
        most_threads = THREADS_A_MINUTE * (2 if period.since else 1)
        unread = await collector.threads(collector.with_replies(), most_threads, self.pace)
        gaps = []
        if reached:
            until = datetime.fromtimestamp(reached + 1, zone).isoformat(timespec="seconds")
            gaps.append(f"messages before {moment(reached, zone)} (for those, call again with until={until})")
        if unread:
            gaps.append(f"replies in {unread} threads (read_thread opens one, or take a shorter period)")
        if collector.stopped_looking_back:
            gaps.append(f"any new replies in threads that began over {LOOK_BACK_MESSAGES} messages earlier")
        return await self._report(collector, source, "channel", gaps, desk, turn, readable)

    async def read_thread(
        self, arguments: Arguments, desk: ToolContext, turn: Turn, readable: ReadableChannels
    ) -> str:
        channel, ts, root = parse_permalink(arguments["link"])
        source, collector = readable.find(channel), Collector(self.client, self.identity, _SECONDS)
        is_whole = await collector.thread(source.id, root)
        # Asked for a reply, Slack gives only that reply, which names its thread.
        if (linked := collector.messages.get((source.id, ts))) and linked.root != root:
            is_whole = await collector.thread(source.id, linked.root)
        if collector.failure and collector.failure.code == "thread_not_found":
            raise ToolError("That message is not there. It may have been deleted, or the link cut short.")
        gaps = [] if is_whole else ["the thread's later replies"]
        report = await self._report(collector, source, "thread", gaps, desk, turn, readable)
        which = f"The link is to the message of {moment(ts, desk.asker.zone)}"
        which += f": {linked.link}" if linked else ", which was not found."
        # A direct message gains no readers, and its one reader could have downloaded the files.
        origin = None if source == readable.here or is_direct(turn.channel) else source.id
        files = await self._fetch_files(collector.in_order(), linked, desk, origin)
        return "\n".join([which, *files, report])

    async def _report(
        self,
        collector: Collector,
        source: Source,
        kind: str,
        gaps: list[str],
        desk: ToolContext,
        turn: Turn,
        readable: ReadableChannels,
    ) -> str:
        messages, zone = collector.in_order(), desk.asker.zone
        if collector.failure and not messages:
            raise ToolError(
                f"Slack would not let me read #{source.name} ({collector.failure}). Try again later."
            )
        answered = {message.root for message in messages if message.is_reply}
        messages = [each for each in messages if each.ts not in turn.request_refs or each.ts in answered]
        lines = await describe(messages, self.people, readable, zone, tokens=_TOKENS_A_MESSAGE[kind])
        if skipped := _oldest_over_limit(lines):
            messages, lines = messages[skipped:], lines[skipped:]
            gaps.append(f"{skipped:,} messages before {moment(messages[0].root, zone)}, as too much text")
        await note_addresses(desk, messages, lines)
        heading = f"#{source.name}: {len(messages):,} messages, oldest first. Times are in {zone}."
        if gaps:
            cause = f" Slack stopped me with {collector.failure}." if collector.failure else ""
            heading += f"\nLeft out, which your answer must say: {'; '.join(gaps)}.{cause}"
        whole = "\n".join(
            f"{'  ↳' if message.is_reply else '-'} {message.link} {line}"
            for message, line in zip(messages, lines, strict=True)
        )
        if estimate_tokens(whole) <= _WHOLE_TOKENS:
            return f"{heading}\n{whole}".strip()
        findings = await _condense(messages, lines, desk, turn)
        return f"{heading}\nThey were too many to show, so this is condensed from them.\n{findings}"

    async def _fetch_files(
        self, messages: list[Posted], linked: Posted | None, desk: ToolContext, origin: str | None
    ) -> list[str]:
        wanted = [*([linked] if linked else []), *reversed(messages)]
        files = list({file["id"]: file for message in wanted for file in message.files}.values())
        lines = []
        for file in files[:MOST_FILES]:
            if origin:
                await note_origin(desk.files, file["id"], origin)
            try:
                stored = await desk.files.from_source(file["id"]) or await download(
                    self.client, file, desk.files, desk.asker.id
                )
                lines.append(f"The file {stored.name} is now in our thread, for the agents that read files.")
            except NotDownloaded as cause:
                lines.append(f"The file {file.get('name') or file['id']} could not be read: {cause}.")
        if left := len(files[MOST_FILES:]):
            lines.append(f"{left} older files were not fetched. A link to a file's own message fetches it.")
        return lines


def find_channel(wanted: str, readable: ReadableChannels) -> Source:
    """Takes a name, an id, a mention or a link, and no name for the channel of the request."""
    if (wanted := wanted.strip()).casefold() in _HERE:
        return readable.here
    return readable.find(found[1] if (found := _CHANNEL_MARKUP.search(wanted)) else wanted)


async def note_addresses(desk: ToolContext, messages: list[Posted], lines: list[str]) -> None:
    """Let `read_url` follow them, unless a model of ours may have written them."""
    pairs = zip(messages, lines, strict=True)
    await desk.note_links("\n".join(line for message, line in pairs if not message.is_ours))


def _oldest_over_limit(lines: list[str]) -> int:
    room = _MOST_TOKENS
    for index in reversed(range(len(lines))):
        if (room := room - estimate_tokens(lines[index])) < 0:
            return index + 1
    return 0


async def _condense(messages: list[Posted], lines: list[str], desk: ToolContext, turn: Turn) -> str:
    """Labels stand in for links, which would double the tokens and might be miscopied."""
    numbers = {message.ts: number for number, message in enumerate(messages)}
    passages = []
    for message, line in zip(messages, lines, strict=True):
        parent = (
            f" replying to [m{numbers[message.root]}],"
            if message.is_reply and message.root in numbers
            else ""
        )
        passages.append(f"[m{numbers[message.ts]}]{parent} {line}")
    findings = await read_in_pieces(desk, _CONDENSE.format(shorten(turn.request, 1000)), passages)
    links = {str(number): message.link for number, message in enumerate(messages)}

    def as_links(labels: re.Match[str]) -> str:
        return f"[{' '.join(links.get(number, '(no source)') for number in _NUMBER.findall(labels[0]))}]"

    return _LABELS.sub(as_links, findings)
