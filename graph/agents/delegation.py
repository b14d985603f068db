"""One hand-over: guard it against loops, run the member as a subgraph, and bring its result back."""

import re
from contextlib import suppress
from dataclasses import replace

from langchain_core.messages import ToolCall, ToolMessage
from langgraph.errors import GraphInterrupt

from graph.agents.assignment import Assignment, LimitReached, Take
from graph.agents.gate import note_name
from graph.agents.loop import agent_loop
from graph.agents.member import Member
from graph.agents.transcript import answering, conclusion
from graph.errors import ToolError, TurnFailed
from graph.text.framing import Quote, abridge, clean, estimate_tokens
from graph.turn import Step

HANDOVER_SCHEMA = {
    "type": "object",
    "properties": {"task": {"type": "string"}, "final": {"type": "boolean", "default": False}},
    "required": ["task"],
}
LONG_RESULT_TOKENS = 600
DIGEST_TOKENS = 300  # About 200 words.
_NOTE_REFERENCE = re.compile(r"\{\{note:([\w-]+)\}\}")


def task_of(call: ToolCall) -> str:
    return clean(str(call["args"].get("task") or "")).strip()


def is_long(result: str) -> bool:
    return estimate_tokens(result) > LONG_RESULT_TOKENS


def check_handover(call: ToolCall, earlier: list[ToolCall], limit: int) -> None:
    """Test, fix, test again is fair. The same hand-over twice running, or a third time, is a loop."""
    same = [_gist(other) == _gist(call) for other in earlier]
    if same and (same[-1] or sum(same) >= 2):
        raise LimitReached(f"the same task was being handed to {call['name']} again and again")
    if len(earlier) >= limit:
        raise LimitReached(f"the work reached its limit of {limit} hand-overs")


async def delegate(parent: Assignment, call: ToolCall, member: Member, handed: list[Quote]) -> ToolMessage:
    take = parent.take
    task = task_of(call) or parent.task or clean(take.turn.request)
    step = Step(str(call["id"]), parent.step_id, "delegation", member.name, task, "working")
    assignment = Assignment(take, member, (*parent.path, member.name), step.id, task, handed)
    await take.host.report(step)
    try:
        state = await agent_loop().ainvoke({"messages": []}, {"run_name": member.name}, context=assignment)
    except GraphInterrupt:
        await take.host.report(replace(step, state="waiting"))
        raise
    except TurnFailed:
        await take.host.report(replace(step, state="failed"))
        raise
    result = conclusion(state["messages"])
    assert result is not None
    shown = result.text
    if is_long(result.text):
        name = note_name(member.name, call)
        await take.notes.save(name, result.text)
        shown = (
            f"{abridge(result.text, DIGEST_TOKENS)}\n[This is a digest of the note {name}. Name the note in "
            f"a task and the member reads all of it. Write {{{{note:{name}}}}} to put it in your answer.]"
        )
    if result.caps:
        shown += f"\n[Unfinished: {'; '.join(result.caps)}.]"
    await take.host.report(replace(step, state="failed" if result.caps else "done"))
    return answering(call, result, shown=shown)


async def fill_in_notes(take: Take, answer: str) -> str:
    """Replace each `{{note:name}}` with the note, so that a long result is not retold."""
    notes = {}
    for name in set(_NOTE_REFERENCE.findall(answer)):
        with suppress(ToolError):
            notes[name] = await take.notes.read(name)
    return _NOTE_REFERENCE.sub(lambda found: notes.get(found[1], found[0]), answer)


def _gist(call: ToolCall) -> tuple[str, str]:
    return call["name"], " ".join(task_of(call).casefold().split()).rstrip(".!。")
