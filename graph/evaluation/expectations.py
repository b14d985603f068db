"""Whether an answer holds what a case expects. No model judges, so a verdict can be checked by eye."""

import re
from decimal import Decimal

_DIGITS = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?"
# A hyphen after a letter or a digit joins, as in "10-12", and the 3 of "Q3" is no number.
_NUMBER = re.compile(rf"(?<![A-Za-z0-9])(?<![0-9]\.)(-?)[$€£¥]?({_DIGITS})")


def holds(answer: str, expected: str) -> bool:
    """A number must be there to the precision that is expected, and a text as whole words in any case."""
    answer, expected = _plain(answer), _plain(expected)
    if number := _NUMBER.fullmatch(expected):
        wanted = _value(number)
        tolerance = Decimal("0.5").scaleb(-len(number[2].partition(".")[2]))
        return any(abs(_value(found) - wanted) <= tolerance for found in _NUMBER.finditer(answer))
    # Only for Latin letters, since other scripts may have no spaces between words.
    start, end = (r"\b" * (edge.isascii() and edge.isalnum()) for edge in (expected[:1], expected[-1:]))
    return re.search(start + re.escape(expected) + end, answer, re.ASCII) is not None


def _plain(text: str) -> str:
    return " ".join(re.sub("[*`]", "", text).replace("\N{MINUS SIGN}", "-").casefold().split())


def _value(number: re.Match[str]) -> Decimal:
    return Decimal(number[1] + number[2].replace(",", ""))
