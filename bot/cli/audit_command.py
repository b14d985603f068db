import csv
import json
import re
import sys
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any

import typer

from graph.errors import SetupError


class Format(StrEnum):
    TEXT = "text"
    CSV = "csv"
    JSONL = "jsonl"


TIME_HELP = "A date or time such as 2026-03-01 (UTC), or an age such as 7d."


def audit(
    since: Annotated[str | None, typer.Option(help=TIME_HELP)] = None,
    until: Annotated[str | None, typer.Option(help="Up to, but not including, this.")] = None,
    channel: Annotated[str | None, typer.Option(help="A channel id.")] = None,
    user: Annotated[str | None, typer.Option(help="The id of whoever acted or asked.")] = None,
    tool: Annotated[str | None, typer.Option(help="A tool's name.")] = None,
    event: Annotated[str | None, typer.Option(help="Such as requested, voted, refused or done.")] = None,
    approval: Annotated[int | None, typer.Option(help="One approval's id.")] = None,
    output: Annotated[
        Format, typer.Option("--format", help="csv and jsonl hold the arguments too.")
    ] = Format.TEXT,
) -> None:
    """Print the audit trail of approvals, oldest first."""
    import asyncio

    from bot.approvals.audit import EVENTS, FIELDS, entries
    from bot.database.stored_data import stored_data
    from bot.runtime.settings import load_settings

    if event and event not in EVENTS:
        raise SetupError(f"--event {event} is not an event: choose from {', '.join(EVENTS)}.")
    start, end = parse_time("--since", since), parse_time("--until", until)
    spreadsheet = csv.writer(sys.stdout)

    async def export() -> None:
        async with stored_data(load_settings()) as pool, pool.connection() as conn:
            if output is Format.CSV:
                spreadsheet.writerow(FIELDS)
            async for entry in entries(
                conn,
                since=start,
                until=end,
                channel=channel,
                user=user,
                tool=tool,
                event=event,
                approval_id=approval,
            ):
                entry["at"] = entry["at"].astimezone(UTC).isoformat(timespec="milliseconds")
                if output is Format.CSV:
                    spreadsheet.writerow(map(_cell, entry.values()))
                else:
                    print(json.dumps(entry, ensure_ascii=False) if output is Format.JSONL else _line(entry))

    asyncio.run(export())


def parse_time(option: str, text: str | None) -> datetime | None:
    from graph.config.schema import parse_duration

    if text is None:
        return None
    try:
        moment = (
            datetime.now(UTC) - parse_duration(text) if text[-1:].islower() else datetime.fromisoformat(text)
        )
    except (ValueError, OverflowError):
        raise SetupError(f"{option} {text} is not a time. {TIME_HELP}") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _cell(value: Any) -> Any:
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    # A spreadsheet would run it as a formula.
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value


def _line(entry: dict[str, Any]) -> str:
    line = "{at}  {channel}  #{approval_id} r{revision}  {tool}  {event}".format_map(entry)
    by = f" by {entry['actor']}" if entry["actor"] else ""
    return line + by + (f"  {entry['note']!r}" if entry["note"] else "")
