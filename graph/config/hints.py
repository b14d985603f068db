"""Point from a mistyped name to the one that was probably meant."""

import difflib
from collections.abc import Iterable


def suggest(name: str, valid: Iterable[str]) -> str:
    choices = sorted(set(valid))
    if nearest := difflib.get_close_matches(name, choices, n=1, cutoff=0.5):
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {', '.join(choices)}." if choices else "There are none."
