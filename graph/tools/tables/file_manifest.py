"""What reading a file gave. It is kept beside the parsed tables, so a file is read only once."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

# Raise the number when files would be read differently, and they are read again.
_FILE_NAME = "tables-4.json"


@dataclass
class Remarks:
    warnings: list[str] = field(default_factory=list)
    """What was assumed or set aside. Both the thread and the agent are told."""
    hints: list[str] = field(default_factory=list)
    """Conversions that are not in doubt, and advice on SQL. Only the agent is told."""


@dataclass(frozen=True)
class ParsedTable:
    part: str
    """The sheet or JSON member, if the file holds several tables."""
    parquet: str
    """A file in the manifest's folder."""
    columns: dict[str, str]
    """Each one's name and SQL type."""
    row_count: int
    sample: list[list[str]]
    remarks: Remarks
    notes: dict[str, str]
    """For some columns, their values or whether they are a key."""


@dataclass(frozen=True)
class Manifest:
    tables: list[ParsedTable] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    problem: str | None = None
    """Why there are no tables, in a sentence that names the file."""
    retry_at: float | None = None
    """Set if the problem may have been the machine's rather than the file's."""

    def save(self, folder: Path) -> None:
        partial = folder / f"{_FILE_NAME}.{os.getpid()}"
        partial.write_text(json.dumps(asdict(self)))
        partial.replace(folder / _FILE_NAME)

    @classmethod
    def load(cls, folder: Path) -> "Manifest | None":
        try:
            saved = json.loads((folder / _FILE_NAME).read_text())
        except (FileNotFoundError, ValueError):
            return None
        tables = [
            ParsedTable(**table | {"remarks": Remarks(**table["remarks"])}) for table in saved["tables"]
        ]
        if not all((folder / table.parquet).exists() for table in tables):
            return None
        return cls(**saved | {"tables": tables})
