"""The values of a column that has few. A sample of rows would hide an `emea` among the `EMEA`."""

from collections.abc import Sequence
from typing import Any

from graph.tools.results.table import cell_text

MAX_VALUES = 30
MAX_VALUE_CHARACTERS = 60


def value_counts(groups: Sequence[Sequence[Any]]) -> str:
    """From each value and its count. Empty if there are too many, or they are prose."""
    texts = [repr(value) if isinstance(value, str) else cell_text(value) for value, _ in groups]
    if len(texts) > MAX_VALUES or any(len(text) > MAX_VALUE_CHARACTERS for text in texts):
        return ""
    return ", ".join(f"{text} ({count:,})" for text, (_, count) in zip(texts, groups, strict=True))
