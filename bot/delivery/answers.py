"""Queue an answer of any length."""

import asyncio
from collections.abc import Collection
from functools import partial
from itertools import accumulate

from bot.database.rows import fetch_all
from bot.delivery.outbox import DRAFT_KEYS, START_LANE, replace_draft, send_once
from bot.notices import AnswerFile, AnswerPart, Draft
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


async def send_answer(
    conn: Connection, thread_id: str, run_id: int, markdown: str, parts: list[str], draft: str | None = None
) -> None:
    """`draft` is the key of the row whose message becomes the first part."""
    count = sum(size <= _MOST_CHARACTERS for size in accumulate(map(len, parts[:MOST_MESSAGES])))
    await send_parts(conn, thread_id, run_id, parts[:count], draft=draft)
    if rest := parts[count:]:
        whole = AnswerFile(run_id=run_id, markdown=markdown, unposted_parts=rest)
        await send_once(conn, thread_id, f"answer:{run_id}:file", whole)


async def send_parts(
    conn: Connection,
    thread_id: str,
    run_id: int,
    parts: list[str],
    *,
    start: int = 0,
    draft: str | None = None,
) -> None:
    for number, markdown in enumerate(parts, 1):
        part = AnswerPart(run_id=run_id, markdown=markdown, is_last=number == len(parts))
        if draft and number == 1:
            await replace_draft(conn, thread_id, draft, part)
        else:
            await send_once(conn, thread_id, f"answer:{run_id}:{start + number}", part)


def draft_key(run_id: int, name: str = "") -> str:
    return f"{DRAFT_KEYS}{run_id}:{name}"


async def end_drafts(conn: Connection, thread_id: str, run_id: int, *, was_stopped: bool = False) -> None:
    """Take back what the run is still writing. If a person stopped it, the text stays, and says so."""
    query = "SELECT key, notice FROM outbox WHERE thread_id = %s AND starts_with(key, %s) AND lane = %s"
    ending = {"state": "stopped"} if was_stopped else {"state": "withdrawn", "markdown": ""}
    for row in await fetch_all(conn, query, [thread_id, draft_key(run_id), START_LANE]):
        await replace_draft(conn, thread_id, row["key"], Draft.model_validate(row["notice"] | ending))
