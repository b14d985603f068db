"""The fallback on Python 3.11: Monty, an interpreter for a subset of Python, in its own process."""

import ast
import asyncio
import sys
from pathlib import Path

from graph.tools.files.sizes import MB
from graph.tools.python.guest import cut_error
from graph.tools.python.sandbox import (
    FALLBACK_LIMITS,
    WORKING_DIRECTORY,
    CodeOutcome,
    Output,
    Sandbox,
    SandboxLimits,
)
from graph.tools.workers.isolation import Caps, run_isolated

# Monty is installed only here. The assertion also tells mypy to skip the file elsewhere.
assert sys.version_info < (3, 12)

_ABILITIES = (
    "The sandbox is Monty, a subset of Python. It has re, json, math, datetime, collections, itertools, "
    "functools, dataclasses, decimal, statistics, random, csv, pathlib and typing. It lacks third-party "
    "packages, unittest, heapq, enum, io, string, operator, sys.exit, yield, del, super(), @property, "
    "@staticmethod, custom exceptions, most special methods such as __len__ and __lt__, and re.sub with "
    "a function. Generator expressions run eagerly. Write tests as plain assert statements. If code fails "
    "only for lack of one of these, say that it could not be run here, not that it is wrong."
)
_RUNTIME_SECONDS = 30


async def _run(code: str, folder: Path, limits: SandboxLimits) -> CodeOutcome:
    # Monty hands over an exception's message whole, however long, so a worker receives it and cuts it.
    caps = Caps(seconds=limits.seconds + _RUNTIME_SECONDS)
    return await run_isolated(_execute, code, folder, limits, what="The code", caps=caps)


def _execute(code: str, folder: Path, limits: SandboxLimits) -> CodeOutcome:
    return asyncio.run(_interpret(code, folder, limits))


async def _interpret(code: str, folder: Path, limits: SandboxLimits) -> CodeOutcome:
    import pydantic_monty as monty

    output = Output()

    def collect(stream: str, text: str) -> None:
        output.write(text)

    files = monty.MountDir(
        host_path=folder,
        virtual_path=WORKING_DIRECTORY,
        mode="read-write",
        write_bytes_limit=limits.written_mb * MB,
    )
    # Monty's own clock ends the worker even if the bot has died, but does not count sleep.
    caps = monty.ResourceLimits(
        max_feed_duration_secs=limits.seconds + 1, max_memory=limits.memory_mb * MB, max_suspensions=100_000
    )
    try:
        with files:
            async with (
                monty.AsyncMonty(max_processes=1) as pool,
                pool.checkout(limits=caps) as session,
                asyncio.timeout(limits.seconds),
            ):
                await session.feed_run(
                    _printing_last_value(code), mount=files, cwd=WORKING_DIRECTORY, print_callback=collect
                )
    except TimeoutError:
        return CodeOutcome(str(output), limits.out_of_time)
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        return CodeOutcome(str(output), cut_error(error.display()))
    except monty.MontyError as error:
        return CodeOutcome(str(output), cut_error(f"The sandbox gave up: {error}"))
    return CodeOutcome(str(output))


def _printing_last_value(code: str) -> str:
    """Monty would hand a final expression's value to the host, where no cap applies. Print it inside."""
    try:
        statements = ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        statements = []  # Monty knows newer syntax than this Python, and reports the errors itself.
    if not statements or not isinstance(last := statements[-1], ast.Expr):
        return f"{code}\nNone"
    lines = code.encode().splitlines(keepends=True)  # Columns count bytes.
    line = lines[last.lineno - 1]
    lines[last.lineno - 1] = line[: last.col_offset] + b"_ = " + line[last.col_offset :]
    return b"".join(lines).decode() + "\nif _ is not None:\n    print(repr(_))"


SANDBOX = Sandbox("Monty, a subset of Python without pandas", _ABILITIES, _run, FALLBACK_LIMITS)
