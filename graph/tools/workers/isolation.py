"""Call a function in a separate process, under hard time and memory caps.

This contains a runaway parser or query. It is no sandbox for other people's code. Workers are
kept warm and serve many threads, so a function must keep nothing of one call for the next.
"""

import asyncio
import atexit
import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, TypeVar, TypeVarTuple, cast

import psutil

from graph.errors import ToolError
from graph.tools.workers.fair_share import FairShare
from graph.tools.workers.isolated_worker import LENGTH

Result = TypeVar("Result")
Parameters = TypeVarTuple("Parameters")

MAX_WORKERS = 8
MAX_HEAVY_CALLS = 5
_WARM_WORKERS = 2
_WARM_MEMORY_MB = 400
_CHECK_SECONDS = 0.02
# Starting a worker costs as much as dozens of small queries, so a burst of them queues for the
# warm ones. A call that takes longer than this stops holding up that queue.
_SHORT_CALL_SECONDS = 0.25
_INHERITED = ("LANG", "LC_ALL", "LD_LIBRARY_PATH", "PATH", "TMPDIR")
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]);"
    "from graph.tools.workers.isolated_worker import serve; serve(int(sys.argv[2]))"
)

_workers = FairShare(MAX_WORKERS)
_heavy_calls = FairShare(MAX_HEAVY_CALLS)
_short_calls = FairShare(_WARM_WORKERS)
_idle: list["_Worker"] = []
# Linux kills a worker when the thread that started it ends, so this thread lasts as long as the bot.
_starter = ThreadPoolExecutor(1)


@dataclass(frozen=True)
class Caps:
    seconds: float = 120
    memory_mb: int = 2048
    heavy: bool = True
    """Heavy calls may fill only some of the workers, which leaves the rest for light ones."""


async def run_isolated(
    function: Callable[[*Parameters], Result], *arguments: *Parameters, what: str, caps: Caps | None = None
) -> Result:
    """Return `function(*arguments)`, or raise `ToolError`.

    `function` is defined at module level, and it and its packages' `__init__` import little.
    Arguments and result are pickled. `what` begins an error's sentence: "Reading report.pdf".
    """
    caps = caps or Caps()
    request = pickle.dumps((caps.seconds, pickle.dumps((function, arguments))))
    async with (
        _heavy_calls.slot() if caps.heavy else nullcontext(),
        _workers.slot(),
        AsyncExitStack() as short_call,
    ):
        if not caps.heavy:
            await short_call.enter_async_context(_short_calls.slot())
        worker = _warm_worker() or await _new_worker()
        try:
            outcome, value = await worker.call(request, what, caps, when_slow=short_call.aclose)
        except BaseException:
            worker.kill()
            raise
        _keep_or_kill(worker, is_sound=outcome != "failed")
    if outcome == "refused":
        raise ToolError(value)
    if outcome == "failed":
        raise ToolError(f"{what} failed: {value}")
    return cast(Result, value)


class _Worker:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        paths = json.dumps([os.path.abspath(path) for path in sys.path])  # noqa: PTH100
        with theirs:
            self.process = psutil.Popen(
                [sys.executable, "-I", "-c", _START, paths, str(theirs.fileno())],
                env={name: os.environ[name] for name in _INHERITED if name in os.environ} | {"TZ": "UTC"},
                cwd="/",
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                # Ctrl-C is for the bot, which lets its runs finish.
                start_new_session=True,
            )
        self._socket.setblocking(False)

    async def call(
        self, request: bytes, what: str, caps: Caps, when_slow: Callable[[], Awaitable[None]]
    ) -> tuple[str, Any]:
        too_slow = ToolError(f"{what} was stopped at the limit of {caps.seconds:g} seconds.")
        exchange = asyncio.create_task(self._exchange(request))
        start = time.monotonic()
        try:
            # Resident memory is watched from here because macOS ignores RLIMIT_AS, and on Linux
            # it counts address space that DuckDB and V8 reserve but never touch.
            while not (await asyncio.wait([exchange], timeout=_CHECK_SECONDS))[0]:
                elapsed = time.monotonic() - start
                if self.memory_mb() > caps.memory_mb:
                    raise ToolError(f"{what} was stopped at the limit of {caps.memory_mb:,} MB of memory.")
                if elapsed > caps.seconds:
                    raise too_slow
                if elapsed > _SHORT_CALL_SECONDS:
                    await when_slow()
            return exchange.result()
        except (EOFError, OSError):
            self.kill()
            if self.process.returncode == -signal.SIGALRM:
                raise too_slow from None
            raise ToolError(f"{what} crashed the separate process that it ran in.") from None
        finally:
            if exchange.cancel():
                # The socket must leave the loop's selector before its number can be reused.
                loop = asyncio.get_running_loop()
                loop.remove_reader(self._socket)
                loop.remove_writer(self._socket)

    async def _exchange(self, request: bytes) -> tuple[str, Any]:
        await asyncio.get_running_loop().sock_sendall(self._socket, LENGTH.pack(len(request)) + request)
        [length] = LENGTH.unpack(await self._receive(LENGTH.size))
        return cast(tuple[str, Any], pickle.loads(await self._receive(length)))

    async def _receive(self, length: int) -> bytearray:
        received = bytearray()
        while len(received) < length:
            wanted = min(length - len(received), 1 << 20)
            if not (part := await asyncio.get_running_loop().sock_recv(self._socket, wanted)):
                raise EOFError
            received += part
        return received

    def memory_mb(self) -> float:
        try:
            return self.process.memory_info().rss / 2**20
        except psutil.Error:
            return 0

    def kill(self) -> None:
        if self.process.poll() is None:
            # The worker leads its own group, so this also ends any process that it started.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self._socket.close()
        self.process.wait()


async def _new_worker() -> _Worker:
    return await asyncio.wrap_future(_starter.submit(_Worker))


def _warm_worker() -> _Worker | None:
    while _idle:
        worker = _idle.pop()
        if worker.process.poll() is None:
            return worker
        worker.kill()
    return None


def _keep_or_kill(worker: _Worker, *, is_sound: bool) -> None:
    if is_sound and len(_idle) < _WARM_WORKERS and worker.memory_mb() < _WARM_MEMORY_MB:
        _idle.append(worker)
    else:
        worker.kill()


@atexit.register
def stop_idle_workers() -> None:
    while _idle:
        _idle.pop().kill()
