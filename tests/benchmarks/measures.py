"""Each measure starts fresh bots, warms them up, and returns its figures.

Where bots are compared they take turns, so that a busy moment on the machine falls on all of them. CPU is
read before the first turn and after the last has settled: late work counts, and so does idling.
"""

import asyncio
import math
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from statistics import median

from tests.benchmarks.deployment import BASELINE, LEAN_PEER, OURS, PEER, deployed
from tests.benchmarks.job import FILE_QUERY, Job
from tests.benchmarks.table import Figure


@dataclass(frozen=True)
class Sizes:
    warm_up: int = 5
    new_threads: int = 50
    long_thread: int = 100
    longest_thread: int = 1_000
    neighbours: int = 10
    """A figure "at turn N" is the mean from this many turns before N to as many after."""
    burst: int = 100
    rounds: int = 3
    endurance: int = 10_000
    large_file_mb: int = 95
    flood: int = 24
    documents: int = 2_000
    routines: int = 1_000


SMALL = Sizes(
    warm_up=2,
    new_threads=8,
    long_thread=10,
    longest_thread=30,
    neighbours=2,
    burst=20,
    rounds=1,
    endurance=100,
    documents=50,
    large_file_mb=10,
    flood=9,
    routines=50,
)
_COMPARED = (OURS, BASELINE, PEER, LEAN_PEER)
_AT_ONCE = 25
_IDLE_SECONDS = 10
# For this long a card may go first, so that a quick answer does not land above its own card.
_CARD_HEAD_START_SECONDS = 2


async def new_thread(postgres_url, sizes):
    async with _warm(postgres_url, sizes, *_COMPARED) as bots:
        before = [await Usage.of(bot) for bot in bots]
        turns = await take_turns(bots, sizes.new_threads)
        used = [await usage.per(sizes.new_threads) for usage in before]
        before = [await Usage.of(bot) for bot in bots]
        await asyncio.sleep(_IDLE_SECONDS)
        idle = [await usage.per(_IDLE_SECONDS) for usage in before]
    signs = [median(_first_sign(bot, turn) for turn in turns[bot]) for bot in bots]
    answers = [median(turn.answered_at - turn.asked_at for turn in turns[bot]) for bot in bots]
    return [
        Figure(
            "Bot CPU per turn, new thread",
            "ms",
            *(each.cpu for each in used),
            max_ratio=1.15,
            max_peer_ratio=0.9,
        ),
        Figure("Postgres CPU per turn, new thread", "ms", *(each.postgres_cpu for each in used)),
        Figure("Model calls per turn, new thread", "", *(each.model_calls for each in used)),
        Figure("Bot CPU per idle second", "ms", *(each.cpu for each in idle)),
        Figure("Mention to first sign, median", "ms", *signs),
        Figure("Mention to answer, median", "ms", *answers),
    ]


async def attached_file(postgres_url, sizes):
    async with deployed(OURS, postgres_url, Job(FILE_QUERY)) as bot:
        await take_turns([bot], sizes.warm_up, with_file=True)
        before = await Usage.of(bot)
        turns = await take_turns([bot], sizes.new_threads, with_file=True)
        used = await before.per(sizes.new_threads)
    answer = median(turn.answered_at - turn.asked_at for turn in turns[bot])
    return [
        Figure("Bot CPU per turn, new thread with a 1 KB CSV", "ms", used.cpu),
        Figure("Mention to answer with a 1 KB CSV, median", "ms", answer),
    ]


async def long_thread(postgres_url, sizes):
    length = sizes.long_thread
    async with _warm(postgres_url, sizes, *_COMPARED) as bots:
        empty = [await bot.stored_bytes() for bot in bots]
        thread = _Thread(bots)
        before = await thread.usage_at(length - sizes.neighbours)
        await thread.usage_at(length)
        stored = [await bot.stored_bytes() - start for bot, start in zip(bots, empty, strict=True)]
        await thread.usage_at(length + sizes.neighbours)
        used = [await usage.per(2 * sizes.neighbours) for usage in before]
    return [
        Figure(
            f"Bot CPU at turn {length}", "ms", *(each.cpu for each in used), max_ratio=0.2, max_peer_ratio=0.3
        ),
        Figure(
            f"Bytes sent to the model at turn {length}", "KB", *(each.sent for each in used), max_ratio=0.1
        ),
        Figure(
            "Of those, what a prefix cache cannot hold",
            "KB",
            *(each.uncached for each in used),
            max_peer_ratio=0.6,
        ),
        Figure(f"Model calls at turn {length}, summaries included", "", *(each.model_calls for each in used)),
        Figure(f"Stored after {length} turns", "MB", *stored, max_ratio=0.004),
    ]


