"""Requests with the route that each should take or what its answer should hold, one JSON object a line."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

import webencodings
from pydantic import BaseModel, BeforeValidator, StringConstraints, ValidationError

from graph.config.hints import suggest
from graph.config.roster import BUILT_IN_AGENTS, WORKSPACE_AGENT
from graph.errors import SetupError

STARTER_CASES = Path(__file__).with_name("starter.jsonl")
_EXAMPLE = '{"request": "Sum the sales", "route": ["data_agent"], "expected": 1250}'

_Text = Annotated[str, StringConstraints(pattern=r"\S")]


class EarlierMessage(BaseModel, frozen=True):
    role: Literal["user", "assistant"]
    content: str


class Case(BaseModel, frozen=True, coerce_numbers_to_str=True):
    """Other keys are ignored."""

    request: _Text
    route: tuple[str, ...] | None = None
    """Empty for a direct reply. None if any route will do."""
    expected: Annotated[tuple[_Text, ...], BeforeValidator(lambda v: v if isinstance(v, list) else [v])] = ()
    """The answer must hold all of these."""
    earlier: tuple[EarlierMessage, ...] = ()
    files: tuple[Path, ...] = ()


def read_cases(path: Path, members: Collection[str]) -> list[Case]:
    try:
        # Not `splitlines`, which also splits at separators that JSON allows inside a string.
        lines = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")[0].split("\n")
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    cases = [_case(line, path, n, members) for n, line in enumerate(lines, 1) if line.strip()]
    if not cases:
        raise SetupError(f"{path} has no cases. Write one a line, such as {_EXAMPLE}.")
    return cases


def starter_cases(members: Collection[str]) -> list[Case]:
    """The built-in cases that go to members which this team has."""
    cases = read_cases(STARTER_CASES, [*BUILT_IN_AGENTS, WORKSPACE_AGENT])
    usable = [case for case in cases if all(name in members for name in case.route or ())]
    if not any(case.route for case in usable):
        raise SetupError(
            f"The built-in cases are for the built-in agents. Give a file of lines like {_EXAMPLE}."
        )
    return usable


def _case(line: str, path: Path, number: int, members: Collection[str]) -> Case:
    place, advice = f"{path}, line {number}", f"expected a JSON object such as {_EXAMPLE}."
    try:
        case = Case.model_validate_json(line)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise SetupError(f"{place}: {advice} {key}{': ' * bool(key)}{problem['msg']}.") from None
    if case.route is None and not case.expected:
        raise SetupError(f'{place}: {advice} It needs "route" or "expected".')
    for name in case.route or ():
        if name not in members:
            raise SetupError(f'{place}: the team has no member "{name}". {suggest(name, members)}')
    files = tuple(path.parent / file for file in case.files)
    for file in files:
        if not file.is_file():
            raise SetupError(f"{place}: there is no file {file}. A path starts at the folder of the cases.")
    return case.model_copy(update={"files": files})
