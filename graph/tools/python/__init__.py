"""`run_python`: code that a model wrote runs in a sandbox, and never unconfined."""

import asyncio
from contextlib import suppress

from graph.environment import Environment
from graph.errors import ToolError
from graph.text import storable
from graph.tools.files.cache import run_folder
from graph.tools.python.inputs import copy_inputs, guess_encodings
from graph.tools.python.outputs import MAX_SHARED_FILES, share_outputs, written_files
from graph.tools.python.sandbox import Sandbox
from graph.tools.python.sandbox_choice import sandbox_in_force
from graph.tools.tool import Tool, ToolContext
from graph.tools.workers.fair_share import FairShare
from graph.turn import Arguments

__all__ = ["python_tools", "sandbox_in_force"]

MAX_RUNS_AT_ONCE = 4
_SCHEMA = {
    "type": "object",
    "properties": {"code": {"type": "string", "description": "A whole script. Print what you want to see."}},
    "required": ["code"],
    "additionalProperties": False,
}


def python_tools(environment: Environment, sandbox: Sandbox | None = None) -> list[Tool]:
    sandbox = sandbox or sandbox_in_force()
    limits, cache_dir, runs = sandbox.limits, environment.cache_dir, FairShare(MAX_RUNS_AT_ONCE)

    async def run(arguments: Arguments, context: ToolContext) -> str:
        code = storable(arguments["code"])
        async with runs.slot(), run_folder(cache_dir, context.files.thread_id) as home:
            folder = home / "work"
            await asyncio.to_thread(folder.mkdir)
            inputs = await copy_inputs(code, context.files, cache_dir, folder, limits.input_mb)
            outcome = await sandbox.run(code, folder, limits)
            if outcome.error is None:
                notes = await share_outputs(folder, inputs, context)
                report = _lines(inputs.note, outcome.output, *notes)
                return report or "The code ran without error and printed nothing."
            notes = [outcome.error]
            if "MemoryError" in outcome.error.rstrip().rpartition("\n")[2]:
                notes.append(f"A run may use {limits.memory_mb:,} MB of memory.")
            if "UnicodeDecodeError" in outcome.error:
                with suppress(ToolError):
                    notes += await guess_encodings(code, cache_dir, context)
            with suppress(OSError):
                if await asyncio.to_thread(written_files, folder, inputs):
                    notes.append("The files that this run wrote were not kept.")
            raise ToolError(_lines(inputs.note, outcome.output, *notes))

    description = (
        "Run Python in a sandbox and get what it prints. Each run starts afresh. This thread's files are in "
        "the working directory: open them by name, or import the .py ones. If the run succeeds, up to "
        f"{MAX_SHARED_FILES} files that it wrote there are kept and shared in the thread. There is no "
        f"network, and a run may take {limits.seconds:g} seconds and {limits.memory_mb:,} MB. "
        f"{sandbox.abilities}"
    )
    return [Tool("run_python", description, _SCHEMA, run, evidence="code")]


def _lines(*parts: str) -> str:
    return storable("\n".join(part.rstrip() for part in parts if part.strip()))
