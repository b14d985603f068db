"""What a tool is, and what it has to hand when it runs."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from graph.errors import ToolError
from graph.thread.files import StoredFile, ThreadFiles
from graph.thread.links import ThreadLinks
from graph.turn import NOBODY, Arguments, Asker, Preview, Question, Reply, Turn


async def _no_model(instructions: str, text: str) -> str:
    raise ToolError("This needs a model, and the tool was run without one.")


async def _nobody_to_ask(question: Question) -> Reply:
    return Reply("unanswered", reason="Nobody can be asked here.")


@dataclass(frozen=True)
class ToolContext:
    """One thread, as a tool sees it."""

    files: ThreadFiles
    tell: Callable[[str, str], Awaitable[None]]
    """Post plain text in the thread, once for each key: `tell(key, text)`."""
    upload: Callable[[StoredFile], Awaitable[None]]
    pins: dict[str, Any] = field(default_factory=dict)
    """For an approved call, the pins of the preview that people saw."""
    asker: Asker = NOBODY
    """Who made the request. This comes from the host, never from a model."""
    ask_model: Callable[[str, str], Awaitable[str]] = _no_model
    """Have the agent's model work on a text, within the run's allowance: `ask_model(instructions, text)`."""
    turn: Turn | None = field(default=None, kw_only=True)
    """The request, with its thread and channel. None only if the tool is called outside a run."""
    ask: Callable[[Question], Awaitable[Reply]] = field(default=_nobody_to_ask, kw_only=True)
    """Put up a card and wait for the reply. If the run pauses meanwhile, the tool is later called again from
    its start, and the same question gets its reply at once. An approved call waits without pausing."""
    links: ThreadLinks | None = field(default=None, kw_only=True)
    """The addresses that `read_url` may fetch. None without `[web]`."""

    async def note_links(self, source_text: str, file: StoredFile | None = None) -> None:
        """Let `read_url` follow the addresses in a text, which must hold nothing that a model wrote."""
        if self.links:
            await self.links.note(source_text, file)


Desk = ToolContext
"""The name in the first release."""


@dataclass(frozen=True)
class Tool:
    name: str
    """As the config names it. An MCP tool is `server.tool`."""
    description: str
    schema: dict[str, Any]
    """JSON Schema. Arguments are checked against it before `run` or `preview` sees them."""
    run: Callable[[Arguments, ToolContext], Awaitable[str]]
    preview: Callable[[Arguments, ThreadFiles], Awaitable[Preview]] | None = None
    brief: Callable[[ToolContext], Awaitable[str]] | None = None
    """What an agent that holds this tool is told at the start of a task, such as the tables."""
    evidence: str | None = None
    """The argument to show in the progress card. By default, all are shown."""
    risky: bool = False
    """Needs approval even if the config does not name it."""
    private: bool = False
    """Reaches the operator's own systems, so it is off where outsiders could use it."""
    is_offered: Callable[[Turn], bool] = lambda turn: True
    """Whether the tool is on for this channel and asker. Asked for the prompt, and again at each call."""
    kept_for: Literal["thread", "card", "run", "prompt"] = "thread"
    """How long its results may be stored: with the thread, in the run's checkpoints, or not at all.
    "card" is as "run", except that the card of an approved call shows the result."""
