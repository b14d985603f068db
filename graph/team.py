"""The team as its host sees it: give it a turn, and get an answer or a pause."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.runtime import RunControl
from langgraph.store.postgres.aio import AsyncPostgresStore
from langgraph.types import Overwrite

from graph.agents.assignment import Assignment, Background, Take, local_time
from graph.agents.gate import preview_call
from graph.agents.loop import agent_loop
from graph.agents.member import Member
from graph.agents.specialist import Specialist
from graph.agents.summarizer import summarize
from graph.agents.supervisor import Supervisor
from graph.agents.transcript import Result, conclusion
from graph.config.roster import ROOT, AgentRole, TeamRole, build_roster
from graph.config.schema import Config
from graph.environment import Environment
from graph.errors import ToolError
from graph.models.chat import Models
from graph.prompts import paragraphs
from graph.thread.files import ThreadFiles
from graph.thread.memories import Memories
from graph.thread.notes import ThreadNotes
from graph.thread.postgres import Pool
from graph.thread.recall import recall
from graph.tools.toolbox import Toolbox, open_toolbox
from graph.turn import Answer, Arguments, Host, Paused, Preview, Turn


@asynccontextmanager
async def open_team(config: Config, environment: Environment, pool: Pool) -> AsyncIterator["Team"]:
    async with Models(environment) as models, open_toolbox(config, environment) as toolbox:
        roster = build_roster(config, environment)
        roots = {ROOT, *(channel.team for channel in config.channels.values())}
        yield Team(config, pool, toolbox, {name: assemble(roster[name], models, toolbox) for name in roots})


def assemble(team: TeamRole, models: Models, toolbox: Toolbox) -> Supervisor:
    members: dict[str, Member] = {
        role.name: Specialist(role, models.get(role.model), toolbox)
        if isinstance(role, AgentRole)
        else assemble(role, models, toolbox)
        for role in team.members
    }
    return Supervisor(team, models.get(team.model), members)


class Team:
    def __init__(self, config: Config, pool: Pool, toolbox: Toolbox, roots: dict[str, Supervisor]) -> None:
        self._config = config
        self._pool = pool
        self._toolbox = toolbox
        self._roots = roots
        self._store = AsyncPostgresStore(pool)
        self._graph = agent_loop()

    async def take_turn(
        self,
        turn: Turn,
        host: Host,
        checkpointer: BaseCheckpointSaver[Any],
        control: RunControl | None = None,
    ) -> Answer | Paused:
        """Begin a turn, or go on with it from its checkpoint. Raises `TurnFailed` if a model fails."""
        root = self._root(turn.channel)
        files, notes = ThreadFiles(self._pool, turn.thread_id), ThreadNotes(self._pool, turn.thread_id)
        take = Take(turn, host, self._config, files, notes, Memories(self._store, turn))
        config: RunnableConfig = {
            "configurable": {"thread_id": turn.checkpoint_thread},
            "run_name": root.name,
        }
        stored = await checkpointer.aget(config) if turn.may_have_begun else None
        start: dict[str, Any] | None = None
        if stored and stored["channel_values"].get("turn_id") == turn.id:
            take.background = stored["channel_values"]["background"]
        else:
            take.background = await self._background(take, root)
            # Nothing of an earlier turn is kept, so one that was stopped leaves no unanswered calls behind.
            start = {"turn_id": turn.id, "background": take.background, "messages": Overwrite([])}
        state = await self._graph.copy({"checkpointer": checkpointer}).ainvoke(
            start, config, context=Assignment(take, root), durability="sync", control=control
        )
        if (result := conclusion(state["messages"])) is None:
            return Paused()
        return Answer(_with_reasons(result), root.route(state["messages"]))

    async def preview(self, thread_id: str, tool: str, arguments: Arguments) -> Preview:
        """Check edited arguments. Raises `InvalidArguments` by field, or another `ToolError`."""
        for found in await self._toolbox.held([tool]):
            if found.name == tool:
                return await preview_call(found, arguments, ThreadFiles(self._pool, thread_id))
        raise ToolError(f"The tool {tool} is not available just now.")

    def can_perform(self, channel: str, path: tuple[str, ...] | list[str], tool: str) -> bool:
        """Whether the config still leads to the agent and tool of an `Action` that was proposed earlier."""
        role: AgentRole | TeamRole | None = self._root(channel).role
        for name in path:
            members = role.members if isinstance(role, TeamRole) else ()
            role = next((member for member in members if member.name == name), None)
        return isinstance(role, AgentRole) and self._toolbox.could_hold(role.tools, tool)

    def _root(self, channel: str) -> Supervisor:
        return self._roots[self._config.channel(channel).team]

    async def _background(self, take: Take, root: Supervisor) -> Background:
        budget = self._config.limits.history_tokens
        thread = await recall(self._pool, take.turn, budget, partial(summarize, take, root.model))
        return {"thread": thread, "memories": await take.memories.all(), "now": local_time(take.turn.asker)}


def _with_reasons(result: Result) -> str:
    if not result.caps:
        return result.text
    text = result.text or "I have no result to show."
    if text.count("```") % 2:
        text += "\n```"
    return paragraphs(text, f"_Stopped early: {'; '.join(result.caps)}._")
