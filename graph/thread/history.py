"""Everything said in a thread. This table is the truth; prompts and summaries are made from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from graph.text import storable
from graph.text.framing import clean
from graph.thread.postgres import Connection

WORK_LOG = "Tower's work log"
"""The speaker of entries that say what a turn had done before it was cut short."""

_RECORD = """
    INSERT INTO history (thread_id, ref, speaker, text, said_at)
    SELECT %s, ref, speaker, text, coalesce(said_at, now())
    FROM unnest(%s::text[], %s::text[], %s::text[], %s::timestamptz[])
        WITH ORDINALITY AS entry (ref, speaker, text, said_at, place)
    ORDER BY place
    ON CONFLICT (thread_id, ref) DO NOTHING
"""
# A summary that has the old words folded in is dropped, and the next turn writes it afresh.
_AMEND = """
    WITH changed AS (
        UPDATE history SET text = %(text)s
        WHERE thread_id = %(thread)s AND ref = %(ref)s AND text <> %(text)s
        RETURNING id
    )
    INSERT INTO summaries AS old (thread_id, revision) SELECT %(thread)s, 1 FROM changed
    ON CONFLICT (thread_id) DO UPDATE SET
        revision = old.revision + 1,
        text = CASE WHEN old.through < (SELECT id FROM changed) THEN old.text ELSE '' END,
        through = CASE WHEN old.through < (SELECT id FROM changed) THEN old.through ELSE 0 END
"""


@dataclass(frozen=True)
class Entry:
    ref: str
    """Unique in the thread, such as the message's timestamp."""
    speaker: str | None
    """None for the team's own answers."""
    text: str
    said_at: datetime | None = None
    """By default, the moment it is recorded."""


async def record(conn: Connection, thread_id: str, entries: Sequence[Entry]) -> None:
    """Append entries in order. One whose `ref` is already known is left as it is."""
    if entries:
        refs = [entry.ref for entry in entries]
        speakers = [None if entry.speaker is None else storable(entry.speaker) for entry in entries]
        texts = [clean(entry.text) for entry in entries]
        await conn.execute(_RECORD, [thread_id, refs, speakers, texts, [entry.said_at for entry in entries]])


async def amend(conn: Connection, thread_id: str, ref: str, text: str) -> None:
    await conn.execute(_AMEND, {"thread": thread_id, "ref": ref, "text": clean(text)})


async def erase(conn: Connection, thread_id: str, ref: str) -> None:
    """The emptied row stays, so that a late copy of the message cannot bring it back."""
    await amend(conn, thread_id, ref, "")
