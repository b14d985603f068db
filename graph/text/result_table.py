"""A query's rows as text for an agent: a Markdown table that says what it leaves out, or value counts."""

import math
from collections.abc import Sequence
from typing import Any

from graph.text import shorten, storable

MAX_ROWS = 200
MAX_CELL_CHARACTERS = 1_000
MAX_CHARACTERS = 12_000
MAX_VALUES = 30
MAX_VALUE_CHARACTERS = 60


def result_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Pass up to `MAX_ROWS + 1` rows: the last only shows that there are more."""
    lines = [markdown_row(columns), "|" + "---|" * len(columns)]
    room = MAX_CHARACTERS - sum(map(len, lines))
    for row in rows[:MAX_ROWS]:
        line = markdown_row(row)
        room -= len(line) + 1
        if room < 0:
            break
        lines.append(line)
    shown = len(lines) - 2
    if rows and not shown:
        return f"A row of these {len(columns)} columns is too long to show. Select fewer columns."
    if not rows:
        lines.append("\nNo rows.")
    elif shown < len(rows):
        lines.append(f"\nOnly the first {shown} rows are shown; more were left out. Aggregate or filter.")
    return "\n".join(lines)


def value_counts(groups: Sequence[Sequence[Any]]) -> str:
    """List a column's values, given each with its count. Empty if there are too many, or they are prose.

    A sample of rows would hide one `emea` among many `EMEA`.
    """
    texts = [repr(value) if isinstance(value, str) else cell_text(value) for value, _ in groups]
    if len(texts) > MAX_VALUES or any(len(text) > MAX_VALUE_CHARACTERS for text in texts):
        return ""
    return ", ".join(f"{text} ({count:,})" for text, (_, count) in zip(texts, groups, strict=True))


def markdown_row(cells: Sequence[object]) -> str:
    texts = (shorten(cell_text(cell), MAX_CELL_CHARACTERS).replace("|", "\\|") for cell in cells)
    return "| " + " | ".join("<br>".join(text.splitlines()) for text in texts) + " |"


def cell_text(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, float) and math.isfinite(value):
        # Twelve digits hide the noise of adding floats; large amounts get more, to keep their cents.
        digits = min(max(12, len(f"{abs(value):.2f}") - 1), 17)
        return f"{value + 0.0:.{digits}g}"
    return storable(str(value))
