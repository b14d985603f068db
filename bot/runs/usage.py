"""Store what a run's model calls used. It is part of statements that a turn makes anyway."""

import asyncio
import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import psycopg

from bot.notices.receipt import Usage
from bot.runs.run import Run
from graph.text import storable
from graph.thread.postgres import Pool
from graph.turn import ModelCall

_SAVE_SECONDS = 2

# Totals rather than additions, so that a write which is repeated or rolled back counts nothing twice.
SAVE_USAGE = """
    INSERT INTO usage SELECT * FROM jsonb_populate_recordset(NULL::usage, %(usage)s::jsonb)
    ON CONFLICT (run_id, epoch, agent, model) DO UPDATE SET calls = excluded.calls,
        input_tokens = excluded.input_tokens, cached_tokens = excluded.cached_tokens,
        output_tokens = excluded.output_tokens, unpriced_tokens = excluded.unpriced_tokens,
        cost = excluded.cost
    WHERE usage.calls < excluded.calls
"""
"""`usage_values` gives its parameters."""


def add_call(run: Run, call: ModelCall) -> None:
    key = (call.agent, storable(call.model))
    run.usage[key] = run.usage.get(key, Usage()) + Usage(
        calls=1,
        input_tokens=call.input_tokens,
        cached_tokens=call.cached_tokens,
        output_tokens=call.output_tokens,
        unpriced_tokens=call.input_tokens + call.output_tokens if call.cost is None else 0,
        cost=call.cost,
    )


def usage_values(run: Run) -> dict[str, Any]:
    workspace, channel, _ = run.thread
    whose = {"run_id": run.id, "epoch": run.epoch, "person": run.requester}
    whose |= {"workspace": workspace, "channel": channel, "at": datetime.now(UTC)}
    rows = [
        whose | {"agent": agent, "model": model} | dict(used) for (agent, model), used in run.usage.items()
    ]
    return {"usage": json.dumps(rows, default=str)}


async def save_unfinished(pool: Pool, run: Run) -> None:
    """For work that was cut short since its last step. It needs no fence, as the tokens were spent anyway."""
    if run.usage and run.state == "running":
        with suppress(psycopg.OperationalError, TimeoutError):
            async with asyncio.timeout(_SAVE_SECONDS), pool.connection() as conn:
                await conn.execute(SAVE_USAGE, usage_values(run))
