"""Fit a thread of any length into a token budget: its first message, a summary, and the latest."""

from collections.abc import Awaitable, Callable
from typing import Any, NotRequired, TypedDict

from graph.text.framing import Quote, abridge, estimate_tokens, material, quote
from graph.thread.history import WORK_LOG
from graph.thread.notes import CONTENTS, message_name
from graph.thread.postgres import Pool
from graph.turn import Turn

MAX_SUMMARY_CALLS = 3
_MAX_ENTRIES_READ = 2000
_MAX_EARLIER_ENTRIES = 200
# A work log is shown to specialists until the thread has moved on by this many messages.
_WORK_LOG_REACH = 10
_FRAME_TOKENS = 8
_REMARK_TOKENS = 120
_SHORTEST_EXCERPT_TOKENS = 40
_GAP = "Some older messages are not shown. search_history finds them."

_READ = f"""
    WITH said AS NOT MATERIALIZED (
        SELECT thread_id, said_at, id, speaker, text,
            to_char(said_at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI "UTC"') AS at
        FROM history WHERE text <> '' AND ref <> ALL(%(request)s)
    ), entries AS NOT MATERIALIZED (
        SELECT id, speaker, text, at FROM said WHERE thread_id = %(thread)s
    )
    SELECT coalesce(s.text, '') AS summary, coalesce(s.revision, 0) AS revision,
        (SELECT to_json(e) FROM entries e ORDER BY id LIMIT 1) AS first,
        (SELECT to_json(e) FROM entries e WHERE speaker IS NULL ORDER BY id DESC LIMIT 1) AS answer,
        ARRAY(
            SELECT to_json(e) FROM entries e WHERE id > coalesce(s.through, 0)
            ORDER BY id DESC LIMIT %(entries)s
        ) AS newest,
        ARRAY(
            SELECT to_json(e) FROM threads t JOIN said e ON e.thread_id = ANY(t.earlier)
            WHERE t.id = %(thread)s ORDER BY said_at DESC, e.id DESC LIMIT {_MAX_EARLIER_ENTRIES}
        ) AS earlier,
        {CONTENTS}
    FROM (SELECT) once LEFT JOIN summaries s ON s.thread_id = %(thread)s
"""
_SAVE = """
    INSERT INTO summaries AS old (thread_id, text, through, revision) VALUES (%s, %s, %s, %s)
    ON CONFLICT (thread_id) DO UPDATE SET text = excluded.text, through = excluded.through
    WHERE old.revision = excluded.revision
"""

Summarize = Callable[[list[Quote], int], Awaitable[str | None]]
"""Takes quotes and a length in words. None means that no summary could be had."""

_Row = dict[str, Any]


class Recollection(TypedDict):
    conversation: list[Quote]
    remarks: NotRequired[list[Quote]]
    """The summary and what people have said lately, in brief, since a wish stated once may still hold."""
    previous_answer: list[Quote]
    work_logs: list[Quote]
    is_partial: bool
    """Whether the thread holds more than `conversation` shows."""
    files: list[str]
    notes: list[str]


async def recall(pool: Pool, turn: Turn, budget: int, summarize: Summarize) -> Recollection:
    async with pool.connection() as conn:
        cursor = await conn.execute(
            _READ,
            {"thread": turn.thread_id, "request": list(turn.request_refs), "entries": _MAX_ENTRIES_READ},
        )
        [stored] = await cursor.fetchall()
    entry_tokens = budget // 4
    first = [_said(stored["first"], entry_tokens)] if stored["first"] else []
    rows = [row for row in reversed(stored["newest"]) if row["id"] != stored["first"]["id"]]
    room = budget - _size(first) - budget // 6  # The last part is the summary's.
    summary, has_gap = stored["summary"], False
    recent = _latest(rows, room, entry_tokens)
    if len(recent) < len(rows):
        # Folding down to half leaves the prompt's prefix alone for many turns, which providers cache.
        kept = _latest(rows, room // 2, entry_tokens)
        older = rows[: len(rows) - len(kept)]
        if folded := await _fold(summary, older, budget, summarize):
            summary, recent = folded, kept
            async with pool.connection() as conn:
                await conn.execute(_SAVE, [turn.thread_id, summary, older[-1]["id"], stored["revision"]])
        else:
            has_gap = True
    middle = [material("summary of older messages", summary)] if summary else []
    if has_gap:
        middle.append(material("gap", _GAP))
    # Earlier threads of a direct message get the room that is left. No summary holds their words, so
    # deleting them there removes them here.
    before, room = stored["earlier"][::-1], min(budget // 2, budget - _size([*first, *middle, *recent]))
    earlier = _latest(before, room, entry_tokens) if room >= entry_tokens else []
    answer = stored["answer"] or next((row for row in stored["earlier"] if row["speaker"] is None), None)
    is_abridged = any("note" in said["about"] for said in (*earlier, *first, *recent))
    spoken = [
        row for row in (*before, stored["first"], *rows) if row and row["speaker"] not in (None, WORK_LOG)
    ]
    return {
        "conversation": [*earlier, *first, *middle, *recent],
        "remarks": [*middle, *_latest(spoken, budget // 6, _REMARK_TOKENS)],
        "previous_answer": [_said(answer, budget // 2, kind="previous answer")] if answer else [],
        "work_logs": [
            said for said in [*earlier, *recent][-_WORK_LOG_REACH:] if said["about"]["by"] == WORK_LOG
        ],
        "is_partial": bool(middle) or is_abridged or len(earlier) < len(before),
        "files": stored["files"][::-1],
        "notes": stored["notes"][::-1],
    }


async def _fold(summary: str, rows: list[_Row], budget: int, summarize: Summarize) -> str | None:
    """A few calls, however many rows: first each row is cut shorter, then the oldest are left out."""
    chunk_tokens = budget * 5 // 6
    total = chunk_tokens * MAX_SUMMARY_CALLS
    excerpt_tokens = budget // 4
    while excerpt_tokens >= 2 * _SHORTEST_EXCERPT_TOKENS and len(_latest(rows, total, excerpt_tokens)) < len(
        rows
    ):
        excerpt_tokens //= 2
    chunks: list[list[Quote]] = []
    while rows and len(chunks) < MAX_SUMMARY_CALLS:
        chunks.insert(0, _latest(rows, chunk_tokens, excerpt_tokens))
        rows = rows[: len(rows) - len(chunks[0])]
    for chunk in chunks:
        so_far = [material("summary so far", summary)] if summary else []
        if not (written := await summarize([*so_far, *chunk], min(300, budget // 10))):
            return None
        summary = abridge(written, budget // 6 - 2 * _FRAME_TOKENS)
    return summary


def _latest(rows: list[_Row], room: int, entry_tokens: int) -> list[Quote]:
    """As many of the last rows as fit, and at least one."""
    chosen: list[Quote] = []
    for row in reversed(rows):
        said = _said(row, entry_tokens)
        room -= _size([said])
        if room < 0 and chosen:
            break
        chosen.append(said)
    return chosen[::-1]


def _said(row: _Row, tokens: int, **about: str) -> Quote:
    text = abridge(row["text"], tokens)
    if text != row["text"]:
        about["note"] = message_name(row["id"])
    if row["at"]:
        about["at"] = row["at"]
    return quote("said", text, by=row["speaker"] or "Tower", **about)


def _size(quotes: list[Quote]) -> int:
    return sum(estimate_tokens(q["text"] + "".join(q["about"].values())) + _FRAME_TOKENS for q in quotes)
