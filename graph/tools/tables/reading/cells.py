"""What the readers share: rows of text, and the ways to speak of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from graph.text import shorten
from graph.tools.tables.manifest import Remarks

MAX_COLUMNS = 2_000
Row = Sequence[str]
PADDING = " \t\u00a0\u3000"
MISSING = frozenset(
    {
        "n/a",
        "na",
        "n.a.",
        "n.a",
        "#n/a",
        "nan",
        "null",
        "none",
        "nil",
        "\\n",
        "<na>",
        "(null)",
        "(blank)",
        "k.a.",
    }
    | {"-", "--", "–", "—", ".", "..", "?", "无", "暂无", "$-", "$ -"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)


class Unreadable(Exception):
    """The message completes "<file> cannot be read: ", and names the fix."""


@dataclass
class Grid:
    """Records under a header. Rows may be shorter than it."""

    header: list[str]
    rows: list[Row]
    remarks: Remarks = field(default_factory=Remarks)
    part: str = ""
    leans_european: bool = False
    """Semicolons suggest decimal commas and day-first dates, where the values leave it open."""
    has_comma_delimiter: bool = False
    """Such files seldom have decimal commas, so "1,2" may be a list."""
    has_real_numbers: bool = False
    """The format has numbers of its own, and they were written here with a decimal point."""
    padding: str = PADDING
    """The kinds of space that occur at all. Each is a check on every cell of text."""


@dataclass(frozen=True)
class Reading:
    """One way to read a column's text."""

    pattern: str | None = None
    """What every value must match, in the syntax that Python and RE2 share. None means text."""
    sql: str = "@"
    """The conversion, with @ for the value."""
    warning: str | None = None
    hint: str | None = None


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise Unreadable(f"it has {width:,} columns, over the limit of {MAX_COLUMNS:,}.")


def filled(row: Row) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def cell_at(row: Row, column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def quoted(text: str) -> str:
    return f"“{shorten(' '.join(text.split()), 60)}”"


def row_list(numbers: Sequence[int], noun: str = "row") -> str:
    """Such as "rows 3, 8, 9 and 12 more"."""
    listed = ", ".join(map(str, numbers[:5]))
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"{noun}{'s' if len(numbers) > 1 else ''} {listed}{more}"
