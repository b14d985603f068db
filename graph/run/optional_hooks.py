"""The hooks that a host may have beside those of `RunHooks`. A host that lacks one lacks that feature."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, fields
from typing import Any, Self

from langgraph.checkpoint.base import BaseCheckpointSaver

from graph.turn import Follow, ModelCall, Question, Reply, RunHooks, Steering


@dataclass(frozen=True)
class OptionalHooks:
    ask: Callable[[Question], Awaitable[Reply | None]] | None
    """Puts a question to people. It returns None until a reply has come."""
    count_call: Callable[[ModelCall], None] | None
    """Is told the details of each model call, just before `spent`."""
    follow: Follow | None
    """Shows the answer while it is being written."""
    saver_for: Callable[[str], Awaitable[BaseCheckpointSaver[Any]]] | None
    """Gives the saver for a checkpoint thread of an operator's graph. The host also erases that thread."""
    steering: Steering | None
    """Lets the asker add to the request during the turn."""

    @classmethod
    def of(cls, hooks: RunHooks) -> Self:
        found: dict[str, Any] = {hook.name: getattr(hooks, hook.name, None) for hook in fields(cls)}
        return cls(**found)
