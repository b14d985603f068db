"""What a member below the root is told. It is never shown a supervisor's transcript."""

from graph.agents.assignment import Assignment, Take
from graph.agents.member import listing
from graph.prompts import prompt
from graph.text.framing import Quote, abridge, estimate_tokens, material, quote


def briefing(assignment: Assignment, files: list[str], notes: list[str], *extra: Quote) -> list[Quote]:
    take = assignment.take
    # The previous answer comes whole, so that "email that" does not depend on how the task is worded.
    return [
        *take.background["memories"],
        *listing(files, notes),
        *extra,
        *take.background["thread"]["previous_answer"],
        *take.background["thread"]["work_logs"],
        *assignment.handed,
        *waiting_actions(take),
        take.request(),
        quote("task", assignment.task),
    ]


def waiting_actions(take: Take) -> list[Quote]:
    return [material("action waiting for approval", abridge(text, 2000)) for text in take.turn.pending]


def closing(take: Take) -> str:
    return prompt("side_turn") if take.turn.pending else ""


async def notes_in_full(take: Take, names: list[str]) -> list[Quote]:
    """For a model that cannot call `read_note`: the latest notes, as far as the budget goes."""
    room, notes = take.config.limits.history_tokens, list[Quote]()
    for name in reversed(names):
        text = await take.notes.read(name)
        if notes and estimate_tokens(text) > room:
            break
        notes.insert(0, material("note", abridge(text, room), name=name))
        room -= estimate_tokens(text)
    return notes
