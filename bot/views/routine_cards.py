"""Routines in Slack: the first message of a run, the message about a pause, and the list in Home."""

from bot.notices.routine import Routine, RoutinePaused, RoutineRun, RoutineUnposted
from bot.slack.markup import escape
from bot.views.blocks import (
    Block,
    Button,
    MessageBody,
    View,
    actions,
    button,
    context,
    header,
    in_channel,
    labelled,
    literal,
    mention,
    modal,
    notification,
    numbers,
    reveal_hidden,
    section,
    when,
)
from graph.text import shorten

_TITLE_CHARS = 300
# At three blocks each, this leaves half of Home to the other lists.
_MOST_IN_HOME = 15


def run_root(run: RoutineRun) -> MessageBody:
    routine = run.routine
    facts = [f"Routine {routine.id}", escape(run.schedule)]
    if run.late_for:
        facts.append(f"*Late:* it was due {when(run.late_for)}")
    elif routine.is_wanted_now:
        facts.append("Run on request")
    title = shorten(" ".join(routine.request.split()), _TITLE_CHARS)
    text = f"{'Late routine' if run.late_for else 'Routine'}: {title}"
    return {"text": notification(text), "blocks": [literal(f"🔁 {title}"), context(" · ".join(facts))]}


def paused(notice: RoutinePaused | RoutineUnposted) -> MessageBody:
    routine = notice.routine
    owner, reason = mention(routine.owner), escape(routine.pause_reason or "")
    blocks = [
        section(f"⏸️ *Routine {routine.id} of {owner} {in_channel(routine.channel)} is paused.* {reason}"),
        _request(routine),
        context("Whoever resumes it becomes its owner, and it works with their rights and their allowance."),
        actions(_button("Adopt and resume", Button.ADOPT_ROUTINE, routine), _remove(routine)),
    ]
    return {"text": notification(f"A routine is paused. {routine.pause_reason}"), "blocks": blocks}


def settled(outcome: str, by: str) -> MessageBody:
    """Replaces the message about a pause, once someone has resumed or removed the routine."""
    return {"text": outcome, "blocks": [section(f"{outcome} {mention(by)} saw to it.")]}


def refusal_modal(why: str) -> View:
    return modal("Nothing has changed", [literal(why)])


def home_section(routines: list[tuple[Routine, str]], viewer: str) -> list[Block]:
    """Each routine comes with its schedule in words."""
    blocks = [header("Routines")]
    for routine, schedule in routines[:_MOST_IN_HOME]:
        blocks += _home_entry(routine, schedule, viewer)
    if not routines:
        blocks.append(context("None yet. Ask me for one: “Every Monday at 9, post last week's numbers.”"))
    elif (more := len(routines) - _MOST_IN_HOME) > 0:
        blocks.append(context(f"And {more} more. Ask me to list your routines, or a channel's."))
    return blocks


def _home_entry(routine: Routine, schedule: str, viewer: str) -> list[Block]:
    state = f"Next {when(routine.next_at)}" if routine.next_at else "Running"
    if routine.is_wanted_now or routine.phase in ("working", "waiting"):
        state = "Running now"
    elif routine.pause_reason:
        state = f"*Paused.* {escape(routine.pause_reason)}"
    facts = [f"Routine {routine.id} {in_channel(routine.channel)}", escape(schedule), state]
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


def _remove(routine: Routine) -> Block:
    return _button("Remove", Button.REMOVE_ROUTINE, routine) | {"style": "danger"}


def _button(label: str, action: Button, routine: Routine) -> Block:
    revision = [routine.revision] if action is Button.ADOPT_ROUTINE else []
    return button(label, action, numbers(routine.id, *revision))
