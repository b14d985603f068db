"""A query's rows as they arrive: the first for the agent, and all of them for a file if it is to be kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import IO

from graph.errors import ToolError
from graph.text import shorten, storable
from graph.text.result_table import MAX_CELL_CHARACTERS, MAX_ROWS, cell_text, result_table
from graph.text.secrets import hide_secrets
from graph.thread.files import MAX_FILE_BYTES
from graph.tools.tables.names import column_names

MAX_SAVED_ROWS = 500_000
MAX_SAVED_CHARACTERS = 100_000
_TYPES: dict[str, set[type]] = {
    "BIGINT": {int},
    "DOUBLE": {int, float, Decimal},
    "DATE": {date},
    "TIMESTAMP": {datetime},
}


@dataclass
class Rows:
    file: IO[bytes] | None = None
    """Gets every row as CSV, in which only NULL is without quotation marks."""
    shown: int = MAX_ROWS
    columns: list[str] = field(default_factory=list)
    first: list[list[object]] = field(default_factory=list)
    count: int = 0
    _declared: list[str] = field(default_factory=list)
    _seen: list[set[type]] = field(default_factory=list)

    @property
    def most_rows(self) -> int:
        """One more than is wanted, which shows that there are more."""
        return (MAX_SAVED_ROWS if self.file else self.shown) + 1

    @property
    def most_characters(self) -> int:
        return (MAX_SAVED_CHARACTERS if self.file else MAX_CELL_CHARACTERS) + 1

    def start(self, columns: Sequence[str], types: Sequence[str] = ()) -> None:
        """Without DuckDB's `types` for the columns, their values decide."""
        self.columns, self._declared, self._seen = list(columns), list(types), [set() for _ in columns]
        self._write(column_names(columns))

    def add(self, row: Sequence[object]) -> bool:
        """Returns whether more rows are wanted."""
        self.count += 1
        cells = [cell.hex() if isinstance(cell, bytes) else cell for cell in row]
        if self.count <= self.shown + 1:
            self.first.append([c[: MAX_CELL_CHARACTERS + 1] if isinstance(c, str) else c for c in cells])
        for seen, cell in zip(self._seen, cells, strict=True):
            seen.add(str if isinstance(cell, int) and abs(cell) >= 2**63 else type(cell))
        if "NaN" in cells:  # Postgres allows it in a numeric(p, s), but DuckDB only in a DOUBLE.
            self._declared = [
                "DOUBLE" if cell == "NaN" and kind.startswith("DECIMAL") else kind
                for kind, cell in zip(self._declared, cells, strict=False)
            ]
        self._write(cells)
        return self.count < self.most_rows

    def table(self) -> str:
        return hide_secrets(result_table(self.columns, self.first))

    def summaries(self) -> list[str]:
        """A short line for each of the first rows."""
        pairs = (zip(self.columns, map(cell_text, row), strict=True) for row in self.first)
        lines = (", ".join(f"{name}: {shorten(text, 40)}" for name, text in row) for row in pairs)
        return [shorten(" ".join(hide_secrets(line).split()), 200) for line in lines]

    def types(self) -> dict[str, str]:
        """Each column of the file, and its type in DuckDB."""
        found = [
            next((name for name, kinds in _TYPES.items() if set() < seen - {type(None)} <= kinds), "VARCHAR")
            for seen in self._seen
        ]
        return dict(zip(column_names(self.columns), self._declared or found, strict=True))

    def _write(self, cells: Sequence[object]) -> None:
        if self.file is None:
            return
        texts = [None if cell is None else str(cell) for cell in cells]
        line = ",".join("" if text is None else '"' + text.replace('"', '""') + '"' for text in texts)
        self.file.write(f"{storable(line)}\n".encode())
        if (
            self.count > MAX_SAVED_ROWS
            or self.file.tell() > MAX_FILE_BYTES
            or any(len(text) > MAX_SAVED_CHARACTERS for text in texts if text)
        ):
            raise ToolError(
                f"Nothing was saved: the limit is {MAX_SAVED_ROWS:,} rows, {MAX_FILE_BYTES // 2**20} MB, and"
                f" {MAX_SAVED_CHARACTERS:,} characters in a value. Filter, aggregate or select fewer columns."
            )
