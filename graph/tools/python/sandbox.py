"""What the sandboxes have in common."""

import codecs
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

WORKING_DIRECTORY = "/data"
MAX_OUTPUT_CHARS = 20_000


@dataclass(frozen=True)
class SandboxLimits:
    seconds: float = 30
    memory_mb: int = 2048
    input_mb: int = 500
    written_mb: int = 500

    @property
    def out_of_time(self) -> str:
        return f"The code was stopped at the limit of {self.seconds:g} seconds."


FALLBACK_LIMITS = SandboxLimits(memory_mb=256, input_mb=64, written_mb=64)


@dataclass(frozen=True)
class CodeOutcome:
    output: str
    error: str | None = None


@dataclass(frozen=True)
class Sandbox:
    name: str
    abilities: str
    """What the model is told about the Python that it has."""
    run: Callable[[str, Path, SandboxLimits], Awaitable[CodeOutcome]]
    """Run code in a folder, and leave there what it writes. The folder's parent is for this run alone."""
    limits: SandboxLimits
    fallback_reason: str | None = None
    """Why this one is in force instead of the native sandbox."""


class Output:
    """Keeps the start and the end of what is printed, since test runners end with their verdict."""

    def __init__(self) -> None:
        self._start = self._end = ""
        self._length = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def write_bytes(self, data: bytes) -> None:
        self.write(self._decoder.decode(data))

    def write(self, text: str) -> None:
        half = MAX_OUTPUT_CHARS // 2
        room = half - len(self._start)
        self._start += text[:room]
        self._end = (self._end + text[room:])[-half:]
        self._length += len(text)

    def __str__(self) -> str:
        omitted = self._length - len(self._start) - len(self._end)
        gap = f"\n[{omitted:,} characters left out. Print less to see them.]\n" if omitted else ""
        return self._start + gap + self._end