async def longest_thread(postgres_url, sizes):
    """Ours alone: the baseline's storage is quadratic, and would reach tens of gigabytes."""
    used = []
    async with _warm(postgres_url, sizes, OURS) as bots:
        thread = _Thread(bots)
        for length in (sizes.long_thread, sizes.longest_thread):
            (before,) = await thread.usage_at(length - sizes.neighbours)
            await thread.usage_at(length + sizes.neighbours)
            used.append(await before.per(2 * sizes.neighbours))
    early, late = used
    turns = f"turn {sizes.longest_thread:,} against turn {sizes.long_thread}"
    return [
        Figure(f"Bot CPU, {turns}", "x", late.cpu / early.cpu),
        Figure(f"Model calls at turn {sizes.longest_thread:,}, summaries included", "", late.model_calls),
        Figure(f"Postgres CPU, {turns}", "x", late.postgres_cpu / early.postgres_cpu),
        Figure(f"Bytes sent to the model, {turns}", "x", late.sent / early.sent),
    ]


async def burst(postgres_url, sizes):
    async with _warm(postgres_url, sizes, *_COMPARED) as bots:
        seconds, acks, signs = zip(*await _bursts(bots, sizes), strict=True)
    return [
        Figure(
            f"{sizes.burst} threads at once, three 1 s model calls each",
            "s",
            *seconds,
            max_ratio=1,
            max_peer_ratio=0.9,
        ),
        Figure("Acknowledgement in that burst, p99", "ms", *acks, at_most=0.3),
        Figure("Mention to first sign in that burst, median", "ms", *signs),
    ]


async def replicas(postgres_url, sizes):
    async with (
        _warm(postgres_url, sizes, OURS) as [one],
        _warm(postgres_url, sizes, OURS, replicas=2) as [two],
    ):
        (alone, *_), (paired, *_) = await _bursts([one, two], sizes)
    return [
        Figure(f"{sizes.burst} threads at once, one replica", "s", alone),
        Figure(f"{sizes.burst} threads at once, two replicas", "s", paired),
    ]


