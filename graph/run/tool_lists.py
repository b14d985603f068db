"""Which tools an agent may call, and which of those its prompt lists.

Small models call whatever they are shown, so a thread's tool is listed only if it may be of use.
The order is part of the prompt, which providers cache.
"""

from collections.abc import Sequence

from graph.config.roster import AgentRole, TeamRole
from graph.run.asking import ASK_PERSON_TOOL
from graph.run.context import AgentContext, RunContext
from graph.run.thread_tools import FORGET, READ_NOTE, REMEMBER, SEARCH_HISTORY
from graph.tools.tool import Tool
from graph.turn import ASK_PERSON

SPECIALIST_THREAD_TOOLS = (READ_NOTE, SEARCH_HISTORY)


async def held_tools(run: RunContext, patterns: Sequence[str]) -> list[Tool]:
    """The tools that an agent's config names, without those that are off in this turn."""
    turn, toolbox = run.turn, run.toolbox
    tools = [*await toolbox.held(patterns), *await toolbox.servers.personal_tools(patterns, turn)]
    return [tool for tool in tools if (turn.private_tools or not tool.private) and tool.is_offered(turn)]


async def usable_by_specialist(role: AgentRole, agent: AgentContext) -> list[Tool]:
    held = await held_tools(agent.run, role.tools)
    return _with_common_tools(agent.run, [*held, *SPECIALIST_THREAD_TOOLS])


def listed_for_specialist(
    role: AgentRole, run: RunContext, held: list[Tool], *, has_notes: bool
) -> list[Tool]:
    if role.model.routing == "json":
        return held
    has_history = bool(run.background["thread"]["conversation"])
    is_useful = {READ_NOTE.name: has_history or has_notes, SEARCH_HISTORY.name: has_history}
    useful = [tool for tool in SPECIALIST_THREAD_TOOLS if is_useful[tool.name]]
    return _with_common_tools(run, [*held, *useful])


async def usable_by_supervisor(role: TeamRole, agent: AgentContext) -> list[Tool]:
    run, members = agent.run, [member.name for member in role.members]
    # With nobody there, a watched message could write the channel's memory in its owner's name.
    memory = [REMEMBER, FORGET] if agent.is_root and run.turn.is_attended else []
    tools = [*memory, SEARCH_HISTORY, READ_NOTE]
    if role.model.routing == "json":  # A JSON reply carries one text, which is too little for other tools.
        return tools
    tools = _with_common_tools(run, tools, members)
    hosts = run.toolbox.root_tools if agent.is_root else []
    return [*tools, *(tool for tool in hosts if tool.name not in members and tool.is_offered(run.turn))]


async def listed_for_supervisor(role: TeamRole, agent: AgentContext, *, has_notes: bool) -> list[Tool]:
    run, is_partial = agent.run, agent.run.background["thread"]["is_partial"]
    # A member's long result becomes a note, which only such a supervisor goes on to read.
    may_get_notes = role.mode == "supervisor" and role.model.routing != "json"
    is_useful = {
        REMEMBER.name: run.turn.asker.is_full_member,
        FORGET.name: run.turn.asker.is_full_member and bool(run.background["memories"]),
        SEARCH_HISTORY.name: is_partial,
        READ_NOTE.name: has_notes or is_partial or may_get_notes,
    }
    return [tool for tool in await usable_by_supervisor(role, agent) if is_useful.get(tool.name, True)]


def _with_common_tools(run: RunContext, tools: list[Tool], members: Sequence[str] = ()) -> list[Tool]:
    """Add `load_skill` and `ask_person`. An operator's tool or member named `ask_person` replaces ours."""
    tools = [*tools, *run.toolbox.skills.tools]
    # A side turn cannot pause, so it cannot ask.
    can_ask = run.optional_hooks.ask and run.turn.is_attended and not run.turn.pending
    is_name_taken = ASK_PERSON in members or any(tool.name == ASK_PERSON for tool in tools)
    return [*tools, ASK_PERSON_TOOL] if can_ask and not is_name_taken else tools
