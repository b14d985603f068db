"""Show the answer while it is being written. An answer that is quick costs only a timer."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import psycopg

from bot.database.threads import Replaced, RunLease
from bot.delivery.answers import draft_key, end_drafts
from bot.delivery.outbox import show
from bot.notices import Draft
from bot.runs.endings import parts_of
from bot.runs.run import Run
from bot.runtime.background import cancel
from bot.slack.client import SlackError
from bot.slack.directory import Directory

log = logging.getLogger(__name__)

# Before the first words are shown, and between one look at the reply and the next.
_GAP_SECONDS = 1


class Drafts:
    def __init__(self, lease: RunLease, run: Run, directory: Directory) -> None:
        self._lease = lease
        self._run = run
        self._directory = directory
        self._numbers = itertools.count(1)
        self._read: Callable[[], str] | None = None
        self._looking: list[asyncio.Task[None]] = []
        self._next_look = 0.0
        self._key: str | None = None
        self._text = self._shown = ""
        """The reply as it was last read, and what the draft shows of it."""
        self._is_full = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await cancel(self._looking)

    def follow(self, read: Callable[[], str] | None) -> None:
        self._read = read
        if read:
            self._next_look = time.monotonic() + _GAP_SECONDS
            self._looking = self._looking or [asyncio.create_task(self._keep_looking())]

    @property
    def current(self) -> str | None:
        """The key of the draft that the answer is to replace."""
        return self._key if self._key and self._goes_on_as(self._so_far()) else None

    async def _keep_looking(self) -> None:
        with suppress(Replaced):
            while True:
                if (wait := self._next_look - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                    continue  # Another reply may have begun meanwhile.
                self._next_look = time.monotonic() + _GAP_SECONDS
                try:
                    await self._look()
                except (SlackError, psycopg.OperationalError) as error:
                    log.warning("could not show the answer so far: %s", error)

    async def _look(self) -> None:
        run, text = self._run, self._so_far()
        if self._key and not self._goes_on_as(text):
            async with self._lease.transaction() as conn:
                await end_drafts(conn, run.thread_id, run.id)
            self._key, self._text, self._shown, self._is_full = None, "", "", False
        if self._is_full or self._text.startswith(text):
            return
        asker = await self._directory.person(run.requester)
        _, parts = await parts_of(self._lease.pool, run, text)
        # A stream can only be added to, so it stands still if later text has changed the earlier.
        if asker.is_bot or not (parts and parts[0].startswith(self._shown)):
            return
        self._key = self._key or draft_key(run.id, f"{run.epoch}.{next(self._numbers)}")
        self._text, self._shown, self._is_full, run.has_drafts = text, parts[0], len(parts) > 1, True
        draft = Draft(run_id=run.id, markdown=parts[0], to=asker.id, to_team=asker.team)
        async with self._lease.transaction() as conn:
            await show(conn, run.thread_id, self._key, draft)

    def _so_far(self) -> str:
        return self._read() if self._read else ""

    def _goes_on_as(self, text: str) -> bool:
        return bool(text) and (text.startswith(self._text) or self._text.startswith(text))
