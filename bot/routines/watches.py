"""Start a run in the thread of each new message that a `[watches.NAME]` section matches."""

import re
from dataclasses import dataclass
from datetime import timedelta

from bot.database.rows import fetch_all
from bot.database.threads import touch_thread
from bot.delivery.outbox import send_once
from bot.intake.erased_threads import was_erased
from bot.intake.inbox import store_as_context
from bot.intake.incoming import IncomingMessage
from bot.notices import StatusMessage
from bot.notices.routine import Origin
from bot.queue.jobs import wake
from bot.routines.clock import Clock
from bot.routines.requests import BEHIND_PEOPLE, queue_request
from bot.slack.markup import readable
from graph.config.schema import Config, WatchConfig
from graph.thread.postgres import Connection, Pool

_ORIGIN = Origin(
    setting=(
        "This request comes from a watch, which runs by itself. Nobody is there to answer questions. "
        "It is about the first message of the thread, which is only quoted."
    )
)
_FLOOD = (
    "The watch {name} has reached its limit of {watch.per_hour} runs an hour, so I'm leaving messages out "
    "until that eases. Mention me to have one looked at."
)
_ONLY_BOTS = (
    "The watch {name} has answered bots {watch.bot_runs} times since a person last wrote in this channel. "
    "I'll go on once someone does."
)
# Longer than Slack retries an event.
_MATCHES_KEPT_FOR = timedelta(days=4)
_LOCK = """
    INSERT INTO watches (workspace, name) VALUES (%(workspace)s, %(name)s)
    ON CONFLICT (workspace, name) DO UPDATE SET bot_runs = watches.bot_runs RETURNING bot_runs
"""
_RECENT = """
    WITH ours AS (SELECT * FROM watch_matches WHERE workspace = %(workspace)s AND watch = %(name)s)
    SELECT count(*) FILTER (WHERE held_back_by IS NULL) AS runs,
        count(*) FILTER (WHERE held_back_by = 'per_hour') > 0 AS has_said_per_hour,
        EXISTS (SELECT FROM ours WHERE ts = %(ts)s) AS is_known
    FROM ours WHERE matched_at > %(now)s - interval '1 hour'
"""
_RECORD = """
    WITH old AS (DELETE FROM watch_matches WHERE workspace = %(workspace)s AND watch = %(name)s
                 AND matched_at < %(now)s - %(kept_for)s),
    counted AS (UPDATE watches SET bot_runs = %(bot_runs)s
                WHERE workspace = %(workspace)s AND name = %(name)s)
    INSERT INTO watch_matches VALUES (%(workspace)s, %(name)s, %(ts)s, %(limit)s, %(now)s)
"""


@dataclass(frozen=True)
class Watches:
    pool: Pool
    config: Config
    clock: Clock

    async def hear(self, message: IncomingMessage, *, calls_us: bool) -> None:
        """A message that calls us is answered as a request, and an edit is not a new message."""
        channel = message.thread.channel
        watches = {name: watch for name, watch in self.config.watches.items() if watch.channel == channel}
        if not watches or message.edited_ts:
            return
        if not message.bot_id:
            async with self.pool.connection() as conn:
                await conn.execute(
                    "UPDATE watches SET bot_runs = 0"
                    " WHERE workspace = %s AND name = ANY(%s) AND bot_runs > 0",
                    [message.thread.workspace, list(watches)],
                )
        for name, watch in watches.items():
            if message.ts == message.thread.root and not calls_us and _matches(watch, message):
                async with self.pool.connection() as conn, conn.transaction():
                    await self._on_match(conn, name, watch, message)

    async def _on_match(
        self, conn: Connection, name: str, watch: WatchConfig, message: IncomingMessage
    ) -> None:
        values = {
            "workspace": message.thread.workspace,
            "name": name,
            "ts": message.ts,
            "now": self.clock.now(),
        }
        [counted] = await fetch_all(conn, _LOCK, values)
        [recent] = await fetch_all(conn, _RECENT, values)
        if recent["is_known"] or await was_erased(conn, message):
            return
        bot_runs, limit, notice = counted["bot_runs"], None, None
        if recent["runs"] >= watch.per_hour:
            limit, notice = "per_hour", None if recent["has_said_per_hour"] else _FLOOD
        elif message.bot_id and (bot_runs := bot_runs + 1) > watch.bot_runs:
            limit, notice = "bot_runs", _ONLY_BOTS if bot_runs == watch.bot_runs + 1 else None
        await conn.execute(
            _RECORD, values | {"limit": limit, "bot_runs": bot_runs, "kept_for": _MATCHES_KEPT_FOR}
        )
        if limit and not notice:
            return
        thread_id = message.thread.id
        await touch_thread(conn, thread_id, read_until=message.ts)
        await store_as_context(conn, [message])
        if notice:
            status = StatusMessage(text=notice.format(name=name, watch=watch))
            await send_once(conn, thread_id, f"watch:{name}", status)
        else:
            await queue_request(conn, thread_id, watch.owner, watch.request, _ORIGIN)
            await wake(conn, thread_id, priority=BEHIND_PEOPLE)


def _matches(watch: WatchConfig, message: IncomingMessage) -> bool:
    is_by_author = not watch.authors or not {message.author, message.bot_id}.isdisjoint(watch.authors)
    return is_by_author and bool(re.search(watch.match, readable(message.text, {}), re.IGNORECASE))
