"""Queue an answer of any length."""

import asyncio
from collections.abc import Collection
from functools import partial
from itertools import accumulate

from bot.delivery.outbox import send_once
from bot.notices import AnswerFile, AnswerPart
from bot.views.markdown import split_markdown
from graph.thread.postgres import Connection

# Beyond either limit, the whole answer follows as a file. Parts can be short, as each holds one table.
MOST_MESSAGES = 10
_MOST_CHARACTERS = 40_000
_QUICK_TO_SPLIT = 2000


async def split_answer(markdown: str, *, people: Collection[str]) -> list[str]:
    """This can take seconds, so call it outside any transaction. Only `people` may be pinged."""
    split = partial(split_markdown, markdown, people=people)
    return await asyncio.to_thread(split) if len(markdown) > _QUICK_TO_SPLIT else split()


async def send_answer(conn: Connection, thread_id: str, run_id: int, markdown: str, parts: list[str]) -> None:
    count = sum(size <= _MOST_CHARACTERS for size in accumulate(map(len, parts[:MOST_MESSAGES])))
    await send_parts(conn, thread_id, run_id, parts[:count])
    if rest := parts[count:]:
        whole = AnswerFile(run_id=run_id, markdown=markdown, unposted_parts=rest)
        await send_once(conn, thread_id, f"answer:{run_id}:file", whole)


async def send_parts(
    conn: Connection, thread_id: str, run_id: int, parts: list[str], *, start: int = 0
) -> None:
    for number, markdown in enumerate(parts, 1):
        part = AnswerPart(run_id=run_id, markdown=markdown, is_last=number == len(parts))
        await send_once(conn, thread_id, f"answer:{run_id}:{start + number}", part)
