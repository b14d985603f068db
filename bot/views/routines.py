"""Routines in Slack: the first message of a run, word of a pause, and the list in Home."""

from bot.notices.routine import Routine, RoutinePaused, RoutineRun, RoutineUnposted
from bot.slack.thread_ids import is_direct
from bot.views.blocks import (
    Block,
    Button,
    Message,
    actions,
    button,
    context,
    escape,
    labelled,
    literal,
    mention,
    notification,
    numbers,
    reveal_hidden,
    section,
    when,
)
from graph.text import shorten

_TITLE_CHARS = 300


def run_root(run: RoutineRun) -> Message:
    routine = run.routine
    facts = [f"Routine {routine.id}", escape(run.schedule)]
    if run.late_for:
        facts.append(f"*Late:* it was due {when(run.late_for)}")
    elif routine.is_wanted_now:
        facts.append("Run on request")
    title = shorten(" ".join(routine.request.split()), _TITLE_CHARS)
    text = f"{'Late routine' if run.late_for else 'Routine'}: {title}"
    return {"text": notification(text), "blocks": [literal(f"🔁 {title}"), context(" · ".join(facts))]}


def paused(notice: RoutinePaused | RoutineUnposted) -> Message:
    routine = notice.routine
    reason = escape(routine.pause_reason or "")
    blocks = [
        section(
            f"⏸️ *Routine {routine.id} of {mention(routine.owner)} {_place(routine)} is paused.* {reason}"
        ),
        _request(routine),
        context("Whoever resumes it becomes its owner, and it works with their rights and their allowance."),
        actions(_button("Adopt and resume", Button.ADOPT_ROUTINE, routine), _remove(routine)),
    ]
    return {"text": notification(f"A routine is paused. {routine.pause_reason}"), "blocks": blocks}


def home_entry(routine: Routine, schedule: str, viewer: str) -> list[Block]:
    state = f"Next {when(routine.next_at)}" if routine.next_at else "Running"
    if routine.pause_reason:
        state = f"*Paused.* {escape(routine.pause_reason)}"
    facts = [f"Routine {routine.id} {_place(routine)}", escape(schedule), state]
    if routine.last_outcome:
        facts.append(f"Last run: {routine.last_outcome}")
    if routine.owner != viewer:
        facts.append(f"Owned by {mention(routine.owner)}")
        buttons = [_button("Adopt and resume", Button.ADOPT_ROUTINE, routine)]
    else:
        switch = (
            ("Resume", Button.RESUME_ROUTINE) if routine.pause_reason else ("Pause", Button.PAUSE_ROUTINE)
        )
        buttons = [
            _button("Run now", Button.RUN_ROUTINE, routine),
            _button(*switch, routine),
            _remove(routine),
        ]
    return [_request(routine), context(" · ".join(facts)), actions(*buttons)]


def _request(routine: Routine) -> Block:
    """In full, since whoever adopts a routine answers for it."""
    return labelled([("Request", reveal_hidden(routine.request))])


def _place(routine: Routine) -> str:
    return "in a direct message" if is_direct(routine.channel) else f"in <#{routine.channel}>"


def _remove(routine: Routine) -> Block:
    return _button("Remove", Button.REMOVE_ROUTINE, routine) | {"style": "danger"}


def _button(label: str, action: Button, routine: Routine) -> Block:
    return button(label, action, numbers(routine.id, routine.revision))
