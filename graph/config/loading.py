"""Read `tower.toml`, and say in one line what is wrong with it."""

import tomllib
from pathlib import Path
from typing import Any, get_args, get_origin

import webencodings
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from graph.config.checks import check_config
from graph.config.hints import suggest
from graph.config.schema import Config
from graph.errors import SetupError

DEFAULT_PATH = Path("tower.toml")
_EXPECTED = {"tuple_type": "a list", "dict_type": "a table", "model_type": "a table"}


def load_config(path: Path | None) -> Config:
    """With no path, read `./tower.toml` if it is there."""
    if path is None and not DEFAULT_PATH.exists():
        return Config()
    path = path or DEFAULT_PATH
    try:
        content = path.read_bytes()
    except OSError as error:
        raise SetupError(f"Cannot read the config {path}: {error.strerror}. Check TOWER_CONFIG.") from error
    try:
        # A byte-order mark is heeded, since Windows PowerShell writes UTF-16.
        return parse_config(webencodings.decode(content, "utf-8", errors="strict")[0], path.parent)
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except SetupError as error:
        raise SetupError(f"{path}: {error}") from error


def parse_config(text: str, folder: Path | None = None) -> Config:
    try:
        config = Config.model_validate(tomllib.loads(text), context=folder)
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"This is not valid TOML: {error}.") from error
    except ValidationError as error:
        # Pydantic's own text quotes the value, which may be a secret put in the wrong place.
        raise SetupError(_explain(error.errors())) from None
    check_config(config)
    return config


def _explain(errors: list[ErrorDetails]) -> str:
    # A mistyped key also shows up as a missing one, and is the better thing to report.
    error = min(errors, key=lambda error: error["type"] != "extra_forbidden")
    *parents, last = error["loc"]
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        if parents[-2:-1] == ["approvals"] and isinstance(error["input"], dict):
            return f'{key}: put a tool name with a dot in quotes, as in [approvals."{parents[-1]}.{last}"].'
        return f"{key}: unknown key. {suggest(str(last), _keys_at(parents))}"
    if error["type"] == "literal_error":
        choices = error["ctx"]["expected"].split("'")[1::2]
        return f"{key}: unknown value. {suggest(str(error['input']), choices)}"
    if error["type"] == "missing":
        return f"{key}: this key is required."
    if expected := _EXPECTED.get(error["type"]):
        return f"{key}: this must be {expected}."
    return f"{key}: {error['msg'].removeprefix('Value error, ').replace('Input should', 'this must')}."


def _keys_at(location: list[str | int]) -> list[str]:
    shape: Any = Config
    for part in location:
        shape = get_args(shape)[1] if get_origin(shape) is dict else shape.model_fields[part].annotation
        if get_origin(shape) is not dict and get_args(shape):  # An optional table.
            shape = get_args(shape)[0]
    return list(shape.model_fields) if issubclass(shape, BaseModel) else []
