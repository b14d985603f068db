"""The sandbox on Linux: the bot's own CPython and libraries, in a process that `launcher` confines."""

import asyncio
import math
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

import psutil

from graph.tools.files.sizes import MB
from graph.tools.python.outputs import entries_under
from graph.tools.python.sandbox import CodeOutcome, Output, Sandbox, SandboxLimits
from graph.tools.tables.fonts import find_cjk_font

MAX_ENTRIES = 20_000

_ABILITIES = (
    f"The sandbox is CPython {sys.version_info.major}.{sys.version_info.minor} with pandas, numpy, "
    "matplotlib, pyarrow, openpyxl and pytest. Nothing can be installed, and there are no subprocesses: "
    "run tests with pytest.main([...]), only once in a run, as a second call would test the old imports. "
    "Save a chart with savefig. To change a ZIP of sources, unpack it, edit, test and write a new ZIP, all "
    "in one run."
)
_CHECK_SECONDS = 0.1
# Each thread of a numerical library, and each of Arrow's own arenas, would use up address space.
_SETTINGS = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "ARROW_IO_THREADS": "2",
    "LANG": "C.UTF-8",
    "MALLOC_ARENA_MAX": "2",
    "MPLBACKEND": "agg",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTEST_ADDOPTS": "-p no:cacheprovider",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "TZ": "UTC",
    "USER": "sandbox",
}


def launch_command(folder: Path, limits: SandboxLimits) -> list[str]:
    """The process may write to `folder` and to its parent, which is its home and its temporary folder."""
    caps = (math.ceil(limits.seconds), limits.memory_mb * MB, limits.written_mb * MB)
    launcher = Path(__file__).with_name("launcher.py")
    return [sys.executable, "-I", "-u", "-X", "utf8", str(launcher), str(folder.parent), *map(str, caps)]


def launch_environment(folder: Path) -> dict[str, str]:
    inherited = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    return _SETTINGS | inherited | dict.fromkeys(("HOME", "MPLCONFIGDIR", "TMPDIR"), str(folder.parent))


async def _run(code: str, folder: Path, limits: SandboxLimits) -> CodeOutcome:
    await asyncio.to_thread(_write_settings, folder.parent)
    process = await asyncio.create_subprocess_exec(
        *launch_command(folder, limits),
        env=launch_environment(folder),
        cwd=folder,
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        start_new_session=True,
    )
    assert process.stdin
    process.stdin.write(code.encode())
    process.stdin.close()
    output, error = Output(), Output()
    ending = asyncio.gather(process.wait(), _collect(process.stdout, output), _collect(process.stderr, error))
    excess = None
    try:
        async with asyncio.timeout(limits.seconds):
            while not (excess or ending.done()):
                await asyncio.wait([ending], timeout=_CHECK_SECONDS)
                excess = await asyncio.to_thread(_disk_excess, process.pid, folder.parent, limits)
    except TimeoutError:
        excess = limits.out_of_time
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await ending
    return CodeOutcome(str(output), excess or str(error) or _describe_exit(process.returncode or 0))


def _write_settings(home: Path) -> None:
    # pytest would otherwise look for its settings in the folders above, which it may not read.
    (home / "pytest.ini").touch()
    if font := find_cjk_font(("/usr/share/fonts", "/usr/local/share/fonts")):
        (home / "matplotlibrc").write_text(f"font.family: DejaVu Sans, {font[0]}\n")


async def _collect(stream: asyncio.StreamReader | None, output: Output) -> None:
    while stream and (data := await stream.read(1 << 16)):
        output.write_bytes(data)


def _disk_excess(pid: int, home: Path, limits: SandboxLimits) -> str | None:
    """The kernel limits the size of each file, but not their number or their sum."""
    size = 0
    try:
        for count, (_, status) in enumerate(entries_under(home)):
            if count == MAX_ENTRIES:
                return f"The code was stopped at the limit of {MAX_ENTRIES:,} files and folders."
            size += status.st_size
    except OSError as error:
        return f"The code was stopped, because its files could not be measured: {error.strerror}."
    written = size - limits.input_mb * MB
    # A deleted file takes up room for as long as it is open, and only these counters show it.
    with suppress(psutil.Error, AttributeError):
        counters = psutil.Process(pid).io_counters()
        written = max(written, counters.write_bytes, counters.write_chars)
    if written > limits.written_mb * MB:
        return f"The code was stopped at the limit of {limits.written_mb} MB of writing."
    return None


def _describe_exit(status: int) -> str | None:
    if status < 0:
        return f"The code crashed: {signal.strsignal(-status)}."
    return f"The code exited with status {status}." if status else None


SANDBOX = Sandbox("CPython with pandas, confined by Landlock and seccomp", _ABILITIES, _run, SandboxLimits())
