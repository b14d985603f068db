"""What the readers share: rows of text, and the ways to speak of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from graph.text import shorten
from graph.tools.tables.file_manifest import Remarks

MAX_COLUMNS = 2_000
YEAR = re.compile("(19|20)[0-9]{2}")
Row = Sequence[str]
MISSING = {"n/a", "na", "n.a.", "n.a", "#n/a", "nan", "null", "none", "nil", "\\n", "<na>", "(null)"}
MISSING |= {"(blank)", "k.a.", "-", "--", "–", "—", ".", "..", "…", "?", "无", "暂无", "$-", "$ -"}
MISSING |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
# Web pages and word processors write characters that only look like a space, a hyphen or nothing.
_LOOKALIKES = {" ": "[\u00a0\u2000-\u200a\u202f\u3000]", "-": "[\u2010-\u2012\u2212]"}
_LOOKALIKES[""] = "[\u00ad\u200b\u200e\u200f\u202a-\u202c\u2060\ufeff]"
_ROWS_SHOWN = 12


class Unreadable(Exception):
    """The message completes "<file> cannot be read: ", and names the fix."""


@dataclass
class Grid:
    """Rows of text. They are records once there is a header, and may be shorter than it."""

    rows: list[Row] = field(default_factory=list)
    header: list[str] = field(default_factory=list)
    remarks: Remarks = field(default_factory=Remarks)
    part: str = ""
    delimiter: str = ""
    """A semicolon suggests decimal commas and day-first dates, where the values leave it open."""
    has_real_numbers: bool = False
    """The format has numbers of its own, and they were written here with a decimal point."""

    def warn(self, warning: str) -> None:
        self.remarks.warnings.append(warning)

    def remark(self, what: str, indexes: list[int], offset: int = 0) -> None:
        """Tell the thread which rows, counted from 1 as a spreadsheet does, and show them to the agent."""
        numbers = [offset + index + 1 for index in indexes]
        if texts := [" | ".join(filled(self.rows[index])) for index in indexes[:_ROWS_SHOWN]]:
            more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
            listed = f"row{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:5]))}{more}"
            self.warn(f"{what}: {listed} ({quoted(texts[0])}).")
            for number, text in zip(numbers, texts, strict=False):
                self.remarks.hints.append(f"Row {number} was: {quoted(text, 1_000)}")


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


def plain(text: str) -> str:
    for meant, lookalikes in () if text.isascii() else _LOOKALIKES.items():
        text = re.sub(lookalikes, meant, text)
    return text


def filled(row: Row) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def cell_at(row: Row, column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def quoted(text: str, length: int = 60) -> str:
    return f"“{shorten(' '.join(text.split()), length)}”"
