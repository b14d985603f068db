"""What an agent has to hand. None of it is stored: it is worked out again when a turn is resumed."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import TYPE_CHECKING, TypedDict
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from graph.agents.branches import Branches
from graph.config.schema import Config
from graph.models.prompt import Prompt
from graph.text.framing import Quote, clean, quote
from graph.thread.files import ThreadFiles
from graph.thread.memories import Memories
from graph.thread.notes import ThreadNotes
from graph.thread.recall import Recollection
from graph.tools.tool import ToolContext
from graph.turn import Asker, Host, Turn

if TYPE_CHECKING:
    from graph.agents.member import Member


class LimitReached(Exception):
    """A limit was reached. The message is the reason, as the end of the answer gives it."""


class Background(TypedDict):
    """What the team knows as a turn begins. It is stored once, so a resumed turn sees the same."""

    thread: Recollection
    memories: list[Quote]
    now: str


@dataclass
class Take:
    """One go at a turn, from its start or a checkpoint until it ends or pauses."""

    turn: Turn
    host: Host
    config: Config
    files: ThreadFiles
    notes: ThreadNotes
    memories: Memories
    background: Background = field(init=False)
    deadline: float = field(init=False)
    branches: Branches = field(default_factory=Branches)
    host_errors: list[Exception] = field(default_factory=list)
    """What the host raised through a tool's desk, which must not be taken for the tool's own failure."""

    def __post_init__(self) -> None:
        self.deadline = asyncio.get_running_loop().time() + self.config.limits.turn_time.total_seconds()

    @property
    def desk(self) -> ToolContext:
        return ToolContext(
            self.files,
            tell=lambda key, text: self._call_host(self.host.tell(key, clean(text))),
            upload=lambda file: self._call_host(self.host.upload(file)),
            asker=self.turn.asker,
        )

    def request(self) -> Quote:
        asker = self.turn.asker
        return quote(
            "request", self.turn.request, by=f"{asker.name} (<@{asker.id}>)", at=self.background["now"]
        )

    def check_time(self) -> None:
        if asyncio.get_running_loop().time() >= self.deadline:
            raise self._out_of_time()

    @asynccontextmanager
    async def in_time(self) -> AsyncIterator[None]:
        self.check_time()
        try:
            async with asyncio.timeout_at(self.deadline) as timeout:
                yield
        except TimeoutError:
            if timeout.expired():
                self.deadline = 0  # A timer may fire a moment early.
                raise self._out_of_time() from None
            raise

    def _out_of_time(self) -> LimitReached:
        seconds = self.config.limits.turn_time.total_seconds()
        limit = f"{seconds / 60:g} minutes" if seconds >= 120 else f"{seconds:g} seconds"
        return LimitReached(f"the work reached its time limit of {limit}")

    async def _call_host(self, call: Awaitable[None]) -> None:
        try:
            await call
        except Exception as error:
            self.host_errors.append(error)
            raise


@dataclass
class Assignment:
    """One member's piece of a turn."""

    take: Take
    member: "Member"
    path: tuple[str, ...] = ()
    """The members below the root team, down to this one. Empty for the root."""
    step_id: str | None = None
    task: str = ""
    handed: list[Quote] = field(default_factory=list)
    """Results of other members that come with the task."""
    prompt: Prompt | None = None
    """The start of the member's prompt, kept between its model calls."""

    @property
    def is_root(self) -> bool:
        return not self.path


def local_time(asker: Asker) -> str:
    zone: tzinfo
    try:
        zone = ZoneInfo(asker.time_zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        zone = UTC
    return f"{datetime.now(zone):%A %Y-%m-%d %H:%M} {zone}"
