"""`run_python`: code that a model wrote runs in a sandbox, and never on the host."""

import asyncio
import sys

from graph.errors import ToolError
from graph.text import shorten, storable
from graph.tools.python.folder import folder_for
from graph.tools.python.sandbox import Limits
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments

if sys.version_info >= (3, 12):
    from graph.tools.python.eryx import SANDBOX
else:
    from graph.tools.python.monty import SANDBOX

__all__ = ["python_tools"]

# Fewer than the heavy lane of `isolation` has, so endless loops cannot hold up the reading of files.
MAX_RUNS_AT_ONCE = 3
_MAX_ERROR_CHARS = 6_000
_SCHEMA = {
    "type": "object",
    "properties": {"code": {"type": "string", "description": "A whole script. Print what you want to see."}},
    "required": ["code"],
    "additionalProperties": False,
}


def python_tools(limits: Limits | None = None) -> list[Tool]:
    limits = limits or Limits()
    places = asyncio.Semaphore(MAX_RUNS_AT_ONCE)

    async def run(arguments: Arguments, desk: ToolContext) -> str:
        code = storable(arguments["code"])
        async with places, folder_for(code, desk.files) as folder:
            outcome = await SANDBOX.run(code, folder.path, limits)
        parts = [*folder.notes, outcome.output.rstrip(), _explain(outcome.error or "", limits)]
        report = storable("\n".join(part for part in parts if part))
        if outcome.error is not None:
            raise ToolError(report)
        return report or "The code ran without error and printed nothing."

    description = (
        "Run Python in a sandbox and get what it prints. Each run starts afresh. This thread's files are in "
        "the working directory: open() them by name, or import the .py ones. There is no network, and a run "
        f"may take {limits.seconds:g} seconds and {limits.memory_mb} MB. {SANDBOX.abilities}"
    )
    return [Tool("run_python", description, _SCHEMA, run, evidence="code")]


def _explain(error: str, limits: Limits) -> str:
    error = error.rstrip()
    if "MemoryError" in error.rpartition("\n")[2]:
        error += f"\nA run may use {limits.memory_mb} MB of memory."
    if len(error) <= _MAX_ERROR_CHARS:
        return error
    # A traceback names the exception last.
    return shorten(error, _MAX_ERROR_CHARS // 2) + error[-_MAX_ERROR_CHARS // 2 :]
