"""Claim outbox rows, and record what became of them. Any replica may deliver any row."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from psycopg.types.json import Jsonb

from bot.database.rows import fetch_all
from bot.delivery.outbox import (
    APPEND_LANE,
    DRAFT_KEYS,
    LIVE_UPDATE_GAP,
    REWRITE_LANE,
    START_LANE,
    STOP_LANE,
    UPLOAD_LANE,
    Rank,
)
from bot.delivery.throttle import LANE_WIDTH, UPDATE_LANE, Throttle
from bot.notices import NOTICE, Notice
from bot.queue.internals import LIVE_REPLICAS
from bot.slack.client import SlackError
from bot.slack.thread_ids import ThreadKey
from graph.thread.postgres import Connection

# How long an unsent row holds back the posts behind it in its thread. A post's time runs from its first try.
_HOLDS = {
    "card_hold": timedelta(seconds=2),
    "upload_hold": timedelta(seconds=10),
    "post_hold": timedelta(seconds=25),
    # After that, each retry still gets a head start, which keeps the order through a long outage.
    "retry_hold": timedelta(seconds=2),
}
# Slack allows a workspace about 50 updates a minute. The rest are kept for approval cards.
_PROGRESS_UPDATES_PER_MINUTE = 35


@dataclass(frozen=True)
class OutboxRow:
    id: int
    thread_id: str
    key: str
    notice_json: str
    version: int
    lane: str
    claim: int
    failures: int
    doubts: int
    """Earlier sends that may have reached Slack."""
    ts: str | None
    upload_id: str | None
    created_at: datetime
    late_files: list[str]
    """The files that this row has stopped waiting for."""
    root_ts: str | None
    """Of a thread with a named root, once that has been posted."""
    streamed: str
    """What the row's stream is known to show. Empty unless `ts` is a stream that has to be finished."""
    is_stream_broken: bool

    @property
    def began_as_draft(self) -> bool:
        return self.key.startswith(DRAFT_KEYS)

    @property
    def is_upload(self) -> bool:
        return self.lane == UPLOAD_LANE

    @property
    def thread(self) -> ThreadKey:
        """As Slack knows it."""
        stored = ThreadKey.parse(self.thread_id)
        return stored._replace(root=self.root_ts or stored.root)

    def is_root(self, key: str) -> bool:
        return key == ThreadKey.parse(self.thread_id).root

    @property
    def notice(self) -> Notice:
        return NOTICE.validate_json(self.notice_json)


