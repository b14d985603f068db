"""One request to the team, what comes back, and what the team asks of whoever hosts it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from decimal import Decimal
from typing import Any, Literal, Protocol
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

Arguments = dict[str, Any]

ASK_PERSON = "ask_person"


@dataclass(frozen=True)
class StoredFile:
    id: int
    name: str
    """Unique in the thread: a second `report.csv` is `report (2).csv`."""
    size: int
    sha256: str


@dataclass(frozen=True)
class Asker:
    id: str
    name: str
    time_zone: str = "UTC"
    is_full_member: bool = True
    email: str | None = None

    @property
    def zone(self) -> tzinfo:
        """UTC if `time_zone` is not one that we know."""
        try:
            return ZoneInfo(self.time_zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            return UTC


NOBODY = Asker("anonymous", "Someone")
"""The asker where no host says who it is."""


@dataclass(frozen=True)
class Turn:
    id: str
    """A turn taken again under the same id goes on from its checkpoint."""
    thread_id: str
    workspace: str
    channel: str
    asker: Asker
    request: str
    request_refs: tuple[str, ...] = ()
    """The history entries that make up the request, so the model is not shown them twice."""
    may_have_begun: bool = False
    """If False, the team does not look for a checkpoint of this turn, which saves a query."""
    private_tools: bool = True
    """Whether databases and MCP tools are on."""
    pending: tuple[str, ...] = ()
    """What another turn of the thread waits to have approved. If any, this is a side turn."""
    setting: str = ""
    """A sentence for the agents that says where the conversation takes place."""
    is_attended: bool = True
    """False if a routine or a watch made the request, so that the asker is not there."""
    personal_tools: bool = False
    """Whether the asker's own accounts may be used."""

    @property
    def checkpoint_thread(self) -> str:
        return side_thread(self.thread_id) if self.pending else self.thread_id


def side_thread(thread_id: str) -> str:
    """Where side turns are checkpointed. New input would discard the interrupts of the paused turn."""
    return f"{thread_id}:side"


@dataclass(frozen=True)
class Answer:
    text: str
    """Markdown, never empty. If a limit cut the work short, it ends with the reason."""
    route: tuple[str, ...] = ()
    """The root team's members that were handed work, in order."""


@dataclass(frozen=True)
class Paused:
    """The host said to wait. Take the turn again once something has been decided."""


StepState = Literal["working", "waiting", "done", "failed", "declined"]


@dataclass(frozen=True)
class Step:
    """A hand-over, a tool call or a message that steered the run. A change of state is reported again."""

    id: str
    parent_id: str | None
    kind: Literal["delegation", "tool", "message"]
    name: str
    """The member that was handed work, or the tool."""
    detail: str
    """The task, or the SQL or code that ran."""
    state: StepState
    result: str = ""
    """Once it has ended, as much of what came back as a record may hold."""


@dataclass(frozen=True)
class ModelCall:
    agent: str
    model: str
    """The one that answered, which may be the fallback."""
    input_tokens: int
    cached_tokens: int
    """The part of the input that the provider read from its cache."""
    output_tokens: int
    cost: Decimal | None
    """None if the model has no price."""


@dataclass(frozen=True)
class Preview:
    """What an action would do, worked out without doing it."""

    facts: tuple[str, ...] = ()
    """Plain sentences for the card, such as the number of rows touched."""
    pins: dict[str, Any] = field(default_factory=dict)
    """JSON that the tool gets back when it runs, to check that the facts still hold."""
    escalation: str | None = None
    """Why the requester's own approval is not enough."""
    is_personal: bool = False
    """The action uses the requester's own account, so nobody else may edit it."""


@dataclass(frozen=True)
class Action:
    """A gated tool call. Only the host may perform it."""

    call_id: str
    """Unique in the thread, and the same each time the turn is taken again."""
    path: tuple[str, ...]
    """The members below the root team, down to the agent that wants this."""
    tool: str
    schema: dict[str, Any]
    arguments: Arguments
    preview: Callable[[Arguments], Awaitable[Preview]]
    """Checks the arguments too. A failure of the tool's own is a `ToolError`."""
    perform: Callable[[Arguments, dict[str, Any]], Awaitable[str]]
    """Takes the approved arguments and their pins. A failure of the tool's own is a `ToolError`.

    A host that has `ask` may also get `Postponed`, and then performs the call anew once there is a reply.
    """


@dataclass(frozen=True)
class Settled:
    state: Literal["done", "failed", "declined"]
    report: str
    """The tool's result, as the agent is to read it."""


@dataclass(frozen=True)
class Review:
    """A call that the asking code will make itself, if people approve it."""

    tool: str
    arguments: Arguments
    is_editable: bool = True


@dataclass(frozen=True)
class Private:
    """The part of a question that only the asker sees. Only they can answer, and never by a message."""

    kind: Literal["consent", "sign_in", "visit"]
    server: str
    text: str = ""
    """The server's own words."""
    link: str = ""
    """The page to visit. For a sign-in, a one-use secret is added to it."""
    scopes: tuple[str, ...] = ()
    """For a sign-in, those that the server asked for beyond its usual ones."""


@dataclass(frozen=True)
class Question:
    text: str
    options: tuple[str, ...] = ()
    only_options: bool = False
    """Whether an answer in the person's own words is refused."""
    schema: dict[str, Any] | None = None
    """The JSON Schema of an object: the fields of a form, or the arguments of the review."""
    review: Review | None = None
    """If set, people approve, edit or reject this call, and `text` describes it."""
    private: Private | None = None
    may_pause: bool = True
    """False if the tool must not be called again from its start. It then waits within the run's time."""
    warning: str | None = None
    rule: str | None = None
    """The name under `[approvals]` that says who decides. By default, only the asker answers."""
    id: str = ""
    """The same each time the turn is taken again. A tool sets it only if its wording may vary."""
    source: str = ASK_PERSON
    """The tool or graph that asks. The run fills this in, and `path` too."""
    path: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reply:
    state: Literal["answered", "declined", "unanswered"]
    value: Any = None
    """The text, the form's values, or the approved arguments of a review."""
    by: str = ""
    """The names of those who decided."""
    reason: str = ""


Follow = Callable[[Callable[[], str] | None], None]
"""The optional hook `follow`, with which a host shows the answer while it is being written.

It is given a function that returns what is safe to show so far, or None to take that text back.
"""


class Steering(Protocol):
    """The optional hook `steering`, with which a host lets the asker add to the request during the turn."""

    taken: dict[str, str]
    """The messages so far, oldest first, by an id that stays the same when the turn is taken again."""

    async def take(self) -> None:
        """Asked before each model call. Whatever it adds to `taken` is this turn's to answer."""


class RunHooks(Protocol):
    """What the host does for a run. What these raise ends the turn, and reaches the caller unchanged.

    `graph/run/optional_hooks.py` lists the hooks that a host may have besides.
    """

    async def report(self, step: Step) -> None: ...

    async def tell(self, key: str, text: str) -> None:
        """Post plain text in the thread, once for each key."""

    async def upload(self, file: StoredFile) -> None:
        """Share a file in the thread, once."""

    async def may_spend(self) -> Literal["go", "wait", "stop"]:
        """Asked before each model call."""

    async def spent(self, agent: str, input_tokens: int, output_tokens: int) -> None:
        """Told after each model call."""

    def was_proposed(self, call_id: str) -> bool:
        """A call that once had a card stays gated, whatever the config says now."""

    async def settle(self, action: Action) -> Settled | None:
        """Ask for approval, or act on the decision. None means that people are still deciding."""


Host = RunHooks
"""The name in the first release."""
