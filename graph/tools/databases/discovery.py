"""What an agent is told of a database's tables: columns, keys, comments and the values of small columns."""

import re
import time
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from async_lru import alru_cache

from graph.errors import ToolError
from graph.text import shorten
from graph.text.result_table import MAX_VALUES, value_counts
from graph.text.secrets import hide_secrets
from graph.tools.databases.database import Database
from graph.tools.databases.result_rows import Rows

DETAIL_CHARACTERS = 20_000
_NAMES_CHARACTERS = 10_000
_TABLE_CHARACTERS = 8_000
_COUNTED_ROWS = 500_000
_COUNTED_COLUMNS = 40
_SECONDS_FOR_A_TABLE = 2
_SECONDS_FOR_ALL = 5
# Their values are either not for the model, or say nothing.
_UNLISTED = re.compile(
    r"passw|pwd|secret|token|hash|salt|(api|private|access)_?key|mail(?!ing)|phone|ssn|iban|(\b|_)id\b"
)


@dataclass
class Relation:
    name: str
    parts: list[str] = field(default_factory=list)
    """Each column with its type, then the keys."""
    comments: dict[str, str] = field(default_factory=dict)
    """By column. The table's own is under an empty name."""
    countable: list[str] = field(default_factory=list)

    @property
    def bare_name(self) -> str:
        return _bare(self.name)

    def text(self, values: dict[str, str]) -> str:
        comment = f" -- {self.comments['']}" if "" in self.comments else ""
        lines = [f"{self.name}({', '.join(self.parts)}){comment}"]
        for column in filter(None, self.comments | values):
            lines.append(
                f"  {column}: " + " ".join(filter(None, [self.comments.get(column), values.get(column)]))
            )
        return hide_secrets(shorten("\n".join(lines), _TABLE_CHARACTERS))


@dataclass(frozen=True)
class Overview:
    text: str
    left_out: list[Relation]
    """Those that it only names."""


class Discovery:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.overview = alru_cache(maxsize=1, ttl=60)(self._overview)
        self._values = alru_cache(maxsize=1_000, ttl=600)(self._count_values)

    async def more_about(self, tables: Collection[str], definitions: str) -> str:
        """Describe those of a query's tables that the overview had no room for."""
        with suppress(ToolError):
            wanted = [one for one in (await self.overview(definitions)).left_out if one.bare_name in tables]
            if texts := [await self._describe(relation) for relation in wanted[:6]]:
                details = shorten("\n".join(texts), DETAIL_CHARACTERS)
                return f"Check the query against what is known of its tables:\n{details}"
        return ""

    async def _overview(self, definitions: str) -> Overview:
        """Tables that the definitions name come first, then those that most others refer to."""
        relations, words = await self._relations(), set(re.findall(r"\w+", definitions.lower()))
        keys = [part for relation in relations for part in relation.parts if " REFERENCES " in part]
        references = Counter(_bare(key.partition(" REFERENCES ")[2].partition("(")[0]) for key in keys)
        relations.sort(
            key=lambda one: (one.bare_name not in words, -references[one.bare_name], not one.comments)
        )
        lines, left_out = [], []
        room, deadline = DETAIL_CHARACTERS, time.monotonic() + _SECONDS_FOR_ALL
        for relation in relations:
            fits = len(relation.text({})) <= room and time.monotonic() < deadline
            if fits and len(text := await self._describe(relation)) <= room:
                lines.append(text)
                room -= len(text) + 1
            else:
                left_out.append(relation)
        if left_out:
            names = shorten(", ".join(sorted(relation.name for relation in left_out)), _NAMES_CHARACTERS)
            lines.append(f"More tables. To have one described, run SELECT * FROM it LIMIT 1: {names}")
        return Overview("\n".join(lines) or "Its role may read no tables.", left_out)

    async def _relations(self) -> list[Relation]:
        relations: dict[str, Relation] = {}
        for table, column, definition, comment, is_countable in await self._database.catalog():
            relation = relations.setdefault(table, Relation(table))
            if definition or column:
                relation.parts.append(shorten(f"{column or ''} {definition}".strip(), 600))
            if comment:
                relation.comments[column or ""] = shorten(" ".join(comment.split()), 600 if column else 2_000)
            if is_countable and not _UNLISTED.search(column.lower()):
                relation.countable.append(column)
        return list(relations.values())

    async def _describe(self, relation: Relation) -> str:
        columns = tuple(relation.countable[:_COUNTED_COLUMNS])
        return relation.text(await self._values(relation.name, columns) if columns else {})

    async def _count_values(self, table: str, columns: tuple[str, ...]) -> dict[str, str]:
        """Empty if the table is too slow to read."""
        cells = {column: f"CAST({column} AS {self._database.text_type})" for column in columns}
        values = {}
        with suppress(ToolError):
            # The first rows rule out most columns cheaply.
            distinct = ", ".join(f"count(DISTINCT c{number})" for number in range(len(columns)))
            selected = ", ".join(f"{cell} AS c{number}" for number, cell in enumerate(cells.values()))
            [counts] = await self._rows(
                f"SELECT {distinct} FROM (SELECT {selected} FROM {table} LIMIT 500) s"
            )
            small = [
                column for column, count in zip(columns, counts, strict=True) if int(count) <= MAX_VALUES
            ]
            groups = " UNION ALL ".join(
                f"SELECT * FROM (SELECT {number} AS n, v, count(*) AS c FROM (SELECT {cells[column]} AS v"
                f" FROM {table} LIMIT {_COUNTED_ROWS}) s GROUP BY v LIMIT {MAX_VALUES + 1}) g"
                for number, column in enumerate(small)
            )
            found = await self._rows(f"{groups} ORDER BY 3 DESC, 2") if small else []
            for number, column in enumerate(small):
                own = [(value, int(count)) for n, value, count in found if int(n) == number]
                is_partial = sum(count for _, count in own) == _COUNTED_ROWS
                if listed := value_counts(own):
                    values[column] = f"Values{f' in the first {_COUNTED_ROWS:,} rows' * is_partial}: {listed}"
        return values

    async def _rows(self, sql: str) -> list[list[Any]]:
        rows = Rows(shown=_COUNTED_COLUMNS * (MAX_VALUES + 1))
        await self._database.select(sql, rows, _SECONDS_FOR_A_TABLE)
        return rows.first


def _bare(name: str) -> str:
    return name.rpartition(".")[2].strip('"`').lower()
