"""What is checkpointed. Keys may be added, but those of a release keep their names and meanings."""

from typing import NotRequired

from langchain.agents import AgentState
from langchain_core.messages import AnyMessage

from graph.run.context import Background
from graph.run.opening import Opening


class MemberState(AgentState[None]):
    """`messages` holds the replies and results of the task in hand, and nothing of the conversation."""

    opening: NotRequired[Opening | None]
    opened_at: NotRequired[int]
    """If the opening was written again, how many messages came before. It quotes their results instead."""


class TeamState(MemberState):
    """The keys added here are used by the root team alone."""

    turn: NotRequired[str]
    background: NotRequired[Background]
    carried: NotRequired[dict[str, list[AnyMessage]]]
