"""The team as its host sees it: give it a turn, and get an answer or a pause."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.runtime import RunControl
from langgraph.store.postgres.aio import AsyncPostgresStore
from langgraph.types import Overwrite

from graph.agents.handover import run_member
from graph.agents.supervisor import route_of
from graph.build import build_member, models_for
from graph.config.roster import ROOT, AgentRole, TeamRole, build_roster
from graph.config.schema import Config
from graph.environment import Environment
from graph.errors import ToolError
from graph.models.chat import Models
from graph.run.agent_tool import preview_call
from graph.run.citations import with_known_links
from graph.run.context import AgentContext, RunContext, local_time
from graph.run.first_release import released_transcripts
from graph.run.summarizer import summarize
from graph.run.transcript import conclusion
from graph.thread.files import ThreadFiles
from graph.thread.links import ThreadLinks
from graph.thread.memories import Memories
from graph.thread.notes import ThreadNotes
from graph.thread.postgres import Pool
from graph.thread.recall import recall
from graph.tools.mcp import Accounts
from graph.tools.tool import Tool
from graph.tools.toolbox import Toolbox, open_toolbox
from graph.tools.workers.fair_share import current_person
from graph.turn import Answer, Arguments, Paused, Preview, RunHooks, Turn


@asynccontextmanager
async def open_team(
    config: Config,
    environment: Environment,
    pool: Pool,
    tools: Sequence[Tool] = (),
    accounts: Accounts | None = None,
) -> AsyncIterator["Team"]:
    """`tools` are the host's own, which agents hold by name like any other."""
    async with (
        models_for(config, environment) as models,
        open_toolbox(config, environment, tools, accounts) as toolbox,
    ):
        yield Team(config, pool, toolbox, models, build_roster(config, environment, toolbox.host_tools))


class Team:
    def __init__(
        self, config: Config, pool: Pool, toolbox: Toolbox, models: Models, roster: dict[str, TeamRole]
    ) -> None:
        self._config = config
        self._pool = pool
        self._toolbox = toolbox
        self._roster = roster
        self._store = AsyncPostgresStore(pool)
        roots = {ROOT, *(channel.team for channel in config.channels.values())}
        self.roots = {name: build_member(roster[name], models, toolbox) for name in roots}
        """The compiled teams that channels talk to, by name."""

    async def take_turn(
        self,
        turn: Turn,
        host: RunHooks,
        checkpointer: BaseCheckpointSaver[Any],
        control: RunControl | None = None,
    ) -> Answer | Paused:
        """Begin a turn, or go on with it from its checkpoint. Raises `TurnFailed` if a model fails."""
        current_person.set(turn.asker.id)
        role = self._role(turn.channel)
        root, files = self.roots[role.name], ThreadFiles(self._pool, turn.thread_id, turn.private_tools)
        notes, memories = ThreadNotes(self._pool, turn.thread_id), Memories(self._store, turn)
        links = ThreadLinks(self._pool, turn.thread_id)
        run = RunContext(turn, host, self._config, self._toolbox, files, notes, memories, links)
        agent = AgentContext(run, root.name, root.model)
        config: RunnableConfig = {"configurable": {"thread_id": turn.checkpoint_thread, "asker": turn.asker}}
        start = await self._start(agent, checkpointer, config)
        graph = root.graph.copy({"checkpointer": checkpointer})
        state = await run_member(graph, start, agent, config, durability="sync", control=control)
        if (result := conclusion(state["messages"])) is None:
            return Paused()
        return Answer(await with_known_links(run, result.with_reasons()), route_of(role, state["messages"]))

    async def preview(self, thread_id: str, tool: str, arguments: Arguments) -> Preview:
        """Check edited arguments. Raises `InvalidArguments` by field, or another `ToolError`."""
        for found in (*self._toolbox.root_tools, *await self._toolbox.held([tool])):
            if found.name == tool:
                return await preview_call(found, arguments, ThreadFiles(self._pool, thread_id))
        raise ToolError(f"The tool {tool} is not available just now.")

    def can_perform(self, channel: str, path: tuple[str, ...] | list[str], tool: str) -> bool:
        """Whether the config still leads to the agent and tool of an `Action` that was proposed earlier."""
        if not path:
            return any(own.name == tool for own in self._toolbox.root_tools)
        role: AgentRole | TeamRole | None = self._role(channel)
        for name in path:
            members = role.members if isinstance(role, TeamRole) else ()
            role = next((member for member in members if member.name == name), None)
        return isinstance(role, AgentRole) and self._toolbox.could_hold(role.tools, tool)

    def _role(self, channel: str) -> TeamRole:
        return self._roster[self._config.channel(channel).team]

    async def _start(
        self, root: AgentContext, checkpointer: BaseCheckpointSaver[Any], config: RunnableConfig
    ) -> dict[str, Any] | None:
        """Fill in what the run knows, and return the graph's input: None to go on from a checkpoint."""
        run, turn = root.run, root.run.turn
        stored = await checkpointer.aget(config) if turn.may_have_begun else None
        values, messages = stored["channel_values"] if stored else {}, list[Any]()
        if values.get("turn") == turn.id:
            run.background, run.carried = values["background"], values["carried"]
            return None
        if values.get("turn_id") == turn.id:
            run.background = values["background"]
            messages, run.carried = await released_transcripts(checkpointer, turn)
        else:
            budget = self._config.limits.history_tokens
            thread = await recall(self._pool, turn, budget, partial(summarize, root))
            memories = await run.memories.all()
            run.background = {"thread": thread, "memories": memories, "now": local_time(turn.asker)}
        # Nothing of an earlier turn is kept, so one that was stopped leaves no unanswered calls behind.
        fresh = {"turn": turn.id, "background": run.background, "carried": run.carried, "opening": None}
        return fresh | {"messages": Overwrite(messages)}
