"""What one person's large files, or flood of slow work, costs everyone else."""

import asyncio
import os
import time

from tests.benchmarks.deployment import OURS, Turn, deployed
from tests.benchmarks.table import Figure
from tests.support.model import delegate, use

_SMALL_FILE = {"orders.csv": b"quantity\n40\n2\n"}
_WORK = {
    "code": ("code_agent", "run_python", {"code": "print(6 * 7)"}),
    "query": ("data_agent", "run_sql", {"sql": "SELECT sum(quantity) FROM orders"}),
    "endless-code": ("code_agent", "run_python", {"code": "while True: pass"}),
    "endless-query": ("data_agent", "run_sql", {"sql": "SELECT max(hash(range)) FROM range(1000000000000)"}),
}


def _script(call):
    if call.agent == "main":
        work = _WORK.get(call.request.split()[0])
        return delegate(work[0], call.request, final=True) if work else "Received."
    _, tool, arguments = _WORK[call.request.split()[0]]
    return f"Result: {call.results[-1]}" if call.results else use(tool, **arguments)


async def large_files(postgres_url, sizes):
    """Each is shared by another person, so that nobody's share holds any back."""
    content = os.urandom(sizes.large_file_mb * 10**6)
    async with deployed(OURS, postgres_url, _script) as bot:
        await _timed(bot, bot.people[0], "code")
        turns = [await ask(bot, who, "keep", {"large.bin": content}) for who in bot.people[:12]]
        peak = 0

        def are_answered():
            nonlocal peak
            peak = max(peak, bot.resident_bytes(children=False))
            return all(turn.answer for turn in turns)

        await bot.until(are_answered, "answer")
        assert await bot.rows("SELECT sum(length(content)) FROM file_chunks") == [(12 * len(content),)]
    name = f"Main process's peak memory, twelve {sizes.large_file_mb} MB files at once"
    return [Figure(name, "MB", peak, at_most=450e6)]


async def floods(postgres_url, sizes):
    return [
        await _flood(postgres_url, "sandboxes", "endless-code", sizes.flood, "code"),
        await _flood(postgres_url, "query workers", "endless-query", sizes.flood, "query"),
        await _flood(postgres_url, "downloads", "keep", 4 * sizes.flood, "query"),
    ]


async def _flood(postgres_url, what, request, count, small_request):
    async with deployed(OURS, postgres_url, _script) as bot:
        flooder, neighbour = bot.people[:2]
        await _timed(bot, neighbour, small_request)
        alone = await _timed(bot, neighbour, small_request)

        never, slow_files = asyncio.Event(), {"slow.bin": b"x"} if what == "downloads" else None
        bot.slack.fail(
            "download",
            times=None,
            hold=never,
            matching=lambda arguments: bot.slack.files[arguments["file"]].name == "slow.bin",
        )
        flood = [await ask(bot, flooder, request, slow_files) for _ in range(count)]
        await asyncio.sleep(5)  # for the flood to take all that it can
        beside = await _timed(bot, neighbour, small_request)
        assert not any(turn.answer for turn in flood), "the flood ended early, which would flatter the figure"
        never.set()
        for replica in bot.replicas:
            replica.kill()
    return Figure(
        f"A small request's delay while one person floods the {what}", "s", beside - alone, at_most=5
    )


async def ask(bot, person, text, files):
    channel = bot.channels[bot.people.index(person)]
    asked_at = time.monotonic()
    question = await bot.slack.say(person, channel, f"{bot.slack.bot} {text}", files=files)
    return Turn(0, question, question, asked_at, bot.slack)


async def _timed(bot, person, request):
    turn = await ask(bot, person, request, _SMALL_FILE if request == "query" else None)
    await bot.until(lambda: turn.answer, "answer")
    assert "42" in turn.answer.shown, turn.answer.shown
    return turn.answered_at - turn.asked_at


async def idle(postgres_url, sizes):
    """Postgres reports a backend's counts up to ten seconds late, hence the long waits."""
    query = "SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()"
    async with deployed(OURS, postgres_url) as bot:
        await asyncio.sleep(20)
        [(before,)] = await bot.rows(query)
        await asyncio.sleep(40)
        [(after,)] = await bot.rows(query)
    return [Figure("Postgres transactions per idle second", "", (after - before) / 40)]
