"""The root supervisor's tools for routines."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from bot.approvals.refusals import Refused
from bot.routines.management import RoutineDraft, Routines
from bot.routines.routine_store import describe, schedule_of
from bot.routines.schedule import Schedule
from bot.runs.run import open_runs
from bot.slack.client import SlackError
from bot.slack.thread_ids import ThreadKey, is_direct
from graph.errors import ToolError
from graph.thread.files import ThreadFiles
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments, Preview, Turn

_REQUEST_CHARS = 2500
_SCHEDULE_SCHEMA = {
    "type": "object",
    "properties": {
        "request": {"type": "string", "minLength": 1, "maxLength": _REQUEST_CHARS},
        "cron": {"type": "string", "description": "Five fields, or YYYY-MM-DD HH:MM for once."},
        "time_zone": {"type": "string"},
        "replaces": {"type": "integer", "description": "A routine to edit."},
    },
    "required": ["request", "cron"],
}
_ID_SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}


@dataclass(frozen=True)
class RoutineTools:
    routines: Routines

    def all(self) -> list[Tool]:
        routines = self.routines
        return [
            Tool(
                "schedule_routine",
                "Do a request later or regularly, here. Word it to stand alone, without the timing.",
                _SCHEDULE_SCHEMA,
                self._schedule,
                self._preview,
                risky=True,
                is_offered=lambda turn: _may_change(turn) and routines.config.limits.routines_per_person > 0,
            ),
            Tool(
                "list_routines",
                "List the routines, with their ids.",
                {},
                self._list,
                is_offered=self._has_any,
            ),
            self._change("run_routine", "Run a routine now.", routines.run_now),
            self._change("pause_routine", "Pause a routine.", routines.pause),
            self._change("resume_routine", "Resume a paused routine.", routines.resume),
            self._change("remove_routine", "Remove a routine.", routines.remove),
        ]

    def _has_any(self, turn: Turn) -> bool:
        """Another replica may have saved the first one a moment ago, so the word itself also counts."""
        known = self.routines.scheduler.channels_and_owners
        has_own = is_direct(turn.channel) and turn.asker.id in known
        return turn.channel in known or has_own or "routine" in turn.request.lower()

    async def _preview(self, arguments: Arguments, files: ThreadFiles) -> Preview:
        async with self.routines.pool.connection() as conn:
            runs = await open_runs(conn, files.thread_id)
        if not (runs and runs[0].rights):
            raise ToolError("The request for this routine has ended.")
        asker = runs[0].rights.asker
        draft = _draft(arguments, files, asker.id, asker.time_zone)
        with _as_tool_error():
            replaced = await self.routines.check(draft)
        schedule = draft.schedule
        times = islice(schedule.times_after(self.routines.scheduler.clock.now()), 3)
        facts = [
            f"{schedule.in_words()}.",
            "The next runs:" if schedule.repeats else "The one run:",
            *(f"• {schedule.local(time)}" for time in times),
            f"It posts here, and works with the rights and the allowance of {asker.name}.",
        ]
        if replaced:
            facts.append(f"It replaces routine {replaced.id}, and ends that one's standing approvals.")
            facts.append(f"Until now: {schedule_of(replaced).in_words()}, “{replaced.request}”")
        return Preview(tuple(facts), pins={"time_zone": schedule.time_zone})

    async def _schedule(self, arguments: Arguments, desk: ToolContext) -> str:
        draft = _draft(arguments, desk.files, desk.asker.id, desk.pins["time_zone"])
        with _as_tool_error():
            routine_id = await self.routines.save(draft)
        return f"Saved as routine {routine_id}: {draft.schedule.in_words()}."

    async def _list(self, arguments: Arguments, desk: ToolContext) -> str:
        with _as_tool_error():
            found = await self.routines.listed(desk.asker.id, _channel(desk))
        return "\n".join(map(describe, found)) or "There are no routines here."

    def _change(self, name: str, description: str, change: Callable[[str, int], Awaitable[str]]) -> Tool:
        async def run(arguments: Arguments, desk: ToolContext) -> str:
            with _as_tool_error():
                found = await self.routines.listed(desk.asker.id, _channel(desk))
                if arguments["id"] not in (routine.id for routine in found):
                    raise ToolError(f"There is no routine {arguments['id']} here.")
                return await change(desk.asker.id, int(arguments["id"]))

        return Tool(
            name,
            description,
            _ID_SCHEMA,
            run,
            is_offered=lambda turn: _may_change(turn) and self._has_any(turn),
        )


def _may_change(turn: Turn) -> bool:
    """A routine or a watch never makes or changes routines."""
    return turn.asker.is_full_member and turn.is_attended


def _draft(arguments: Arguments, files: ThreadFiles, owner: str, usual_zone: str) -> RoutineDraft:
    if not (request := arguments["request"].strip()):
        raise ToolError("A routine needs a request.")
    schedule = Schedule(
        " ".join(arguments["cron"].split()), arguments.get("time_zone", "").strip() or usual_zone
    )
    # Some models fill every optional number with 0.
    return RoutineDraft(
        ThreadKey.parse(files.thread_id), owner, request, schedule, arguments.get("replaces") or None
    )


def _channel(desk: ToolContext) -> str:
    return ThreadKey.parse(desk.files.thread_id).channel


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise ToolError(str(refusal)) from None
    except SlackError as error:
        raise ToolError(f"Slack wouldn't list the asker's channels ({error}).") from None