async def memory(postgres_url, sizes):
    """Resident memory of the bot and its children, over threads of ten turns, many at once."""
    figures = []
    async with _warm(postgres_url, sizes, OURS) as [bot]:
        done, threads = 0, []
        for goal in (sizes.endurance // 10, sizes.endurance // 2, sizes.endurance):
            while done < goal:
                if done % (10 * _AT_ONCE) == 0:
                    threads = [None] * _AT_ONCE
                turns = await asyncio.gather(*(bot.turn(thread=thread) for thread in threads))
                threads = [turn.root for turn in turns]
                done += _AT_ONCE
                bot.slack.calls.clear()
            figures.append(Figure(f"Memory after {done:,} turns", "MB", bot.resident_bytes(), at_most=400e6))
        figures.append(
            Figure("Memory at the end, main process alone", "MB", bot.resident_bytes(children=False))
        )
    return figures


async def rate_limits(postgres_url, sizes):
    """The burst, crowded into a few channels that each take one post a second.

    Ours alone: the baseline drops a turn at a 429. Edits have an allowance of their own, so the only
    progress that can hold up an answer is a card's first post, in the same channel.
    """
    async with _warm(postgres_url, sizes, OURS) as [bot]:
        job = bot.model.script = Job(query=None, seconds_per_call=1)
        del bot.channels[math.ceil(sizes.burst / 20) :]
        bot.slack.enforce_rate_limits()
        turns = await asyncio.gather(*(bot.turn() for _ in range(sizes.burst)))
        refused = sum(call.outcome == "ratelimited" for call in bot.slack.calls)
        queued_at = await bot.answers_queued_at()

    def overtakes(card, turn):
        urgent_from = queued_at[turn.root.ts] + _CARD_HEAD_START_SECONDS
        return card.channel is turn.root.channel and urgent_from < float(card.ts) < float(turn.answer.ts)

    cards = [card for turn in turns if (card := turn.posted("tower_progress"))]
    overtaking = sum(any(overtakes(card, turn) for turn in turns) for card in cards)
    waits = [turn.answered_at - job.answered_at[turn.number] for turn in turns]
    return [
        Figure(f"Rate limits on: {sizes.burst} threads at once, 20 to a channel", "s", _span(turns)),
        Figure("Rate limits on: model's last reply to answer, median", "s", median(waits)),
        Figure("Rate limits on: progress cards posted ahead of a waiting answer", "", overtaking, at_most=0),
        Figure("Rate limits on: calls refused with 429", "", refused),
    ]


MEASURES = (new_thread, attached_file, long_thread, burst, replicas, rate_limits, longest_thread, memory)


@asynccontextmanager
async def _warm(postgres_url, sizes, *commands, replicas=1):
    async with AsyncExitStack() as stack:
        bots = [
            await stack.enter_async_context(deployed(command, postgres_url, replicas=replicas))
            for command in commands
        ]
        await take_turns(bots, sizes.warm_up * replicas)
        yield bots


async def take_turns(bots, count, **how):
    turns = {bot: [] for bot in bots}
    for _ in range(count):
        for bot in bots:
            turns[bot].append(await bot.turn(**how))
            await bot.settled()
    for bot in bots:
        await bot.settled(turns[bot], quiet=1)
    return turns


@dataclass(frozen=True)
class Usage:
    bot: object
    cpu: float
    postgres_cpu: float
    sent: float
    uncached: float
    model_calls: float

    @classmethod
    async def of(cls, bot):
        postgres_cpu = await bot.postgres_cpu_seconds()
        sent = bot.model.bytes_received, bot.model.script.uncached_bytes
        return cls(bot, bot.cpu_seconds(), postgres_cpu, *sent, bot.model.call_count)

    async def per(self, count):
        """What has been used since this reading, shared among `count` turns or seconds."""
        now = await self.of(self.bot)
        names = ("cpu", "postgres_cpu", "sent", "uncached", "model_calls")
        return Usage(self.bot, *((getattr(now, name) - getattr(self, name)) / count for name in names))


class _Thread:
    """The same growing conversation with each bot."""

    def __init__(self, bots):
        self._turns = {bot: [] for bot in bots}
        self._length = 0

    async def usage_at(self, length):
        while self._length < length:
            self._length += 1
            for bot, turns in self._turns.items():
                turns.append(await bot.turn(thread=turns[0].root if turns else None))
                await bot.settled()
        for bot, turns in self._turns.items():
            await bot.settled(turns[-1:], quiet=1)
        return [await Usage.of(bot) for bot in self._turns]


async def _bursts(bots, sizes):
    """For each bot: the median time to the last answer, the p99 acknowledgement, the median first sign."""
    rounds = {bot: [] for bot in bots}
    for bot in bots:
        bot.model.script = Job(query=None, seconds_per_call=1)
        bot.slack.events.attempts.clear()
    for _ in range(sizes.rounds):
        for bot in bots:
            turns = await asyncio.gather(*(bot.ask() for _ in range(sizes.burst)))
            await bot.answered(turns)
            await bot.settled(turns, quiet=1)
            rounds[bot].append(turns)
    return [
        (
            median(map(_span, rounds[bot])),
            _p99(attempt.seconds for attempt in bot.slack.events.attempts),
            median(_first_sign(bot, turn) for turns in rounds[bot] for turn in turns),
        )
        for bot in bots
    ]


def _span(turns):
    return max(turn.answered_at for turn in turns) - min(turn.asked_at for turn in turns)


def _first_sign(bot, turn):
    """Seconds until the first reaction to the question, or the first post under it."""
    first = min(
        call.time
        for call in bot.slack.calls
        if call.outcome == "ok"
        and turn.question.ts in (call.arguments.get("timestamp"), call.arguments.get("thread_ts"))
    )
    return first - turn.asked_at


def _p99(values):
    ordered = sorted(values)
    return ordered[math.ceil(0.99 * len(ordered)) - 1]
