"""Requests with the route that each should take, one JSON object a line."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import webencodings

from graph.config.hints import suggest
from graph.errors import SetupError

STARTER_CASES = Path(__file__).with_name("starter.jsonl")
_EXAMPLE = '{"request": "Sum the sales", "route": ["data_agent"]}'


@dataclass(frozen=True)
class Case:
    request: str
    route: tuple[str, ...]
    """Empty for a direct reply."""


def read_cases(path: Path, members: Collection[str]) -> list[Case]:
    """Keys other than `request` and `route` are ignored."""
    try:
        # Not `splitlines`, which also splits at separators that JSON allows inside a string.
        lines = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")[0].split("\n")
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    cases = [_case(line, f"{path}, line {n}", members) for n, line in enumerate(lines, 1) if line.strip()]
    if not cases:
        raise SetupError(f"{path} has no cases. Write one a line, such as {_EXAMPLE}.")
    return cases


def _case(line: str, place: str, members: Collection[str]) -> Case:
    try:
        parsed = json.loads(line)
    except ValueError:
        parsed = None
    match parsed:
        case {"request": str(request), "route": list(route)} if request.strip():
            for name in map(str, route):
                if name not in members:
                    raise SetupError(f'{place}: the team has no member "{name}". {suggest(name, members)}')
            return Case(request, tuple(route))
    raise SetupError(f"{place}: expected a JSON object such as {_EXAMPLE}.")
