"""Rated answers, and what it takes to ask their questions again."""

from collections.abc import AsyncIterator
from typing import Any

from bot.database.rows import fetch_all
from bot.receipts.permalinks import link_to_answer
from bot.runs.run import Run
from graph.thread.history import WORK_LOG
from graph.thread.postgres import Connection
from graph.turn import StoredFile

MOST_EARLIER_MESSAGES = 50

_RATED_RUNS = """
    SELECT id, thread_id, request, route,
        count(*) FILTER (WHERE is_good) AS good, count(*) FILTER (WHERE NOT is_good) AS bad,
        (SELECT text FROM history WHERE thread_id = runs.thread_id AND ref = 'answer:' || runs.id) AS answer,
        string_agg(reason, E'\\n' ORDER BY rated_at) FILTER (WHERE NOT is_good) AS reason
    FROM runs JOIN ratings ON run_id = runs.id WHERE request <> '' AND NOT EXISTS (
        SELECT FROM inbox WHERE thread_id = runs.thread_id AND ts = ANY(refs) AND state = 'deleted')
    GROUP BY runs.id ORDER BY runs.id
"""
_EARLIER = f"""
    SELECT speaker, text FROM history
    WHERE thread_id = ANY(conversation_of(%(thread)s)) AND text <> '' AND speaker IS DISTINCT FROM %(log)s
        AND id < (SELECT min(id) FROM history WHERE thread_id = %(thread)s AND ref = ANY(%(refs)s))
    ORDER BY id DESC LIMIT {MOST_EARLIER_MESSAGES}
"""


async def rated_answers(conn: Connection, *, are_good: bool) -> AsyncIterator[dict[str, Any]]:
    """An answer counts as good when more people said so than said otherwise."""
    for row in await fetch_all(conn, _RATED_RUNS):
        if (row["good"] > row["bad"]) == are_good:
            link = await link_to_answer(conn, row.pop("thread_id"), row.pop("id"))
            yield row | {"link": link}


async def earlier_messages(conn: Connection, run: Run) -> list[dict[str, str]]:
    rows = await fetch_all(conn, _EARLIER, {"thread": run.thread_id, "refs": run.refs, "log": WORK_LOG})
    return [
        {"role": "user" if row["speaker"] else "assistant", "content": row["text"]} for row in reversed(rows)
    ]


async def files_shared_before(conn: Connection, run: Run, files: list[StoredFile]) -> list[StoredFile]:
    """Those that people had shared by the time of the request."""
    rows = await fetch_all(
        conn,
        """
        SELECT files.id FROM files WHERE thread_id = %(thread)s AND EXISTS (
            SELECT FROM inbox WHERE thread_id = ANY(conversation_of(%(thread)s)) AND ts <= %(last)s
                AND inbox.files @> jsonb_build_array(jsonb_build_object('id', source)))
        """,
        {"thread": run.thread_id, "last": max(run.refs)},
    )
    return [file for file in files if {"id": file.id} in rows]
