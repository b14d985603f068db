"""Keep Slack up to date with the outbox: claim the rows that are due, and start an attempt at each."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

import psycopg

from bot.database.pool import behind_pooler
from bot.delivery import claims, outcomes
from bot.delivery.attempt import ClaimLost, SendAttempt
from bot.delivery.claims import OutboxRow
from bot.delivery.retries import OUR_OWN_FAULT, ThreadUnreadable, retry_delay
from bot.delivery.sender import send
from bot.delivery.throttle import Throttle
from bot.queue.activity import is_active
from bot.runtime.background import cancel, in_background, repeat
from bot.runtime.logs import current_thread
from bot.slack.client import Identity, SlackClient, SlackError
from graph.thread.postgres import Pool

log = logging.getLogger(__name__)

_FLUSH_SECONDS = 2
# Seconds between looks at the outbox: while there is work, without notifications, and with them.
_BUSY_POLL, _UNNOTIFIED_POLL, _IDLE_POLL = 0.5, 1.0, 10.0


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
        self._wake = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._gets_notifications = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with in_background(repeat(self._renew_claims, every=self._lease.total_seconds() / 4)):
            try:
                async with in_background(
                    repeat(self._dispatch, every=_IDLE_POLL, or_when=self._wake),
                    repeat(self._listen, every=1),
                ):
                    yield
            finally:
                await self._flush()

    async def _listen(self) -> None:
        """Only for speed: where notifications do not get through, polling finds the same rows."""
        try:
            async with self._pool.connection() as conn:
                await conn.execute("LISTEN tower_outbox")
                # A pooler accepts LISTEN even if it will pass nothing on.
                self._gets_notifications = not await behind_pooler(conn)
                self._wake.set()
                while True:
                    async for _ in conn.notifies(timeout=30):
                        self._wake.set()
                    await conn.execute("SELECT")
        finally:
            self._gets_notifications = False
            self._wake.set()

    async def _dispatch(self) -> None:
        await self._wait_for_intake()
        sure_until = time.monotonic() + self._lease.total_seconds() / 2
        async with self._pool.connection() as conn:
            rows, next_due = await claims.claim(conn, self._throttle, self._lease)
        for row in rows:
            self._throttle.began(row.lane)
            attempt = SendAttempt(self._client, self._identity, self._pool, row, sure_until)
            task = asyncio.create_task(self._deliver(attempt))
            self._sending[task] = row
            task.add_done_callback(self._on_sent)
        self._set_timer(next_due)

    def _set_timer(self, next_due: float | None) -> None:
        waits = [_IDLE_POLL if self._gets_notifications else _UNNOTIFIED_POLL]
        if is_active() and not self._gets_notifications:
            waits.append(_BUSY_POLL)
        if next_due is not None:
            waits.append(next_due if next_due > 0 else _BUSY_POLL)
        if seconds := self._throttle.seconds_until_a_lane_opens():
            waits.append(seconds)
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(min(waits), self._wake.set)

    def _on_sent(self, task: asyncio.Task[None]) -> None:
        self._throttle.ended(self._sending.pop(task).lane)
        self._wake.set()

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

    async def _deliver(self, attempt: SendAttempt) -> None:
        current_thread.set(attempt.row.thread_id)
        # Without Postgres, or without the claim, the row is left in doubt for whoever claims it next.
        with suppress(ClaimLost, psycopg.OperationalError):
            try:
                ts = await send(attempt)
            except SlackError as error:
                await self._on_error(attempt, error)
            except (ClaimLost, psycopg.OperationalError):
                raise
            except Exception:
                # A newer release may have written the row; its replicas will know what to do with it.
                log.exception("could not deliver %s", attempt.row.key)
                attempt.doubts = attempt.doubts or 1
                await self._on_error(attempt, SlackError(OUR_OWN_FAULT))
            else:
                await outcomes.record_delivery(attempt, ts)

    async def _on_error(self, attempt: SendAttempt, error: SlackError) -> None:
        row = attempt.row
        retry_in = retry_delay(row, error)
        if error.retry_after is None:
            log.warning("%s: %s, %s", row.key, error.code, "will retry" if retry_in else "given up")
        elif not isinstance(error, ThreadUnreadable):  # Reading has a limit of its own.
            self._throttle.refused(row.lane, error.retry_after)
        await outcomes.record_failure(attempt, error, retry_in)
