"""A query as it is handed to a worker."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Query:
    sql: str
    tables: dict[str, Path]
    """Each table's name and Parquet file."""
    cache_dir: Path


@dataclass(frozen=True)
class Made:
    """A file that a worker made from a query."""

    content: bytes
    summary: str
    """For the agent."""
    warning: str | None = None
    """For the thread as well."""
