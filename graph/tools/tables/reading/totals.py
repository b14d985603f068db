"""Tell rows of totals, which would double every sum, from records that only look like them."""

import math
import re
from collections.abc import Iterator

from graph.tools.tables.reading.cells import Row, cell_at, filled
from graph.tools.tables.reading.header import column_kinds
from graph.tools.tables.reading.numbers import number_in

_WORDS = (
    "(?:grand |sub-? ?|sous-)?totals?|total général|totale|totaal|sum|summe|gesamt|gesamtsumme|gesamtergebnis"
    "|insgesamt|zwischensumme|suma|итого|всего|합계|[合总總小共] *[计計]|总和|汇总"
)
# Written in the syntax that Python and RE2 share.
TOTAL_LABEL = f"(?:{_WORDS})(?:[ :：(（].*)?|.* (?:sub)?total:?|.+(?:合计|小计|汇总)"
_MAYBE_TOTAL = re.compile(TOTAL_LABEL, re.IGNORECASE)
_TOTAL = re.compile(f"(?:{_WORDS}) ?[:：]?", re.IGNORECASE)
_STATISTIC = re.compile("(average|avg|mean|median|min|max|count|durchschnitt|平均值?)[:：]?", re.IGNORECASE)
# Also a company and a surname.
_COULD_BE_A_NAME = ("total", "sum", "suma")


class _Sums:
    """Column sums up to a row that only moves forward, so that many totals cost one pass."""

    def __init__(self, rows: list[Row], skipped: set[int]) -> None:
        self._rows, self._skipped = rows, skipped
        self._reached: dict[tuple[int, str], tuple[int, float]] = {}

    def above(self, end: int, column: int, mark: str) -> float:
        start, total = self._reached.get((column, mark), (0, 0.0))
        for index in range(start, end):
            if index not in self._skipped:
                total += number_in(cell_at(self._rows[index], column), mark) or 0
        self._reached[column, mark] = end, total
        return total


def has_total_label(row: Row) -> bool:
    for cell in row:
        if text := cell.strip():
            return len(text) < 80 and bool(_MAYBE_TOTAL.fullmatch(text))
    return False


def find_totals(rows: list[Row], width: int) -> tuple[list[int], list[int]]:
    """The rows that are totals, and those that are labelled so but were not shown to be."""
    candidates = [index for index, row in enumerate(rows) if has_total_label(row)]
    if not candidates and not (len(rows) > 2 and lacks_labels(rows[-1], rows[-27:-1])):
        return [], []
    kinds = column_kinds(rows[:25], width)
    if "number" not in kinds:
        return [], []
    totals: set[int] = set()
    doubtful, section_start = [], 0
    to_here, to_section = _Sums(rows, totals), _Sums(rows, totals)

    def comparisons(index: int) -> Iterator[list[tuple[float, float]]]:
        """For each of the row's numbers, the pairs of it and a sum that it might be."""
        for column in range(width):
            cell = cell_at(rows[index], column)
            pairs = []
            for mark in ".,":
                if kinds[column] == "number" and (stated := number_in(cell, mark)):
                    whole = to_here.above(index, column, mark)
                    pairs += [
                        (stated, whole),
                        (stated, whole - to_section.above(section_start, column, mark)),
                    ]
            if pairs:
                yield pairs

    def adds_up(pairs: list[tuple[float, float]], tolerance: float = 1e-9) -> bool:
        return any(math.isclose(stated, found, rel_tol=tolerance, abs_tol=0.011) for stated, found in pairs)

    for index in candidates or [len(rows) - 1]:
        row, label = rows[index], filled(rows[index])[0]
        texts = [cell_at(row, column) for column in range(width) if kinds[column] in ("text", "date")]
        if _TOTAL.fullmatch(label):
            is_total = (
                label.lower() not in _COULD_BE_A_NAME
                or (len(texts) > 1 and len(filled(texts)) <= 1)
                or (len(filled(row)) == 1 and index == len(rows) - 1)
                or any(
                    adds_up(pairs, 0.005 if len(filled(texts)) <= 1 else 1e-9) for pairs in comparisons(index)
                )
            )
            doubtful += [] if is_total else [index]
        else:
            matches = [adds_up(pairs) for pairs in comparisons(index)] if len(filled(texts)) <= 1 else []
            is_total = index > 1 and sum(matches) * 2 >= len(matches) > 0
        if is_total:
            totals.add(index)
            section_start = index + 1
    while totals and section_start < len(rows) and _STATISTIC.fullmatch(filled(rows[section_start])[0]):
        totals.add(section_start)
        section_start += 1
    return sorted(totals), doubtful


def lacks_labels(row: Row, others: list[Row]) -> bool:
    """Whether the row is empty in every column of text or dates, as an unlabelled total is."""
    kinds = column_kinds(others, max(map(len, others), default=0))
    labelled = [column for column, kind in enumerate(kinds) if kind in ("text", "date")]
    # Years and ids label their rows as well.
    labelled = labelled or [0] * (len(kinds) > 1 and all(cell_at(other, 0) for other in others))
    return bool(labelled) and not any(cell_at(row, column) for column in labelled)
