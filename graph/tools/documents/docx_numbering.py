"""The numbers that Word shows before list items and clauses. The file stores only how to count."""

import re
from dataclasses import dataclass

from graph.tools.documents.office_xml import Element, attribute, value

_ROMAN = {"M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40}
_ROMAN |= {"X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1}
_CHINESE_DIGITS = ["", *"一二三四五六七八九"]


@dataclass(frozen=True)
class _Level:
    style: str = "decimal"
    template: str = ""
    """Such as "%1.%2", where each number stands for a level's count."""
    start: int = 1
    is_legal: bool = False
    """Shows every level in Arabic numerals, as in Section 2.1 of Article II."""


class Numbering:
    def __init__(self, part: Element) -> None:
        definitions = {attribute(found, "abstractNumId"): found for found in part.iterfind("{*}abstractNum")}
        self._levels: dict[str, dict[int, _Level]] = {}
        # Lists that share a definition go on from one another, unless one says to restart.
        self._counts: dict[str, dict[int, int]] = {}
        self._restarts: dict[str, dict[int, int]] = {}
        shared: dict[str, dict[int, int]] = {key: {} for key in definitions}
        for instance in part.iterfind("{*}num"):
            key, definition = attribute(instance, "numId"), value(instance, "abstractNumId")
            if definition not in definitions:
                continue
            levels = [
                *definitions[definition].iterfind("{*}lvl"),
                *instance.iterfind("{*}lvlOverride/{*}lvl"),
            ]
            self._levels[key] = {int(attribute(level, "ilvl") or 0): _level(level) for level in levels}
            self._counts[key] = shared[definition]
            self._restarts[key] = {
                int(attribute(override, "ilvl") or 0): int(start)
                for override in instance.iterfind("{*}lvlOverride")
                if (start := value(override, "startOverride"))
            }

    def next_label(self, key: str, depth: int) -> str:
        levels = self._levels.get(key, {})
        if depth not in levels:
            return ""
        level, counts = levels[depth], self._counts[key]
        counts[depth] = self._restarts[key].pop(depth, counts.get(depth, level.start - 1) + 1)
        for deeper in [other for other in counts if other > depth]:
            del counts[deeper]
        if level.style == "bullet":
            return "-"

        def spell(placeholder: re.Match[str]) -> str:
            index = int(placeholder[1]) - 1
            named = levels.get(index, _Level())
            return _spell(counts.setdefault(index, named.start), "decimal" if level.is_legal else named.style)

        return re.sub(r"%(\d)", spell, level.template)


def _level(level: Element) -> _Level:
    start, is_legal = int(value(level, "start") or 1), level.find("{*}isLgl") is not None
    return _Level(value(level, "numFmt"), value(level, "lvlText"), start, is_legal)


def _spell(number: int, style: str) -> str:
    if style == "none":
        return ""
    if style == "decimalZero":
        return f"{number:02}"
    if style.endswith(("Letter", "Roman")) and 0 < number < 4000:
        repeats, letter = divmod(number - 1, 26)
        text = _roman(number) if style.endswith("Roman") else chr(ord("A") + letter) * (repeats + 1)
        return text.lower() if style.startswith("lower") else text
    if "Counting" in style and 0 < number < 100:
        tens, units = divmod(number, 10)
        return (_CHINESE_DIGITS[tens] if tens > 1 else "") + ("十" if tens else "") + _CHINESE_DIGITS[units]
    return str(number)


def _roman(number: int) -> str:
    text = ""
    for numeral, worth in _ROMAN.items():
        times, number = divmod(number, worth)
        text += numeral * times
    return text
