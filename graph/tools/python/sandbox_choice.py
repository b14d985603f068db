"""Decide which sandbox is in force, by trying the native one."""

import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
from dataclasses import replace
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path

from graph.tools.python import native
from graph.tools.python.sandbox import Sandbox

if sys.version_info >= (3, 12):
    from graph.tools.python.eryx import SANDBOX as FALLBACK
else:
    from graph.tools.python.monty import SANDBOX as FALLBACK

# Every attempt is on a file, a listener or a process that the self-test has itself just made.
_SELF_TEST = """
import _socket, importlib.util, os

def must_refuse(what, attempt):
    try:
        attempt()
    except PermissionError:
        return
    raise RuntimeError("code could " + what)

must_refuse("read a file outside", lambda: open({outside!r}))
must_refuse("change a file outside", lambda: open({outside!r}, "a"))
must_refuse("connect to a listener", lambda: _socket.socket().connect({address!r}))
must_refuse("open a Unix socket", lambda: _socket.socket(_socket.AF_UNIX))
must_refuse("start a process", lambda: os.fork() or os._exit(0))
open("inside", "w").close()
assert importlib.util.find_spec("pandas"), "pandas cannot be imported"
"""
_LIBRARIES = "pandas, pyarrow.dataset, pyarrow.parquet, openpyxl, pytest, matplotlib.pyplot"


@cache
def sandbox_in_force() -> Sandbox:
    """The first call blocks for about a tenth of a second."""
    if problem := self_test():
        return replace(FALLBACK, fallback_reason=problem)
    threading.Thread(target=_compile_libraries, daemon=True).start()
    return native.SANDBOX


def self_test() -> str | None:
    """Why the native sandbox cannot be used here, if it cannot."""
    if sys.platform != "linux":
        return "this is not Linux"
    limits = native.SANDBOX.limits
    try:
        with tempfile.TemporaryDirectory() as root, socket.create_server(("127.0.0.1", 0)) as listener:
            outside, folder = Path(root, "outside"), Path(root, "home", "work")
            outside.touch()
            folder.mkdir(parents=True)
            result = subprocess.run(
                native.launch_command(folder, limits),
                env=native.launch_environment(folder),
                cwd=folder,
                input=_SELF_TEST.format(outside=str(outside), address=listener.getsockname()),
                capture_output=True,
                text=True,
                timeout=limits.seconds,
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"the self-test could not run ({error})"
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
        return f"the self-test failed ({cause})"
    return None


def _compile_libraries() -> None:
    """Confined code cannot save bytecode, so after a new install every run would compile pandas again."""
    if not Path(cache_from_source(f"{sysconfig.get_path('purelib')}/matplotlib/pyplot.py")).exists():
        command = [sys.executable, "-I", "-c", f"import {_LIBRARIES}"]
        # Given no usable folder for its settings, matplotlib leaves nothing behind.
        subprocess.run(command, env={"MPLCONFIGDIR": "/dev/null"}, capture_output=True)
