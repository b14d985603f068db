"""A query as it is handed to a worker."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Query:
    sql: str
    tables: dict[str, Path]
    """Each table's name and Parquet file."""
    cache_dir: Path

    @property
    def mentioned(self) -> list[str]:
        """The tables that it may read. None is named by a query such as SHOW TABLES."""
        return [name for name in self.tables if name in self.sql.lower()]


@dataclass(frozen=True)
class Made:
    """What there is to say of a file that a worker made from queries."""

    summary: str
    """For the agent."""
    warning: str | None = None
    """For the thread as well."""
