"""The sandbox on Python 3.12 and later: pyeryx, which is CPython compiled to WebAssembly."""

import codecs
import sys
from importlib.resources import files
from pathlib import Path

from graph.errors import ToolError
from graph.tools.files.sizes import MB
from graph.tools.python.sandbox import WORKING_DIRECTORY, Limits, Outcome, Output, Sandbox
from graph.tools.workers.isolation import Caps, run_isolated

# pyeryx is installed only here. The assertion also tells mypy to skip the file elsewhere.
assert sys.version_info >= (3, 12)

_ABILITIES = (
    "The sandbox is CPython 3.14 in WebAssembly, with the standard library. It lacks third-party packages "
    "(no numpy, pandas or pytest), threads, subprocesses and time-zone data. Write tests with unittest or "
    "assert. In place of asyncio.run(), use await at the top level. If code fails only for lack of one of "
    "these, say that it could not be run here, not that it is wrong."
)
_MOUNT = "/shared"
_RUNTIME_SECONDS = 30
_RUNTIME_MEMORY_MB = 768


async def _run(code: str, folder: Path, limits: Limits) -> Outcome:
    # WebAssembly is what confines the code. The process is there because pyeryx cannot be cancelled.
    caps = Caps(seconds=limits.seconds + _RUNTIME_SECONDS, memory_mb=limits.memory_mb + _RUNTIME_MEMORY_MB)
    try:
        return await run_isolated(_execute, code, folder, limits, what="The code", caps=caps)
    except ToolError as error:
        return Outcome("", str(error))


def _execute(code: str, folder: Path, limits: Limits) -> Outcome:
    import eryx

    output = Output()
    decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def collect(data: bytes) -> None:
        output.write(decoder.decode(data))

    # The working directory is in memory, and holds copies of the files beside what the code writes.
    disk_bytes = limits.written_mb * MB + sum(path.stat().st_size for path in folder.iterdir())
    sandbox = eryx.Sandbox(
        volumes=[(str(folder), _MOUNT, True)],
        on_stdout=collect,
        on_stderr=collect,
        resource_limits=eryx.ResourceLimits(
            execution_timeout_ms=int(limits.seconds * 1000),
            max_memory_bytes=limits.memory_mb * MB,
            max_vfs_bytes=disk_bytes,
        ),
    )
    guest = files(__package__).joinpath("eryx_guest.py").read_text(encoding="utf-8")
    try:
        result = sandbox.execute(f"{guest}\nresult = await run({code!r}, {_MOUNT!r}, {WORKING_DIRECTORY!r})")
    except TimeoutError:
        return Outcome(str(output), limits.out_of_time)
    except eryx.EryxError as error:
        return Outcome(str(output), f"The sandbox gave up: {str(error).strip().splitlines()[-1]}")
    return Outcome(str(output), None if result.result is None else str(result.result))


SANDBOX = Sandbox(_ABILITIES, _run)
