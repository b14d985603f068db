"""Keep Slack up to date with the outbox."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

import psycopg

from bot.background import cancel, in_background, repeat
from bot.database.rows import fetch_one
from bot.delivery import parcels
from bot.delivery.answers import MOST_MESSAGES, send_parts
from bot.delivery.courier import ClaimLost, Courier
from bot.delivery.outbox import send_once
from bot.delivery.parcels import Parcel
from bot.delivery.throttle import Throttle
from bot.logs import current_thread
from bot.notices import AnswerFile, ApprovalCard, DuplicateCheck, Remark, Upload
from bot.slack.client import Identity, SlackClient, SlackTrouble
from bot.threads import locked
from graph.postgres import Connection, Pool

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
        give_way: Callable[[], Awaitable[None]],
    ) -> None:
        self._client = client
        self._identity = identity
        self._pool = pool
        self._lease = lease
        self._give_way = give_way
        self._throttle = Throttle()
        self._sending: dict[asyncio.Task[None], Parcel] = {}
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
        await self._give_way()
        sure_until = time.monotonic() + self._lease.total_seconds() / 2
        async with self._pool.connection() as conn:
            claimed = await parcels.claim(conn, self._throttle, self._lease)
        for parcel in claimed:
            self._throttle.began(parcel.lane)
            task = asyncio.create_task(
                self._send(Courier(self._client, self._identity, self._pool, parcel, sure_until))
            )
            self._sending[task] = parcel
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
                await parcels.renew(conn, list(self._sending.values()), self._lease)

    async def _flush(self) -> None:
        """Send what the last runs left behind. Whatever remains goes out after the next start."""
        with suppress(TimeoutError, psycopg.OperationalError):
            async with asyncio.timeout(_FLUSH_SECONDS):
                await self._dispatch()
                while self._sending:
                    await asyncio.wait(self._sending)
                    await self._dispatch()
        await cancel(self._sending)

    async def _send(self, courier: Courier) -> None:
        parcel = courier.parcel
        current_thread.set(parcel.thread_id)
        # Without Postgres, or without the claim, the row is left in doubt for whoever claims it next.
        with suppress(ClaimLost, psycopg.OperationalError):
            try:
                ts = await courier.deliver()
            except SlackTrouble as trouble:
                await self._on_trouble(parcel, trouble)
            except (ClaimLost, psycopg.OperationalError):
                raise
            except Exception:
                # A newer release may have written the row; its replicas will know what to do with it.
                log.exception("could not deliver %s", parcel.key)
                await self._on_trouble(parcel, SlackTrouble(_OUR_OWN_FAULT, is_uncertain=True))
            else:
                await self._on_delivery(parcel, ts, is_stale=courier.is_stale)

    async def _on_delivery(self, parcel: Parcel, ts: str | None, *, is_stale: bool) -> None:
        async with self._pool.connection() as conn:
            if not (ts and parcel.was_in_doubt and not parcel.ts):
                if not await parcels.delivered(conn, parcel, ts) and ts:
                    await self._undo_late_send(conn, parcel, ts)
                return
        async with locked(self._pool, parcel.thread_id) as conn:
            if await parcels.delivered(conn, parcel, ts):
                await self._check_for_duplicates(conn, parcel, ts, _DUPLICATE_CHECK_DELAY)
                if is_stale:
                    await parcels.send_again(conn, parcel)

    async def _undo_late_send(self, conn: Connection, parcel: Parcel, ts: str) -> None:
        """The call landed after another replica had taken the row over."""
        if parcel.ts:
            await parcels.send_again(conn, parcel)
            return
        # If the other replica has not finished, it finds this copy or checks for it afterwards.
        row = await fetch_one(conn, "SELECT ts FROM outbox WHERE id = %s AND ts <> %s", [parcel.id, ts])
        if row:
            await self._check_for_duplicates(conn, parcel, row["ts"], timedelta())

    async def _check_for_duplicates(
        self, conn: Connection, parcel: Parcel, keep: str, delay: timedelta
    ) -> None:
        check = DuplicateCheck(key=parcel.key, keep_ts=keep, since=parcel.created_at)
        await send_once(conn, parcel.thread_id, f"{parcel.key}:check:{parcel.claim}", check, delay=delay)

    async def _on_trouble(self, parcel: Parcel, trouble: SlackTrouble) -> None:
        retry_in = _retry_delay(parcel, trouble)
        if trouble.retry_after is None:
            log.warning("%s: %s, %s", parcel.key, trouble.code, "will retry" if retry_in else "given up")
        else:
            self._throttle.refused(parcel.lane, trouble.retry_after)
        async with locked(self._pool, parcel.thread_id) as conn:
            await parcels.failed(conn, parcel, trouble, retry_in)
            if retry_in is None and not parcel.ts and trouble.code != _OUR_OWN_FAULT:
                await _make_up_for(conn, parcel, trouble)


def _retry_delay(parcel: Parcel, trouble: SlackTrouble) -> timedelta | None:
    if trouble.retry_after is not None:
        return timedelta(seconds=trouble.retry_after)
    if not (trouble.is_passing or trouble.is_bad_token):
        return None
    # What fails by itself, rather than with the whole of Slack, must not hold up its thread for long.
    if parcel.lane == "upload" or trouble.code == _OUR_OWN_FAULT:
        # Slack shares a file some time after it says so, hence the long first wait.
        return timedelta(seconds=5 * (parcel.failures + 1)) if parcel.failures < 3 else None
    if parcel.failures > 100 and datetime.now(UTC) - parcel.created_at > _GIVE_UP_AFTER:
        return None
    return timedelta(seconds=min(0.25 * 2 ** min(parcel.failures, 10), _LONGEST_BACKOFF_SECONDS))


async def _make_up_for(conn: Connection, parcel: Parcel, trouble: SlackTrouble) -> None:
    match notice := parcel.notice:
        case AnswerFile():
            await send_parts(
                conn, parcel.thread_id, notice.run_id, notice.unposted_parts, start=MOST_MESSAGES
            )
            return
        case Upload():
            text = f"I couldn't share {notice.name}: Slack wouldn't take it ({trouble})."
        case ApprovalCard():
            text = (
                f"This needs approval, but Slack wouldn't take the card ({trouble}). Say stop, and ask again."
            )
        case _:
            return
    await send_once(conn, parcel.thread_id, f"{parcel.key}:refused", Remark(text=text))