_CLAIM = f"""
    WITH ready AS (
        SELECT id, rank, starts_with(key, 'routine-') AS opens_a_routine,
               CASE WHEN ts IS NULL THEN lane WHEN lane = '{START_LANE}' THEN '{APPEND_LANE}'
                    WHEN streamed = '' THEN '{UPDATE_LANE}'
                    WHEN is_stream_broken OR doubts > 0 THEN '{REWRITE_LANE}' ELSE '{STOP_LANE}' END AS lane,
               -- Threads take turns: the one that was served last goes to the back of the lane.
               greatest(created_at, (SELECT max(sent_at) FROM outbox AS sent
                                     WHERE sent.thread_id = outbox.thread_id AND sent.lane = outbox.lane
                                       AND sent.rank = outbox.rank AND sent.sent_at > outbox.created_at))
                   AS waiting_since
        FROM outbox
        WHERE due_at <= now() AND (claimed_until IS NULL OR claimed_until < now())
          AND (ts IS NOT NULL OR NOT is_ordered OR NOT EXISTS (
              SELECT FROM outbox AS earlier
              WHERE earlier.thread_id = outbox.thread_id AND earlier.id < outbox.id
                AND earlier.due_at IS NOT NULL AND earlier.ts IS NULL AND earlier.is_ordered
                AND CASE WHEN earlier.rank <> {Rank.URGENT} THEN earlier.created_at > now() - %(card_hold)s
                         WHEN earlier.lane = '{UPLOAD_LANE}' THEN earlier.created_at > now() - %(upload_hold)s
                         ELSE coalesce(earlier.tried_at, now()) > now() - %(post_hold)s
                              OR earlier.due_at BETWEEN now() - %(retry_hold)s AND now() END))
    ), queued AS (
        -- Many routines may fall due at once, and someone who has just asked must not wait behind them.
        SELECT *, row_number() OVER (PARTITION BY lane ORDER BY opens_a_routine, rank, waiting_since, id)
            AS place FROM ready
    ), spare_updates AS (
        -- This replica's share of what progress cards may use, less what it has used in the last minute.
        SELECT {_PROGRESS_UPDATES_PER_MINUTE} / greatest(count(*), 1) - %(recent_updates)s
        FROM ({LIVE_REPLICAS}) AS replicas
    ), cards_may_change AS (
        -- From the moment a card is asked for until Slack shows its outcome.
        SELECT EXISTS (SELECT FROM runs JOIN approvals ON run_id = runs.id
                       WHERE runs.state IN ('running', 'paused'))
            OR EXISTS (SELECT FROM actions WHERE outcome = 'started')
            OR EXISTS (SELECT FROM outbox
                       WHERE due_at IS NOT NULL AND ts IS NOT NULL AND rank = {Rank.URGENT})
    ), chosen AS (
        SELECT outbox.id, queued.lane FROM queued JOIN outbox USING (id)
        WHERE place <= coalesce((%(room)s ->> queued.lane)::int, {LANE_WIDTH})
          AND CASE WHEN queued.lane <> '{UPDATE_LANE}' OR queued.rank = {Rank.URGENT} THEN true
                   WHEN queued.rank = {Rank.LIVE} THEN place <= least(%(live_updates)s, (TABLE spare_updates))
                   ELSE place <= (TABLE spare_updates) OR NOT (TABLE cards_may_change) END
          -- Asked again under the row's lock, in case another replica got there first.
          AND due_at <= now() AND (claimed_until IS NULL OR claimed_until < now())
        FOR NO KEY UPDATE OF outbox SKIP LOCKED
    ), claimed AS (
        UPDATE outbox SET claim = claim + 1, claimed_until = now() + %(lease)s, doubts = doubts + 1,
            tried_at = coalesce(tried_at, now())
        FROM chosen WHERE outbox.id = chosen.id
        RETURNING outbox.id, thread_id, key, notice::text AS notice_json, version, chosen.lane, claim,
            failures, doubts - 1 AS doubts, ts, upload_id, created_at, streamed, is_stream_broken,
            (SELECT root.ts FROM outbox AS root WHERE root.thread_id = outbox.thread_id
                AND root.key = split_part(outbox.thread_id, ':', 3)) AS root_ts,
            ARRAY(SELECT file.notice ->> 'name' FROM outbox AS file
                  WHERE file.thread_id = outbox.thread_id AND file.id < outbox.id AND file.due_at IS NOT NULL
                    AND CASE WHEN file.lane = '{UPLOAD_LANE}' THEN file.notice ->> 'kind' = 'upload' END
                  ORDER BY file.id) AS late_files
    ), unsent AS (
        SELECT extract(epoch FROM min(greatest(due_at, claimed_until)) - now())::float AS next_due
        FROM outbox WHERE due_at IS NOT NULL
    )
    SELECT * FROM unsent LEFT JOIN claimed ON true
"""


async def claim(
    conn: Connection, throttle: Throttle, lease: timedelta
) -> tuple[list[OutboxRow], float | None]:
    """The rows to send now, and the seconds until the earliest row is due, if there is any."""
    limits = {
        "room": Jsonb(throttle.room()),
        "live_updates": throttle.live_updates_allowed(),
        "recent_updates": throttle.updates_in_last_minute(),
    }
    rows = await fetch_all(conn, _CLAIM, limits | _HOLDS | {"lease": lease})
    [next_due] = {row.pop("next_due") for row in rows}
    return [OutboxRow(**row) for row in rows if row["id"]], next_due


