"""What a server offers, and our tools for it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import mcp_types
from jsonschema import Draft7Validator, SchemaError
from jsonschema.validators import validator_for
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from graph.text import shorten
from graph.tools.mcp.server_address import ServerAddress
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments

FRESH_SECONDS = 60.0
"""How long a list is trusted. Not every server says when its tools change."""

_INSTRUCTION_CHARS = 10_000
_FIELDS_IN_USE = ("name", "title", "description", "annotations")

Call = Callable[[mcp_types.Tool, Arguments, ToolContext], Awaitable[str]]


@dataclass(frozen=True)
class Listing:
    tools: tuple[mcp_types.Tool, ...] = ()
    left_out: tuple[tuple[str, str], ...] = ()
    """Each malformed tool's name, and its flaw."""
    instructions: str = ""

    def offer(self, address: ServerAddress, call: Call) -> list[Tool]:
        async def brief(context: ToolContext) -> str:
            instructions = shorten(self.instructions, _INSTRUCTION_CHARS)
            return f"The {address.name} server says this about its tools:\n{instructions}"

        exempt = [pattern.removeprefix(f"{address.name}.") for pattern in address.config.exempt]
        return [
            Tool(
                f"{address.name}.{listed.name}",
                listed.description or listed.title or listed.name,
                listed.input_schema,
                partial(call, listed),
                brief=brief if self.instructions.strip() else None,
                risky=not (only_reads(listed) or any(fnmatchcase(listed.name, p) for p in exempt)),
                private=True,
            )
            for listed in self.tools
        ]


def only_reads(tool: mcp_types.Tool) -> bool:
    return bool(tool.annotations and tool.annotations.read_only_hint)


def split_valid_tools(page: dict[str, Any], version: str) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """Split one page of a tool list, as it came, into a sound page and the tools that had to go."""
    sound, left_out = [], []
    for listed in page.get("tools") or ():
        listed = listed if isinstance(listed, dict) else {}
        tool = {key: listed[key] for key in _FIELDS_IN_USE if listed.get(key) is not None}
        schema = listed.get("inputSchema")
        # Some model providers refuse an object schema that has no `properties`.
        tool["inputSchema"] = (
            {"type": "object", "properties": {}} | schema if isinstance(schema, dict) else schema
        )
        if flaw := _flaw(tool, page, version):
            left_out.append((shorten(str(tool.get("name", "a tool with no name")), 128), shorten(flaw, 200)))
        else:
            sound.append(tool)
    return page | {"tools": sound}, left_out


def _flaw(tool: dict[str, Any], page: dict[str, Any], version: str) -> str | None:
    try:
        validate_server_result("tools/list", version, page | {"tools": [tool]})
        # A provider would refuse every request that held such a schema. Patterns are JavaScript's, so
        # formats go unchecked.
        validator: Any = validator_for(tool["inputSchema"], Draft7Validator)  # Its stub lacks the argument.
        validator.check_schema(tool["inputSchema"], format_checker=None)
    except ValidationError as error:
        problem = error.errors()[0]
        return f"{'.'.join(map(str, problem['loc'][2:] or problem['loc']))}: {problem['msg']}"
    except SchemaError as error:
        return f"inputSchema{error.json_path[1:]}: {error.message}"
    return None
