"""Put a case to a supervisor, or to one agent with every tool. Each call gets a stand-in result."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NoReturn

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langgraph.store.memory import InMemoryStore
from psycopg_pool import AsyncConnectionPool

from graph.agents.assignment import Assignment, Take, local_time
from graph.agents.member import Member
from graph.agents.supervisor import Supervisor
from graph.agents.transcript import Result, Transcript, answering, conclusion, exchanges, rounds
from graph.config.roster import TeamRole, agents_of
from graph.config.schema import Config
from graph.errors import TurnFailed
from graph.evaluation.cases import Case
from graph.models.chat import Model
from graph.models.prompt import Prompt
from graph.prompts import paragraphs, prompt
from graph.thread.files import ThreadFiles
from graph.thread.memories import Memories
from graph.thread.notes import ThreadNotes
from graph.thread.postgres import Pool
from graph.tools.tool import Tool
from graph.tools.toolbox import Toolbox, offer, wire_name
from graph.turn import Asker, Turn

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


class Generalist(Member):
    """One agent with all of a team's tools. Its route is the members whose tools it calls."""

    def __init__(self, team: TeamRole, model: Model, tools: Mapping[str, list[Tool]]) -> None:
        super().__init__(team, model)
        self._tools = {member: [wire_name(tool.name) for tool in held] for member, held in tools.items()}
        distinct = {tool.name: tool for held in tools.values() for tool in held}.values()
        self._offers = [offer(tool.name, tool.description, tool.schema) for tool in distinct]
        self._system = paragraphs(
            prompt("generalist").format(name=team.name), prompt("ground_rules"), team.prompt
        )

    @classmethod
    async def of(cls, team: TeamRole, model: Model, toolbox: Toolbox) -> "Generalist":
        patterns = {m.name: [tool for agent in agents_of(m) for tool in agent.tools] for m in team.members}
        return cls(team, model, {member: await toolbox.held(held) for member, held in patterns.items()})

    async def decide(self, assignment: Assignment, transcript: Transcript) -> AIMessage:
        asked = Prompt(self._system, [assignment.take.request()], tools=self._offers)
        return await self.consult(assignment, transcript, asked)

    async def act(self, assignment: Assignment, call: ToolCall, transcript: Transcript) -> ToolMessage:
        return answering(call, _STAND_IN_RESULT)

    def best_result(self, transcript: Transcript) -> str:
        return ""

    def route(self, transcript: Transcript, expected: tuple[str, ...]) -> tuple[str, ...]:
        """A tool that several members hold counts for the expected one."""
        members = [*expected, *self._tools]
        names = (done.call["name"] for done in exchanges(transcript))
        owners = (next((m for m in members if name in self._tools[m]), None) for name in names)
        return tuple(owner for owner, _ in groupby(filter(None, owners)))


async def try_case(
    router: Supervisor | Generalist, case: Case, config: Config, *, first_only: bool
) -> Outcome:
    meter = _Meter()
    assignment = Assignment(_take(case, meter, config), router)
    transcript: list[BaseMessage] = []
    failure = None
    try:
        while conclusion(transcript) is None and len(rounds(transcript)) <= config.limits.max_steps:
            reply = await router.think(assignment, transcript)
            transcript.append(reply)
            for call in reply.tool_calls:
                refusal = None
                if isinstance(router, Supervisor) and call["name"] in router.members:
                    refusal = router.refuse_handover(assignment, call, transcript)
                transcript.append(refusal or answering(call, _STAND_IN_RESULT))
            if first_only:
                break
    except TurnFailed as error:
        failure = str(error)
    route = (
        router.route(transcript) if isinstance(router, Supervisor) else router.route(transcript, case.route)
    )
    if first_only:
        case, route = Case(case.request, case.route[:1]), route[:1]
    return Outcome(case, route, meter.input_tokens, meter.output_tokens, failure)


class _Meter:
    """A host that only counts tokens."""

    input_tokens = output_tokens = 0

    async def may_spend(self) -> Literal["go"]:
        return "go"

    async def spent(self, agent: str, input_tokens: int, output_tokens: int) -> None:
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens

    def _refuse(self, *arguments: object, **named: object) -> NoReturn:
        raise AssertionError("an evaluation runs no member and no tool")

    report = tell = upload = was_proposed = settle = _refuse


def _take(case: Case, meter: _Meter, config: Config) -> Take:
    """The first turn of an empty thread. Nothing reads the database, so its pool is never opened."""
    turn = Turn("case", "eval", "eval", "eval", Asker("U0SAMPLE", "Sample Member"), case.request)
    pool: Pool = AsyncConnectionPool(open=False)
    files, notes = ThreadFiles(pool, turn.thread_id), ThreadNotes(pool, turn.thread_id)
    take = Take(turn, meter, config, files, notes, Memories(InMemoryStore(), turn))
    take.background = {
        "thread": {
            "conversation": [],
            "previous_answer": [],
            "work_logs": [],
            "is_partial": False,
            "files": [],
            "notes": [],
        },
        "memories": [],
        "now": local_time(turn.asker),
    }
    return take
