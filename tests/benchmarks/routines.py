"""Many routines that fall due at once, and what they cost while they wait."""

import asyncio
import time
from statistics import median

from bot.routines.scheduler import IDLE_POLL_SECONDS
from tests.benchmarks.deployment import OURS, Turn, deployed
from tests.benchmarks.table import Figure

_TRANSACTIONS = "SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()"
# Postgres reports a backend's counts up to ten seconds late.
_REPORTED_AFTER = 11


async def routines(postgres_url, sizes):
    """Until all have begun, one of their owners keeps asking in one of their channels."""
    count = sizes.routines
    async with deployed(OURS, postgres_url, lambda call: "All is well.") as bot:
        alone = median([await _timed(bot) for _ in range(5)])
        without = await _idle_transactions(bot)
        people, channels = ([each.id for each in group] for group in (bot.people, bot.channels))
        await bot.rows(
            f"""
            INSERT INTO routines (workspace, channel, owner, request, cron, time_zone, next_at, asked_in)
            SELECT '{bot.slack.team_id}', (ARRAY{channels})[n % {len(channels)} + 1],
                (ARRAY{people})[n % {len(people)} + 1], 'Report.', '0 0 1 1 *', 'UTC', now() + '1 day', ''
            FROM generate_series(1, {count}) AS n RETURNING id
            """
        )
        with_routines = await _idle_transactions(bot)

        notice = IDLE_POLL_SECONDS + 1
        [(due,), *_] = await bot.rows(f"UPDATE routines SET next_at = now() + '{notice} s' RETURNING next_at")
        await asyncio.sleep(notice)
        bot.slack.enforce_rate_limits()
        beside, begun = [], 0
        while begun < count:
            assert time.time() - due.timestamp() < 600, f"only {begun} routines began"
            beside.append(await _timed(bot))
            await asyncio.sleep(2)
            [(begun, last)] = await bot.rows(
                "SELECT count(*), max(started_at) FROM runs WHERE origin IS NOT NULL"
            )
        assert begun == count
    return [
        Figure(
            f"Until the last of {count:,} routines has begun", "s", (last - due).total_seconds(), at_most=60
        ),
        Figure("The longest that they delay a person's answer", "s", max(beside) - alone, at_most=10),
        Figure(
            "Transactions per idle second with them, beside none", "", with_routines, without, max_ratio=1.15
        ),
    ]


async def _timed(bot):
    asked_at = time.monotonic()
    question = await bot.slack.say(bot.people[0], bot.channels[0], f"{bot.slack.bot} hello")
    turn = Turn(0, question, question, asked_at, bot.slack)
    await bot.until(lambda: turn.answer, "answer")
    return turn.answered_at - turn.asked_at


async def _idle_transactions(bot):
    await asyncio.sleep(_REPORTED_AFTER + 4)
    [(before,)] = await bot.rows(_TRANSACTIONS)
    await asyncio.sleep(2 * IDLE_POLL_SECONDS)
    [(after,)] = await bot.rows(_TRANSACTIONS)
    return (after - before) / (2 * IDLE_POLL_SECONDS)
