"""One hand-over: run the member as a subgraph, and bring its result back."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NotRequired, TypedDict

from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from graph.config.roster import AgentRole, TeamRole
from graph.errors import ToolError, TurnFailed
from graph.models.chat import Model
from graph.run.context import AgentContext, RunContext
from graph.run.excerpts import excerpt
from graph.run.keeping import links_only, may_keep
from graph.run.transcript import Result, answering, conclusion
from graph.text.framing import Quote, abridge, estimate_tokens
from graph.turn import Step

LONG_RESULT_TOKENS = 600
DIGEST_TOKENS = 300  # About 200 words.
_NOTE_REFERENCE = re.compile(r"\{\{note:([\w-]+)\}\}")

MemberGraph = CompiledStateGraph[Any, AgentContext, Any, Any]


@dataclass(frozen=True)
class Member:
    """An agent or a team, ready to run."""

    role: AgentRole | TeamRole
    model: Model
    graph: MemberGraph

    @property
    def name(self) -> str:
        return self.role.name


class Handover(TypedDict):
    """What a supervisor sends to a member's node."""

    call: ToolCall
    step_id: str
    task: str
    handed: list[Quote]
    """Results of other members that come with the task."""
    is_last: NotRequired[bool]
    """Whether the member's result alone would be the team's answer."""
    may_keep: NotRequired[bool]
    """False if the task may quote a result that must not outlast the run."""


def member_node(member: Member) -> Callable[..., Awaitable[dict[str, Any]]]:
    graph = member.graph  # LangGraph finds a subgraph, to draw it, only among a node's closure variables.

    async def hand_over(handover: Handover, runtime: Runtime[AgentContext]) -> dict[str, Any]:
        parent, run = runtime.context, runtime.context.run
        step = Step(
            handover["step_id"], parent.step_id, "delegation", member.name, handover["task"], "working"
        )
        path, handed = (*parent.path, member.name), [*parent.handed, *handover["handed"]]
        agent = AgentContext(run, member.name, member.model, path, step.id, step.detail, handed)
        agent.may_answer = parent.may_answer and handover.get("is_last", False)
        agent.may_keep = handover.get("may_keep", True)
        step = step if agent.may_keep else replace(step, detail=links_only(step.detail))
        with run.branches.under_way(step.id):
            await run.hooks.report(step)
            try:
                state = await run_member(graph, {"messages": run.carried.get(step.id, [])}, agent)
            except (GraphInterrupt, TurnFailed) as ending:
                await run.hooks.report(
                    replace(step, state="failed" if isinstance(ending, TurnFailed) else "waiting")
                )
                raise
            result = conclusion(state["messages"])
            assert result is not None
            result = replace(result, may_keep=may_keep(agent, state["messages"]))
            shown = await _shown_to_supervisor(run, f"{member.name}-{step.id[-6:]}", result)
            step = replace(step, result=excerpt(result.with_reasons(), may_keep=result.may_keep))
            await run.hooks.report(replace(step, state="failed" if result.stop_reasons else "done"))
        return {"messages": [answering(handover["call"], result, shown=shown)]}

    return hand_over


async def run_member(
    graph: MemberGraph,
    start: dict[str, Any] | None,
    agent: AgentContext,
    config: RunnableConfig | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The state once the member has concluded or paused."""
    state: dict[str, Any] = await graph.ainvoke(start, config, context=agent, **options)
    if conclusion(state["messages"]) or "__interrupt__" in state:
        return state
    # The config changed during a pause, and LangGraph dropped a hand-over whose node is gone.
    return await run_member(graph, state, agent, config, **options)


async def fill_in_notes(run: RunContext, answer: str) -> str:
    """Replace each `{{note:name}}` with the note, so that a long result is not retold."""
    notes = {}
    for name in set(_NOTE_REFERENCE.findall(answer)):
        with suppress(ToolError):
            notes[name] = await run.notes.read(name)
    return _NOTE_REFERENCE.sub(lambda found: notes.get(found[1], found[0]), answer)


async def _shown_to_supervisor(run: RunContext, note: str, result: Result) -> str:
    shown = result.text
    if result.may_keep and estimate_tokens(shown) > LONG_RESULT_TOKENS:
        await run.notes.save(note, shown)
        shown = (
            f"{abridge(shown, DIGEST_TOKENS)}\n[This is a digest of the note {note}. Name the note in "
            f"a task and the member reads all of it. Write {{{{note:{note}}}}} to put it in your answer.]"
        )
    return f"{shown}\n[Unfinished: {'; '.join(result.stop_reasons)}.]" if result.stop_reasons else shown