async def renew(conn: Connection, rows: list[OutboxRow], lease: timedelta) -> None:
    await conn.execute(
        """
        UPDATE outbox SET claimed_until = now() + %s WHERE id IN (
            SELECT id FROM outbox JOIN unnest(%s::bigint[], %s::int[]) AS held (id, claim) USING (id, claim)
            WHERE claimed_until IS NOT NULL FOR NO KEY UPDATE OF outbox SKIP LOCKED)
        """,
        [lease, [row.id for row in rows], [row.claim for row in rows]],
    )


async def delivered(
    conn: Connection, row: OutboxRow, ts: str | None, streamed: str, is_stream_broken: bool
) -> bool:
    """False if another replica has claimed the row in the meantime."""
    cursor = await conn.execute(
        f"""
        UPDATE outbox SET ts = %(ts)s, sent_at = now(), claimed_until = NULL, failures = 0, doubts = 0,
            error = NULL, streamed = %(streamed)s, is_stream_broken = %(is_stream_broken)s,
            due_at = CASE WHEN %(streamed)s <> '' AND lane <> '{START_LANE}' THEN now()  -- yet to be ended
                          WHEN version = %(version)s THEN NULL
                          WHEN rank = {Rank.LIVE} THEN now() + %(gap)s ELSE now() END
        WHERE id = %(id)s AND claim = %(claim)s
        """,
        {
            "ts": ts,
            "version": row.version,
            "gap": LIVE_UPDATE_GAP,
            "id": row.id,
            "claim": row.claim,
            "streamed": streamed,
            "is_stream_broken": is_stream_broken,
        },
    )
    return cursor.rowcount == 1


async def failed(
    conn: Connection, row: OutboxRow, error: SlackError, retry_in: timedelta | None, *, doubts: int
) -> bool:
    """Without `retry_in`, this version is given up on. False if another replica has claimed the row."""
    cursor = await conn.execute(
        f"""
        UPDATE outbox SET claimed_until = NULL, failures = failures + %(counts)s, error = %(error)s,
            doubts = %(doubts)s,
            due_at = CASE
                WHEN due_at IS NULL THEN NULL  -- It was dropped in the meantime.
                WHEN %(was_draft)s AND lane <> '{START_LANE}' THEN now()  -- The draft has been replaced.
                WHEN %(retry_in)s::interval IS NULL THEN CASE WHEN version > %(version)s THEN now() END
                -- Posts that fail together are retried together, so that they keep their order.
                ELSE greatest(now() + %(retry_in)s::interval, (
                    SELECT max(due_at) FROM outbox AS earlier
                    WHERE earlier.thread_id = outbox.thread_id AND earlier.id < outbox.id
                      AND earlier.lane = outbox.lane AND earlier.rank = {Rank.URGENT}
                      AND earlier.is_ordered AND earlier.ts IS NULL AND outbox.ts IS NULL)) END
        WHERE id = %(id)s AND claim = %(claim)s
        """,
        {
            "error": error.code,
            "counts": int(error.retry_after is None),
            "doubts": doubts,
            "was_draft": row.lane in (START_LANE, APPEND_LANE),
            "retry_in": retry_in,
            "version": row.version,
            "id": row.id,
            "claim": row.claim,
        },
    )
    return cursor.rowcount == 1


async def uploaded(conn: Connection, row: OutboxRow, file_id: str) -> bool:
    """False if another replica has claimed the row in the meantime."""
    query = "UPDATE outbox SET upload_id = %s WHERE id = %s AND claim = %s"
    return (await conn.execute(query, [file_id, row.id, row.claim])).rowcount == 1


async def drop(conn: Connection, row: OutboxRow) -> None:
    await conn.execute("UPDATE outbox SET due_at = NULL WHERE id = %s", [row.id])


async def send_again(conn: Connection, row: OutboxRow) -> None:
    """Have the row's latest version sent, to undo an older one that reached Slack late."""
    await conn.execute("UPDATE outbox SET version = version + 1, due_at = now() WHERE id = %s", [row.id])
