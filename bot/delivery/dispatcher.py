"""Keep Slack up to date with the outbox."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

import psycopg

from bot.database.rows import fetch_one
from bot.database.threads import locked
from bot.delivery import claims
from bot.delivery.answers import MOST_MESSAGES, send_parts
from bot.delivery.claims import OutboxRow
from bot.delivery.outbox import send_once
from bot.delivery.sender import ClaimLost, Sender
from bot.delivery.throttle import Throttle
from bot.notices import AnswerFile, ApprovalCard, DuplicateCheck, StatusMessage, Upload
from bot.runtime.background import cancel, in_background, repeat
from bot.runtime.logs import current_thread
from bot.slack.client import Identity, SlackClient, SlackError
from graph.thread.postgres import Connection, Pool

log = logging.getLogger(__name__)

_GIVE_UP_AFTER = timedelta(days=3)
_LONGEST_BACKOFF_SECONDS = 30
# Long enough for a call that timed out on our side to have landed on Slack's.
_DUPLICATE_CHECK_DELAY = timedelta(seconds=30)
_FLUSH_SECONDS = 2
_OUR_OWN_FAULT = "unexpected_error"


class Dispatcher:
    def __init__(
        self,
        client: SlackClient,
        identity: Identity,
        pool: Pool,
        lease: timedelta,
        wait_for_intake: Callable[[], Awaitable[None]],
    ) -> None:
        self._client = client
        self._identity = identity
        self._pool = pool
        self._lease = lease
        self._wait_for_intake = wait_for_intake
        self._throttle = Throttle()
        self._sending: dict[asyncio.Task[None], OutboxRow] = {}
        self._stirred = asyncio.Event()
        self._alarm: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with in_background(repeat(self._renew_claims, every=self._lease.total_seconds() / 4)):
            try:
                async with in_background(
                    repeat(self._dispatch, every=0.5, or_when=self._stirred), repeat(self._listen, every=1)
                ):
                    yield
            finally:
                await self._flush()

    async def _listen(self) -> None:
        """Only for speed: where notifications do not get through, polling finds the same rows."""
        async with self._pool.connection() as conn:
            await conn.execute("LISTEN tower_outbox")
            while True:
                async for _ in conn.notifies(timeout=30):
                    self._stirred.set()
                await conn.execute("SELECT")

    async def _dispatch(self) -> None:
        await self._wait_for_intake()
        sure_until = time.monotonic() + self._lease.total_seconds() / 2
        async with self._pool.connection() as conn:
            claimed = await claims.claim(conn, self._throttle, self._lease)
        for row in claimed:
            self._throttle.began(row.lane)
            task = asyncio.create_task(
                self._send(Sender(self._client, self._identity, self._pool, row, sure_until))
            )
            self._sending[task] = row
            task.add_done_callback(self._on_sent)
        if self._alarm:
            self._alarm.cancel()
        if seconds := self._throttle.seconds_until_a_lane_opens():
            self._alarm = asyncio.get_running_loop().call_later(seconds, self._stirred.set)

    def _on_sent(self, task: asyncio.Task[None]) -> None:
        self._throttle.ended(self._sending.pop(task).lane)
        self._stirred.set()

    async def _renew_claims(self) -> None:
        if self._sending:
            async with self._pool.connection() as conn:
                await claims.renew(conn, list(self._sending.values()), self._lease)

    async def _flush(self) -> None:
        """Send what the last runs left behind. Whatever remains goes out after the next start."""
        with suppress(TimeoutError, psycopg.OperationalError):
            async with asyncio.timeout(_FLUSH_SECONDS):
                await self._dispatch()
                while self._sending:
                    await asyncio.wait(self._sending)
                    await self._dispatch()
        await cancel(self._sending)

    async def _send(self, sender: Sender) -> None:
        row = sender.row
        current_thread.set(row.thread_id)
        # Without Postgres, or without the claim, the row is left in doubt for whoever claims it next.
        with suppress(ClaimLost, psycopg.OperationalError):
            try:
                ts = await sender.deliver()
            except SlackError as error:
                await self._on_error(row, error)
            except (ClaimLost, psycopg.OperationalError):
                raise
            except Exception:
                # A newer release may have written the row; its replicas will know what to do with it.
                log.exception("could not deliver %s", row.key)
                await self._on_error(row, SlackError(_OUR_OWN_FAULT, is_uncertain=True))
            else:
                await self._on_delivery(row, ts, is_stale=sender.is_stale)

    async def _on_delivery(self, row: OutboxRow, ts: str | None, *, is_stale: bool) -> None:
        async with self._pool.connection() as conn:
            if not (ts and row.was_in_doubt and not row.ts):
                if not await claims.delivered(conn, row, ts) and ts:
                    await self._undo_late_send(conn, row, ts)
                return
        async with locked(self._pool, row.thread_id) as conn:
            if await claims.delivered(conn, row, ts):
                await self._check_for_duplicates(conn, row, ts, _DUPLICATE_CHECK_DELAY)
                if is_stale:
                    await claims.send_again(conn, row)

    async def _undo_late_send(self, conn: Connection, row: OutboxRow, ts: str) -> None:
        """The call landed after another replica had taken the row over."""
        if row.ts:
            await claims.send_again(conn, row)
            return
        # If the other replica has not finished, it finds this copy or checks for it afterwards.
        found = await fetch_one(conn, "SELECT ts FROM outbox WHERE id = %s AND ts <> %s", [row.id, ts])
        if found:
            await self._check_for_duplicates(conn, row, found["ts"], timedelta())

    async def _check_for_duplicates(
        self, conn: Connection, row: OutboxRow, keep: str, delay: timedelta
    ) -> None:
        check = DuplicateCheck(key=row.key, keep_ts=keep, since=row.created_at)
        await send_once(conn, row.thread_id, f"{row.key}:check:{row.claim}", check, delay=delay)

    async def _on_error(self, row: OutboxRow, error: SlackError) -> None:
        retry_in = _retry_delay(row, error)
        if error.retry_after is None:
            log.warning("%s: %s, %s", row.key, error.code, "will retry" if retry_in else "given up")
        else:
            self._throttle.refused(row.lane, error.retry_after)
        async with locked(self._pool, row.thread_id) as conn:
            await claims.failed(conn, row, error, retry_in)
            if retry_in is None and not row.ts and error.code != _OUR_OWN_FAULT:
                await _make_up_for(conn, row, error)


def _retry_delay(row: OutboxRow, error: SlackError) -> timedelta | None:
    if error.retry_after is not None:
        return timedelta(seconds=error.retry_after)
    if not (error.is_transient or error.is_bad_token):
        return None
    # What fails by itself, rather than with the whole of Slack, must not hold up its thread for long.
    if row.lane == "upload" or error.code == _OUR_OWN_FAULT:
        # Slack shares a file some time after it says so, hence the long first wait.
        return timedelta(seconds=5 * (row.failures + 1)) if row.failures < 3 else None
    if row.failures > 100 and datetime.now(UTC) - row.created_at > _GIVE_UP_AFTER:
        return None
    return timedelta(seconds=min(0.25 * 2 ** min(row.failures, 10), _LONGEST_BACKOFF_SECONDS))


async def _make_up_for(conn: Connection, row: OutboxRow, error: SlackError) -> None:
    match notice := row.notice:
        case AnswerFile():
            await send_parts(conn, row.thread_id, notice.run_id, notice.unposted_parts, start=MOST_MESSAGES)
            return
        case Upload():
            text = f"I couldn't share {notice.name}: Slack wouldn't take it ({error})."
        case ApprovalCard():
            text = (
                f"This needs approval, but Slack wouldn't take the card ({error}). Say stop, and ask again."
            )
        case _:
            return
    await send_once(conn, row.thread_id, f"{row.key}:refused", StatusMessage(text=text))
