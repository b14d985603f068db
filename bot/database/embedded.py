"""A private Postgres in the data folder, which runs for as long as any process is using it.

Everything is under `postgres/`, whose mode of 0700 is what keeps other users from the socket.
Three file locks coordinate its users. The kernel releases them however their holders die:

- `turn.lock` is held by whoever is starting, joining, leaving or stopping the server.
- `users.lock` is shared by the processes that use it.
- `server.lock` is inherited by the server's own processes.
"""

import asyncio
import fcntl
import logging
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psutil
from psycopg import pq

from bot.database.programs import Programs, find_programs, remove_copy, server_account
from graph.errors import SetupError

logger = logging.getLogger(__name__)

MAJOR_VERSION = "18"
_SOCKET = ".s.PGSQL.5432"
_LONGEST_SOCKET_PATH = 103  # bytes on macOS; Linux allows four more
_START_SECONDS = 120  # enough to replay the log after a crash
_STOP_SECONDS = 10
_WATCH_SECONDS = 0.5
_SERVER_SETTINGS = {
    "listen_addresses": "",
    "port": "5432",
    "unix_socket_directories": ".",
    "max_connections": "200",
    "io_method": "sync",
    # A failed statement may quote what people wrote.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}


@asynccontextmanager
async def embedded_postgres(data_dir: Path, *, durable: bool = True) -> AsyncIterator[str]:
    """Start the data folder's server or join it, and yield its URL. The last one out stops it.

    Without `durable` nothing is flushed to disk, which suits only data that will be thrown away.
    """
    server = _Server(data_dir, durable)
    # With one thread, leaving comes after a start that is still under way, even when cancelled.
    thread = ThreadPoolExecutor(1, thread_name_prefix="postgres")

    async def perform(step: Callable[[], None]) -> None:
        try:
            await asyncio.shield(asyncio.wrap_future(thread.submit(step)))
        except OSError as error:
            raise SetupError(
                f"The embedded Postgres cannot use {error.filename or data_dir} ({error.strerror}): "
                "set TOWER_DATA_DIR to a folder that you can write to."
            ) from error

    async def watch() -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            try:
                await perform(server.revive)
            except SetupError as error:
                logger.error("%s", error)
                await asyncio.sleep(10 * _WATCH_SECONDS)

    try:
        await perform(server.join)
        watcher = asyncio.create_task(watch())
        try:
            yield server.url
        finally:
            watcher.cancel()
    finally:
        try:
            await perform(server.leave)
        finally:
            thread.shutdown(wait=False)


class _Server:
    """One process's hold on the server. Every method blocks."""

    def __init__(self, data_dir: Path, durable: bool) -> None:
        self.home = data_dir.absolute() / "postgres"
        self.cluster = self.home / "cluster"
        self.log = self.home / "postgres.log"
        self.durable = durable
        self.url = ""
        self.held = ExitStack()

    def join(self) -> None:
        self.home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.home.mkdir(mode=0o700, exist_ok=True)
        if self.home.stat().st_mode & 0o077:
            raise SetupError(f"Other users can enter the database's folder: run chmod 700 '{self.home}'.")
        with self._lock("turn.lock") as turn:
            self.held.enter_context(self._lock("users.lock", fcntl.LOCK_SH))
            host = quote(str(self._socket_folder()))
            self.url = f"postgresql://threadtower@/postgres?host={host}&port=5432"
            self._ensure_running(turn)

    def revive(self) -> None:
        if not self._is_held("server.lock") and self._ping() == pq.Ping.NO_RESPONSE:
            logger.warning("The embedded Postgres has stopped; starting it again.")
            with self._lock("turn.lock") as turn:
                self._ensure_running(turn)

    def leave(self) -> None:
        # With the folder deleted, the server stops by itself.
        with self.held, suppress(FileNotFoundError):
            if not self.url:
                return
            with self._lock("turn.lock"):
                self.held.close()
                if not self._is_held("users.lock"):
                    self._stop()

    def _ensure_running(self, turn: int) -> None:
        deadline = time.monotonic() + _START_SECONDS
        started = False
        while (state := self._ping()) != pq.Ping.OK:
            if state == pq.Ping.NO_RESPONSE and not self._is_held("server.lock"):
                if started:
                    raise self._failure("did not start")
                self._start(turn)
                started = True
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready within {_START_SECONDS} s")
            time.sleep(0.02)

    def _start(self, turn: int) -> None:
        version = self.cluster / "PG_VERSION"
        major = version.read_text().strip() if version.exists() else MAJOR_VERSION
        programs = find_programs(major, server_account(self.home), self.home / "programs")
        if self.log.exists():
            self.log.replace(self.log.with_suffix(".previous.log"))
        if not self.cluster.exists():
            self._create_cluster(programs, turn)
        programs.hand_over(self.cluster)
        # No process of the last server is left, but Postgres would mistake a reused pid for one.
        for leftover in ("postmaster.pid", f"{_SOCKET}.lock"):
            (self.cluster / leftover).unlink(missing_ok=True)
        settings = _SERVER_SETTINGS if self.durable else {**_SERVER_SETTINGS, "fsync": "off"}
        options = [f"--{name}={value}" for name, value in settings.items()]
        with (
            self.log.open("ab") as log,
            self._lock("server.lock", leave_to_children=True) as alive,
            programs.reach(self.cluster) as (path, descriptors),
        ):
            process = programs.spawn(
                "postgres", ["-D", path, *options], log=log, inherit=[alive, *descriptors]
            )
        threading.Thread(target=process.wait, name="postgres-reaper", daemon=True).start()

    def _create_cluster(self, programs: Programs, turn: int) -> None:
        """Build it under another name, so that half a cluster is never taken for a whole one."""
        draft = self.home / "cluster.new"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        programs.hand_over(draft)
        options = ["--username=threadtower", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        if not self.durable:
            options.append("--no-sync")
        with self.log.open("ab") as log, programs.reach(draft) as (path, descriptors):
            # It inherits the turn: should we be killed, the next start waits for it to end.
            initdb = programs.spawn("initdb", ["-D", path, *options], log=log, inherit=[turn, *descriptors])
            if initdb.wait() != 0:
                raise self._failure("could not be created")
        draft.rename(self.cluster)

    def _stop(self) -> None:
        # Postgres calls these a fast and an immediate shutdown. Neither loses a commit.
        for request in (signal.SIGINT, signal.SIGQUIT):
            if not self._is_held("server.lock"):
                break
            with suppress(FileNotFoundError, ValueError, psutil.Error):
                postmaster = psutil.Process(int((self.cluster / "postmaster.pid").read_text().split("\n")[0]))
                if postmaster.name() == "postgres":
                    postmaster.send_signal(request)
            deadline = time.monotonic() + _STOP_SECONDS
            while self._is_held("server.lock") and time.monotonic() < deadline:
                time.sleep(0.02)
        remove_copy(self.home / "programs")

    def _socket_folder(self) -> Path:
        """The cluster, by way of a short link if its own path will not do for a socket."""
        path = str(self.cluster / _SOCKET)
        # To libpq, a comma separates hosts.
        if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH and path.isprintable() and "," not in path:
            return self.cluster
        # Not TMPDIR, which may be just as long.
        folder = self.held.enter_context(tempfile.TemporaryDirectory(prefix="threadtower-", dir="/tmp"))
        link = Path(folder, "cluster")
        link.symlink_to(self.cluster)
        return link

    def _ping(self) -> int:
        return pq.PGconn.ping(f"{self.url}&connect_timeout=5".encode())

    @contextmanager
    def _lock(
        self, name: str, mode: int = fcntl.LOCK_EX, *, leave_to_children: bool = False
    ) -> Iterator[int]:
        """Hold a lock. With `leave_to_children`, the child processes that inherit it go on holding it."""
        descriptor = os.open(self.home / name, os.O_RDONLY | os.O_CREAT, 0o644)
        try:
            fcntl.flock(descriptor, mode)
            yield descriptor
        finally:
            if not leave_to_children:
                fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)

    def _is_held(self, name: str) -> bool:
        # Two processes that look at the server's lock at once must not take each other for the server.
        mode = fcntl.LOCK_SH if name == "server.lock" else fcntl.LOCK_EX
        try:
            with self._lock(name, mode | fcntl.LOCK_NB):
                return False
        except BlockingIOError:
            return True

    def _failure(self, what: str) -> SetupError:
        lines = self.log.read_text(errors="replace").splitlines() if self.log.exists() else []
        causes = [line for line in lines if any(word in line for word in ("FATAL", "PANIC", "error"))]
        cause = f" ({' '.join(causes[-1].split())})" if causes else ""
        return SetupError(f"The embedded Postgres {what}{cause}: see {self.log}, or set DATABASE_URL.")
