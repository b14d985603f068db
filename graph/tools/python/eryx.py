"""The fallback on Python 3.12 and later: pyeryx, which is CPython compiled to WebAssembly."""

import base64
import json
import sys
from importlib.resources import files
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

# pyeryx is installed only here. The assertion also tells mypy to skip the file elsewhere.
assert sys.version_info >= (3, 12)

_ABILITIES = (
    "The sandbox is CPython 3.14 in WebAssembly, with the standard library. It lacks third-party packages "
    "(no numpy, pandas or pytest), threads, subprocesses and time-zone data. Write tests with unittest or "
    "assert. In place of asyncio.run(), use await at the top level. If code fails only for lack of one of "
    "these, say that it could not be run here, not that it is wrong."
)
_MOUNT = "/shared"
# A writable mount would have no limit on its size, so the code works in memory and its files come back.
_DRIVER = """
import base64, filecmp, json, pathlib, shutil

async def run(code, mount, directory):
    os.chdir(directory)
    for name in os.listdir(mount):
        shutil.copyfile(f"{mount}/{name}", name)
    host_main, problem = sys.modules["__main__"], None
    try:
        for pending in execute(code):
            await pending
    except BaseException as error:
        problem = explain(error)
    finally:
        sys.modules["__main__"] = host_main
    written = {}
    for path in filter(pathlib.Path.is_file, pathlib.Path(directory).rglob("*")):
        name = str(path.relative_to(directory))
        if not (os.path.exists(f"{mount}/{name}") and filecmp.cmp(f"{mount}/{name}", path, shallow=False)):
            # A failed run's files are only mentioned, and it may have failed for lack of memory.
            written[name] = "" if problem else base64.b64encode(path.read_bytes()).decode()
    return json.dumps([problem, written])
"""
_RUNTIME_SECONDS = 30
_RUNTIME_MEMORY_MB = 768


async def _run(code: str, folder: Path, limits: SandboxLimits) -> CodeOutcome:
    # WebAssembly is what confines the code. The process is there because pyeryx cannot be cancelled.
    caps = Caps(seconds=limits.seconds + _RUNTIME_SECONDS, memory_mb=limits.memory_mb + _RUNTIME_MEMORY_MB)
    return await run_isolated(_execute, code, folder, limits, what="The code", caps=caps)


def _execute(code: str, folder: Path, limits: SandboxLimits) -> CodeOutcome:
    import eryx

    output = Output()
    # The working directory is in memory, and holds copies of the files beside what the code writes.
    disk_bytes = limits.written_mb * MB + sum(path.stat().st_size for path in folder.iterdir())
    sandbox = eryx.Sandbox(
        volumes=[(str(folder), _MOUNT, True)],
        on_stdout=output.write_bytes,
        on_stderr=output.write_bytes,
        resource_limits=eryx.ResourceLimits(
            execution_timeout_ms=int(limits.seconds * 1000),
            max_memory_bytes=limits.memory_mb * MB,
            max_vfs_bytes=disk_bytes,
        ),
    )
    guest = files(__package__).joinpath("guest.py").read_text(encoding="utf-8") + _DRIVER
    try:
        result = sandbox.execute(f"{guest}\nresult = await run({code!r}, {_MOUNT!r}, {WORKING_DIRECTORY!r})")
    except TimeoutError:
        return CodeOutcome(str(output), limits.out_of_time)
    except eryx.EryxError as error:
        return CodeOutcome(
            str(output), cut_error(f"The sandbox gave up: {str(error).strip().splitlines()[-1]}")
        )
    # The code could have made up this reply, so its size and its paths are checked here.
    problem, written = json.loads(str(result.result))
    for name, content in written.items():
        if (path := folder / name).resolve().is_relative_to(folder.resolve()) and ".." not in path.parts:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(base64.b64decode(content))
    return CodeOutcome(str(output), cut_error(str(problem)) if problem else None)


SANDBOX = Sandbox("pyeryx, CPython in WebAssembly without pandas", _ABILITIES, _run, FALLBACK_LIMITS)
