"""The one folder that a worker's DuckDB may touch. It holds the files of the call in hand."""

import fcntl
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path


class Scratch:
    def __init__(self, cache_dir: Path) -> None:
        cache_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        (cache_dir / "scratch").mkdir(mode=0o700, exist_ok=True)
        self.path = Path(tempfile.mkdtemp(dir=cache_dir / "scratch")).resolve()
        # The lock ends with the process, which tells a sweep that the folder is abandoned.
        self._lock = os.open(self.path, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)

    def admit(self, source: Path, name: str) -> Path:
        try:
            os.link(source, self.path / name)
        except OSError:
            shutil.copyfile(source, self.path / name)
        return self.path / name

    def clear(self) -> None:
        for file in self.path.glob("*"):
            file.unlink()

    def close(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        os.close(self._lock)


def sweep_scratch(cache_dir: Path) -> None:
    """Remove what killed workers left behind."""
    for folder in cache_dir.glob("scratch/*"):
        with suppress(OSError):
            # A new, empty folder may be about to be locked.
            if not any(folder.iterdir()) and folder.stat().st_mtime > time.time() - 60:
                continue
            lock = os.open(folder, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
            finally:
                os.close(lock)
