"""Take an operator's graph through one hand-over. Its checkpoints say how far that has come.

This code runs again from its start after every pause or crash, and the host remembers people's replies.
"""

from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import is_invalid_resume
from langgraph.graph import END
from langgraph.pregel import Pregel
from langgraph.runtime import RunControl
from langgraph.types import Command, StateSnapshot
from pydantic import ValidationError

from graph.agents.mounted.in_and_out import answer_in, default_context, graph_input, open_calls
from graph.agents.mounted.observer import Observer
from graph.config.roster import Mount
from graph.run.asking import Asking, wait_for_allowance
from graph.run.context import AgentContext, LimitReached
from graph.run.transcript import Result
from graph.tools.own.graphs import OwnGraph
from graph.tools.own.interrupts import NoWayToGoOn, as_json, read_interrupt, why_invalid
from graph.turn import ASK_PERSON, Question, Reply, Review, Step

_TURN, _HANDOVER, _GAVE_UP = "tower_turn", "tower_handover", "tower_gave_up"


class Driver:
    def __init__(
        self,
        agent: AgentContext,
        mount: Mount,
        graph: OwnGraph,
        config: RunnableConfig,
        control: RunControl | None,
    ) -> None:
        self._agent, self._run = agent, agent.run
        self._mount, self._graph, self._control = mount, graph, control
        self._marks = {_TURN: agent.run.turn.id, _HANDOVER: agent.step_id}
        """Stored with each checkpoint, to say which turn and hand-over wrote it."""
        self._config: RunnableConfig = {**config, "metadata": self._marks}
        self._observer, self._asking = Observer(agent), Asking(agent.run)
        self._refusals: dict[str, list[str]] = {}
        """By interrupt, why earlier answers were refused."""

    async def result(self) -> Result:
        state = await self._run.branches.wait_for(self._state_once_free, "Waiting for another task to end.")
        try:
            result = await self._run_to_end(state)
        except (LimitReached, NoWayToGoOn) as cause:
            self._observer.end_open_steps("failed")
            await self._observer.flush()
            await self._abandon(await self._state(), self._marks | {_GAVE_UP: str(cause)})
            result = Result("", (str(cause),))
        # A graph that keeps its state as a series of changes needs all of its checkpoints.
        with suppress(NotImplementedError):
            if isinstance(saver := self._graph.checkpointer, BaseCheckpointSaver):
                await saver.aprune([self._config["configurable"]["thread_id"]])
        del self._run.branches.holders[self._agent.name]
        return result

    async def _state(self) -> StateSnapshot:
        return await self._graph.aget_state(self._config)

    async def _abandon(self, state: StateSnapshot, marks: dict[str, Any]) -> StateSnapshot:
        """Drop the nodes that have yet to run, but keep what the finished ones wrote."""
        if not _is_unfinished(state):
            return state
        await self._graph.aupdate_state({**self._config, "metadata": marks}, None, as_node=END)
        return await self._state()

    async def _state_once_free(self) -> StateSnapshot | None:
        """The graph has one state for the thread, so parallel hand-overs take turns."""
        name, own_id, holders = self._agent.name, self._agent.step_id, self._run.branches.holders
        if name not in holders:
            state = await self._state()
            marks: dict[str, Any] = dict(state.metadata or {})
            was_paused = _is_unfinished(state) and marks.get(_TURN) == self._run.turn.id
            holders.setdefault(name, marks[_HANDOVER] if was_paused else own_id)
        return await self._state() if holders[name] == own_id else None

    async def _run_to_end(self, state: StateSnapshot) -> Result:
        marks: dict[str, Any] = dict(state.metadata or {})
        if marks.get(_HANDOVER) != self._agent.step_id:
            state = await self._abandon(state, {})  # An earlier run may have been stopped, or have failed.
            state = await self._advance(await graph_input(self._agent, self._mount, self._graph, state))
        elif _GAVE_UP in marks:
            return Result("", (marks[_GAVE_UP],))
        elif _is_unfinished(state) and not state.interrupts and not self._has_breakpoints():
            state = await self._advance(None)
        while _is_unfinished(state):
            if state.interrupts:
                state = await self._resume_one(state)
            else:
                await self._pass_breakpoint(state)
                state = await self._advance(None)
        return Result(answer_in(self._mount, state) or f"{self._agent.name} finished without an answer.")

    async def _advance(self, given: Any) -> StateSnapshot:
        """Run the graph until it ends or pauses."""
        graph, observer = self._graph, self._observer
        # LangGraph fails under sync durability if a subgraph has no checkpointer.
        nodes = (node.bound for each in _with_subgraphs(graph) for node in each.nodes.values())
        all_have_checkpoints = all(getattr(node, "checkpointer", None) is not False for node in nodes)
        events: Any = graph.astream(
            given,
            {**self._config, "callbacks": [observer]},
            context=default_context(graph),
            stream_mode=["tasks", "custom"],
            subgraphs=True,
            durability="sync" if all_have_checkpoints else "async",
            control=self._control,
        )
        try:
            async with self._run.in_time(), aclosing(events):
                async for namespace, mode, event in events:
                    await observer.flush()
                    if mode == "tasks" and not namespace:
                        if "triggers" in event:  # The node does not begin before the next event is asked for.
                            await wait_for_allowance(self._run)
                        observer.on_node(event)
                        await observer.flush()
            # A task whose result was stored before a pause is announced again, but its end is not.
            observer.end_open_steps("done")
        finally:
            await observer.flush()
        return await self._state()

    async def _resume_one(self, state: StateSnapshot) -> StateSnapshot:
        """Every card goes up at once. Answers go in singly, or a bad one could make other nodes run twice."""
        inquiries = {interrupt.id: read_interrupt(interrupt) for interrupt in state.interrupts}

        async def first_answered() -> tuple[str, list[Reply]] | None:
            answered = None
            for key, inquiry in inquiries.items():
                refusals = self._refusals.get(key, [])
                replies = [
                    await self._reply_to(part.question, f"{key}:{len(refusals)}:{number}", *refusals[-1:])
                    for number, part in enumerate(inquiry.parts)
                ]
                if all(replies) and not answered:
                    answered = key, list(filter(None, replies))
            return answered

        key, replies = await self._asking.until(first_answered)
        try:
            return await self._advance(Command(resume={key: inquiries[key].resume_value(replies)}))
        except ValidationError as error:
            if not is_invalid_resume(error):
                raise
            self._refusals.setdefault(key, []).append(why_invalid(error))
            return state

    def _has_breakpoints(self) -> bool:
        """After a crash, a checkpoint does not say whether the graph had stopped there on purpose."""
        graphs = _with_subgraphs(self._graph)
        return any(graph.interrupt_before_nodes or graph.interrupt_after_nodes for graph in graphs)

    async def _pass_breakpoint(self, state: StateSnapshot) -> None:
        nodes = ", ".join(dict.fromkeys(state.next))
        calls = [{call["name"]: call["args"]} for call in open_calls(self._mount, state)]
        review = Review(nodes, as_json({"tool calls": calls} if calls else {}), is_editable=False)
        question = Question("The graph has stopped here until someone lets it go on.", review=review)
        place = _innermost_checkpoint(await self._graph.aget_state(self._config, subgraphs=True))
        reply = await self._asking.until(lambda: self._reply_to(question, place))
        if reply.state != "answered":
            raise NoWayToGoOn(reply, f"rejected {nodes}")

    async def _reply_to(self, question: Question, key: str, warning: str | None = None) -> Reply | None:
        agent = self._agent
        own_id, name = f"{agent.step_id}:{key}", agent.name
        question = replace(question, id=own_id, source=name, rule=name, path=agent.path, warning=warning)
        # A reviewed call becomes a step once it is made.
        step = None if question.review else Step(own_id, agent.step_id, "tool", ASK_PERSON, "", "done")
        if (reply := await self._asking.reply_to(question, step)) and step:
            await self._run.hooks.report(step)
        return reply


def _with_subgraphs(graph: OwnGraph) -> list[OwnGraph]:
    return [graph, *(sub for _, sub in graph.get_subgraphs(recurse=True) if isinstance(sub, Pregel))]


def _is_unfinished(state: StateSnapshot) -> bool:
    return bool(state.tasks)


def _innermost_checkpoint(state: StateSnapshot) -> str:
    """A subgraph may stop several times within one checkpoint of its parent."""
    inner = [
        _innermost_checkpoint(task.state) for task in state.tasks if isinstance(task.state, StateSnapshot)
    ]
    return max([state.config["configurable"]["checkpoint_id"], *inner])
