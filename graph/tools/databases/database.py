"""What the tools need of a configured database, whichever kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from graph.errors import ToolError
from graph.tools.databases.result_rows import Rows
from graph.tools.workers.fair_share import FairShare

MAX_CONNECTIONS = 4
CONNECT_SECONDS = 5
STATEMENT_SECONDS = 30


@dataclass(frozen=True)
class Database(ABC):
    name: str
    url: str = field(repr=False)
    _slots: FairShare = field(default_factory=lambda: FairShare(MAX_CONNECTIONS))

    product: ClassVar[str]
    dialect: ClassVar[str]
    """As sqlglot names it."""
    text_type: ClassVar[str] = "TEXT"

    @abstractmethod
    async def select(self, sql: str, rows: Rows, seconds: float = STATEMENT_SECONDS) -> None:
        """Run a query that can change nothing, until `rows` is full."""

    @abstractmethod
    async def catalog(self) -> Sequence[Sequence[Any]]:
        """A row for each column that may be read, in order, and for each key or comment of a table.

        A row holds the table and the column as SQL names them, the column's type or the key, a comment,
        and whether the values are worth listing. The column is None in a row about the whole table.
        """

    def too_slow(self, seconds: float) -> ToolError:
        return ToolError(f"The statement was stopped at the limit of {seconds:g} seconds.")

    def too_powerful(self) -> ToolError:
        return ToolError(
            f"The database {self.name} is not used, because its role has a superuser's"
            " powers. Whoever runs the bot must give it a role with only the grants needed."
        )
