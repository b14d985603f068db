"""Put a case to a team's graph.

To judge a route alone, the graph is stopped before each member or tool and given a stand-in result.
To judge an answer, it runs in full, but for the calls that need approval.
"""

import asyncio
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any, cast

from langchain_core.messages import convert_to_messages
from langgraph.store.memory import InMemoryStore

from graph.agents.handover import Member, run_member
from graph.agents.supervisor import route_of
from graph.config.roster import TeamRole
from graph.config.schema import Config
from graph.errors import TurnFailed
from graph.evaluation.cases import Case
from graph.evaluation.expectations import holds
from graph.run.context import AgentContext
from graph.run.transcript import Result, Transcript, answering, conclusion, exchanges, unanswered
from graph.standalone.hosting import StandaloneHooks, standalone_context
from graph.tools.toolbox import Toolbox
from graph.turn import Action, Question, Reply, Settled

_STAND_IN_RESULT = Result("Done. This step is complete, and its result is correct.")


@dataclass(frozen=True)
class Outcome:
    case: Case
    route: tuple[str, ...]
    input_tokens: int
    output_tokens: int
    failure: str | None = None
    answer: str = ""

    @property
    def has_right_route(self) -> bool:
        return self.failure is None and self.case.route in (None, self.route)

    @property
    def lacks(self) -> list[str]:
        return [expected for expected in self.case.expected if not holds(self.answer, expected)]

    @property
    def is_correct(self) -> bool:
        return self.has_right_route and not self.lacks


class TrialHooks(StandaloneHooks):
    """Nobody is there to approve or to answer."""

    async def settle(self, action: Action) -> Settled:
        return Settled("declined", "Not done: it needs approval, and nobody can approve in an evaluation.")

    async def ask(self, question: Question) -> Reply:
        return Reply("unanswered", reason="Nobody can be asked in an evaluation.")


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
        if self.first_only:
            case = case.model_copy(update={"route": (case.route or ())[:1], "expected": ()})
        hooks, state, failure = TrialHooks(self.config.limits.run_tokens), dict[str, Any](messages=[]), None
        agent = await self._context(case, hooks)
        try:
            if case.expected:
                state = await run_member(self.router.graph, state, agent)
            else:
                await self._route_only(state, agent)
        except TurnFailed as error:
            failure = str(error)
        route = self._route(state["messages"], case.route or ())[: 1 if self.first_only else None]
        answer = result.text if (result := conclusion(state["messages"])) else ""
        return Outcome(case, route, hooks.input_tokens, hooks.output_tokens, failure, answer)

    async def _context(self, case: Case, hooks: TrialHooks) -> AgentContext:
        messages = convert_to_messages([*(dict(said) for said in case.earlier), case.request])
        files = [(path.name, await asyncio.to_thread(path.read_bytes)) for path in case.files]
        # A thread of its own, or cases would share the cache of parsed files.
        store, thread = InMemoryStore(), secrets.token_hex(8)
        return await standalone_context(
            self.router, self.config, self.toolbox, store, thread, messages, hooks=hooks, attached=files
        )

    async def _route_only(self, state: dict[str, Any], agent: AgentContext) -> None:
        graph = self.router.graph
        members_and_tools = [node for node in graph.nodes if node not in ("__start__", "supervisor", "model")]
        while conclusion(state["messages"]) is None and not (self.first_only and state["messages"]):
            state |= await graph.ainvoke(state, context=agent, interrupt_before=members_and_tools)
            state["messages"] += [answering(call, _STAND_IN_RESULT) for call in unanswered(state["messages"])]

    def _route(self, transcript: Transcript, expected: tuple[str, ...]) -> tuple[str, ...]:
        if self.held is None:
            return route_of(cast(TeamRole, self.router.role), transcript)
        # A tool that several members hold counts for the expected one.
        members, held = [*expected, *self.held], self.held
        names = (done.call["name"] for done in exchanges(transcript))
        owners = (next((member for member in members if name in held[member]), None) for name in names)
        return tuple(owner for owner, _ in groupby(filter(None, owners)))
