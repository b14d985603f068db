"""LangGraph's runtime context. None of it is stored: it is worked out again when a run is resumed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypedDict

from langchain_core.messages import AnyMessage
from langgraph.runtime import get_runtime

from graph.config.schema import Config
from graph.models.chat import Model
from graph.run.branches import Branches
from graph.run.optional_hooks import OptionalHooks
from graph.text.framing import Quote, quote
from graph.text.slack_links import before_unknown, vouched_for_by
from graph.thread.files import ThreadFiles
from graph.thread.links import ThreadLinks
from graph.thread.memories import Memories
from graph.thread.notes import ThreadNotes
from graph.thread.recall import Recollection
from graph.tools.toolbox import Toolbox
from graph.turn import Asker, Follow, ModelCall, RunHooks, Turn


class LimitReached(Exception):
    """The message is the reason, as the end of the answer gives it."""


class Background(TypedDict):
    """What the team knows as a run begins. It is stored once, so a resumed run sees the same."""

    thread: Recollection
    memories: list[Quote]
    now: str


@dataclass
class RunContext:
    """One invocation of the graph, from its start or a checkpoint until it ends or pauses."""

    turn: Turn
    hooks: RunHooks
    config: Config
    toolbox: Toolbox
    files: ThreadFiles
    notes: ThreadNotes
    memories: Memories
    links: ThreadLinks | None = None
    optional_hooks: OptionalHooks = field(init=False)
    background: Background = field(init=False)
    deadline: float = field(init=False)
    carried: dict[str, list[AnyMessage]] = field(default_factory=dict)
    """The transcripts that the first release left unfinished, by the id of their hand-over."""
    branches: Branches = field(default_factory=Branches)
    results_in_memory: dict[str, str] = field(default_factory=dict)
    """Results that may not be stored, each by its placeholder."""
    known_links: set[str] = field(default_factory=set)
    """The Slack links that may be shown without a look at the thread's record."""

    def __post_init__(self) -> None:
        self.optional_hooks = OptionalHooks.of(self.hooks)
        self.deadline = asyncio.get_running_loop().time() + self.config.limits.turn_time.total_seconds()
        self.known_links |= vouched_for_by(self.turn.request)

    def request(self) -> Quote:
        asker = self.turn.asker
        return quote(
            "request", self.turn.request, by=f"{asker.name} (<@{asker.id}>)", at=self.background["now"]
        )

    async def count(self, call: ModelCall) -> None:
        if count_call := self.optional_hooks.count_call:
            count_call(call)
        await self.hooks.spent(call.agent, call.input_tokens, call.output_tokens)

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


@dataclass
class AgentContext:
    """One member's part of a run."""

    run: RunContext
    name: str
    model: Model
    path: tuple[str, ...] = ()
    """The members below the root team, down to this one. Empty for the root."""
    step_id: str | None = None
    """The id of the hand-over that this member works on."""
    task: str = ""
    handed: list[Quote] = field(default_factory=list)
    """Results of other members that come with the task."""
    images: list[dict[str, Any]] | None = None
    """The thread's pictures, once they have been read. They are too large for a checkpoint."""
    may_answer: bool = True
    """Whether this member's result would be the answer of the whole turn."""
    may_keep: bool = True
    """False if its task may quote a result that must not outlast the run."""

    @property
    def follow(self) -> Follow | None:
        """The host's `follow`, if this member may be writing the answer. It stops at an unverified link."""
        show = self.run.optional_hooks.follow
        if show is None or not self.may_answer:
            return None
        return lambda read: show((lambda: before_unknown(read(), self.run.known_links)) if read else None)

    @property
    def is_root(self) -> bool:
        return not self.path

    @property
    def place(self) -> str:
        """Sets this task apart from every other, in the ids of its calls."""
        return f"{self.run.turn.thread_id}/{self.run.turn.id}/{self.step_id}"


def current_agent() -> AgentContext:
    return get_runtime(AgentContext).context


def local_time(asker: Asker) -> str:
    return f"{datetime.now(asker.zone):%A %Y-%m-%d %H:%M} {asker.zone}"
