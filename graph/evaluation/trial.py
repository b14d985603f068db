"""Put a case to a team's graph, which is stopped before each member or tool and given a stand-in result."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any, cast

from langchain_core.messages import HumanMessage
from langgraph.store.memory import InMemoryStore

from graph.agents.handover import Member
from graph.agents.supervisor import route_of
from graph.config.roster import TeamRole
from graph.config.schema import Config
from graph.errors import TurnFailed
from graph.evaluation.cases import Case
from graph.run.transcript import Result, Transcript, answering, conclusion, exchanges, unanswered
from graph.standalone.hosting import StandaloneHooks, standalone_context
from graph.tools.toolbox import Toolbox

_STAND_IN_RESULT = Result("Done. This step is complete, and its result is correct.")


@dataclass(frozen=True)
class Outcome:
    case: Case
    route: tuple[str, ...]
    input_tokens: int
    output_tokens: int
    failure: str | None = None

    @property
    def is_correct(self) -> bool:
        return self.failure is None and self.route == self.case.route


@dataclass(frozen=True)
class Trial:
    router: Member
    """A team, or for a flat trial one agent with all of the team's tools."""
    config: Config
    toolbox: Toolbox
    held: Mapping[str, list[str]] | None
    """For a flat trial, each member's tools. The route is then the members whose tools are called."""
    first_only: bool

    async def run(self, case: Case) -> Outcome:
        request, graph = HumanMessage(case.request), self.router.graph
        agent = await standalone_context(
            self.router, self.config, self.toolbox, InMemoryStore(), "case", [request]
        )
        doers = [node for node in graph.nodes if node not in ("__start__", "supervisor", "model")]
        state: dict[str, Any] = {"messages": []}
        failure = None
        try:
            while conclusion(state["messages"]) is None and not (self.first_only and state["messages"]):
                state = await graph.ainvoke(state, context=agent, interrupt_before=doers)
                state["messages"] += [
                    answering(call, _STAND_IN_RESULT) for call in unanswered(state["messages"])
                ]
        except TurnFailed as error:
            failure = str(error)
        route, meter = self._route(state["messages"], case.route), cast(StandaloneHooks, agent.run.hooks)
        if self.first_only:
            case, route = Case(case.request, case.route[:1]), route[:1]
        return Outcome(case, route, meter.input_tokens, meter.output_tokens, failure)

    def _route(self, transcript: Transcript, expected: tuple[str, ...]) -> tuple[str, ...]:
        if self.held is None:
            return route_of(cast(TeamRole, self.router.role), transcript)
        # A tool that several members hold counts for the expected one.
        members, held = [*expected, *self.held], self.held
        names = (done.call["name"] for done in exchanges(transcript))
        owners = (next((member for member in members if name in held[member]), None) for name in names)
        return tuple(owner for owner, _ in groupby(filter(None, owners)))
