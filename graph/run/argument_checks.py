"""Check a call's arguments against its tool's JSON Schema."""

from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for
from referencing import Registry

from graph.errors import InvalidArguments, ToolError
from graph.text import shorten
from graph.tools.tool import Tool
from graph.turn import Arguments


def without_stray_nulls(tool: Tool, arguments: Arguments) -> Arguments:
    """Many models write null for an optional argument that they mean to leave out."""

    def is_stray(name: str) -> bool:
        field = tool.schema.get("properties", {}).get(name)
        kind = field.get("type") if isinstance(field, dict) else None
        return isinstance(kind, str) and kind != "null" and name not in tool.schema.get("required", ())

    return {name: value for name, value in arguments.items() if value is not None or not is_stray(name)}


def check_arguments(tool: Tool, arguments: Arguments) -> None:
    check_values(tool.name, tool.schema, arguments)


def check_values(name: str, schema: dict[str, Any], arguments: Arguments) -> None:
    """Raises `InvalidArguments`, with a problem for each field."""
    # With an empty registry, a `$ref` in an MCP server's schema cannot make us fetch a URL.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        errors = list(validator.iter_errors(arguments))
    except Exception as error:  # What a broken schema raises depends on how it is broken.
        raise ToolError(f"{name} cannot be used, because its schema is not valid.") from error
    problems: dict[str, str] = {}
    for found in errors:
        if found.absolute_path:
            problems.setdefault(str(found.absolute_path[0]), shorten(found.message, 200) + ".")
        elif found.validator == "required" and isinstance(required := found.validator_value, list):
            problems |= {name: "This is required." for name in required if name not in arguments}
        elif found.validator == "additionalProperties":
            known = schema.get("properties", {})
            problem = f"There is no such argument. Use: {', '.join(known) or 'none'}."
            problems |= {shorten(name, 60): problem for name in arguments if name not in known}
        else:
            problems.setdefault("arguments", shorten(found.message, 200) + ".")
    if problems:
        raise InvalidArguments(problems)
