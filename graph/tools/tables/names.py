"""Names for tables and columns, and how names and text are written in SQL."""

import re
import unicodedata
from collections.abc import Iterable

_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})")


def snake_case(text: str) -> str:
    text = _WORD_BOUNDARY.sub("_", unicodedata.normalize("NFKC", text)).lower()
    # Marks count as letters, or Thai and Hindi would lose their vowels.
    kept = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in text)
    return "_".join(kept.split())


def claim(name: str, taken: set[str]) -> str:
    """`name`, or `name_2` and so on if it is taken. SQL ignores case, so this does."""
    candidate, copy = name, 1
    while candidate.lower() in taken:
        copy += 1
        candidate = f"{name}_{copy}"
    taken.add(candidate.lower())
    return candidate


def column_names(headers: Iterable[str]) -> list[str]:
    labels = [" ".join(header.replace("\0", " ").replace("\ufeff", "").split()) for header in headers]
    # A made-up name must never displace one that the file really has.
    taken, seen, names = {label.lower() for label in labels}, {""}, []
    for position, label in enumerate(labels, 1):
        names.append(claim(label or f"column_{position}", taken) if label.lower() in seen else label)
        seen.add(label.lower())
    return names


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
