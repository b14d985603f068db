"""The start of an agent's prompt: what it is told before its first call."""

from collections.abc import Sequence
from typing import Any, TypedDict

from graph.prompts import paragraphs, prompt
from graph.run.context import AgentContext, RunContext
from graph.text.framing import Quote, abridge, estimate_tokens, material, quote


class Opening(TypedDict):
    """Kept in the agent's state, because caches and some providers need it unchanged for a whole task."""

    system: str
    opening: list[Quote]
    closing: str
    tools: list[dict[str, Any]]


async def write_opening(
    agent: AgentContext,
    instructions: str,
    contents: tuple[list[str], list[str]],
    extra: Sequence[Quote],
    tools: list[dict[str, Any]],
) -> Opening:
    """`contents` is the names of the thread's files and notes. Only the root sees the whole conversation."""
    run, turn, thread = agent.run, agent.run.turn, agent.run.background["thread"]
    files, notes = contents
    names = {"files in this thread": files, "notes in this thread, oldest first": notes}
    listing = [material(kind, "\n".join(listed)) for kind, listed in names.items() if listed]
    waiting = [material("action waiting for approval", abridge(text, 2000)) for text in turn.pending]
    if agent.is_root:
        quotes = [*extra, *thread["conversation"], *listing, *waiting, run.request()]
    else:
        in_full = await _notes_in_full(run, notes) if agent.model.config.routing == "json" else []
        # The previous answer comes whole, so that "email that" does not depend on how the task is worded.
        recent = [*thread.get("remarks", ()), *thread["previous_answer"], *thread["work_logs"]]
        quotes = [*listing, *extra, *in_full, *recent, *agent.handed, *waiting, run.request()]
        quotes.append(quote("task", agent.task))
    is_limited = not turn.private_tools and run.toolbox.has_private_tools
    skills = run.toolbox.skills.catalogue if tools and run.toolbox.skills.tools else ""
    return {
        "system": paragraphs(instructions, skills, turn.setting, run.config.channel(turn.channel).prompt),
        "opening": [*run.background["memories"], *quotes],
        "closing": paragraphs(
            prompt("private_tools_off") if is_limited else "", prompt("side_turn") if waiting else ""
        ),
        "tools": tools,
    }


async def _notes_in_full(run: RunContext, names: list[str]) -> list[Quote]:
    """For a model that cannot call `read_note`: the latest notes, as far as the budget goes."""
    room, notes = run.config.limits.history_tokens, list[Quote]()
    for name in reversed(names):
        text = await run.notes.read(name)
        if notes and estimate_tokens(text) > room:
            break
        notes.insert(0, material("note", abridge(text, room), name=name))
        room -= estimate_tokens(text)
    return notes
