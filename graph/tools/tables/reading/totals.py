"""Tell rows of totals, which would double every sum, from records that only look like them."""

import math
import re
from collections.abc import Iterator
from itertools import chain

from graph.tools.tables.reading.cells import Row, cell_at, filled
from graph.tools.tables.reading.header import column_kinds
from graph.tools.tables.reading.numbers import number_in

_WORDS = (
    "(?:grand |sub-? ?|sous-)?totals?|total général|totale|totaal|sum|summe|gesamt|gesamtsumme|gesamtergebnis"
    "|insgesamt|zwischensumme|suma|итого|всего|합계|[合总總小共] *[计計]|总和|汇总"
)
# Each of those words contains one of these. Searched for one by one, they are found much faster.
_STEMS = (r"totaa?l[se]?\b", r"sum(?:me|a)?\b", "gesamt", "итого", "всего", "합계", "计", "計", "总")
_END_BYTES = 2 * 1024 * 1024
# Written in the syntax that Python and RE2 share.
TOTAL_LABEL = f"(?:{_WORDS})(?:[ :：(（].*)?|.* (?:sub)?total:?|.+(?:合计|小计|汇总)"
_MAYBE_TOTAL = re.compile(TOTAL_LABEL, re.IGNORECASE)
# After a row's first cell come remarks and descriptions too, so only a short label counts.
LATER_LABEL = rf"(?:{_WORDS})(?: ?[:：]| \S+| ?[(（].*)?|\S+ (?:sub)?total:?|\S+(?:合计|小计|汇总)"
_LATER_LABEL = re.compile(rf"\s*(?:{LATER_LABEL})\s*", re.IGNORECASE)
_TOTAL = re.compile(f"(?:{_WORDS}) ?[:：]?", re.IGNORECASE)
_STATISTIC = re.compile("(average|avg|mean|median|min|max|count|durchschnitt|平均值?)[:：]?", re.IGNORECASE)
# Also a company and a surname.
_COULD_BE_A_NAME = ("total", "sum", "suma")
_BATCH_ROWS = 10_000
# A smaller number equals the sum above it by chance too often.
_TELLING_SUM = 100

_Pairs = list[tuple[float, float]]
"""The ways to read one number, each with a sum that it might be."""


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


def may_hold_total_label(body: memoryview) -> bool:
    """Spares most large files a match on every cell. Groups that have totals have one at an end."""
    ends = b"".join((body[:_END_BYTES], body[_END_BYTES:][-_END_BYTES:])).decode(errors="ignore").lower()
    return any(re.search(stem, ends) for stem in _STEMS)


def has_total_label(row: Row) -> bool:
    for cell in row:
        if text := cell.strip():
            return len(text) < 80 and bool(_MAYBE_TOTAL.fullmatch(text))
    return False


def find_totals(rows: list[Row], width: int) -> tuple[list[int], list[int]]:
    """The rows that are totals, and those that look so but were not shown to be."""
    candidates: dict[int, int | None] = dict(_labelled_rows(rows))
    if len(rows) > 2 and lacks_labels(rows[-1], rows[-27:-1]):
        candidates.setdefault(len(rows) - 1, None)
    if not candidates:
        return [], []
    kinds = column_kinds(rows[:25], width)
    numeric = [column for column in range(width) if kinds[column] == "number"]
    if not numeric:
        return [], []
    totals: set[int] = set()
    doubtful, section_start = [], 0
    to_here, to_section = _Sums(rows, totals), _Sums(rows, totals)

    def comparisons(index: int, label_column: int) -> Iterator[_Pairs]:
        # Numbers before the label, such as a year, name the group.
        for column in [column for column in numeric if column > label_column] or numeric:
            pairs = []
            for mark in ".,":
                if stated := number_in(cell_at(rows[index], column), mark):
                    whole = to_here.above(index, column, mark)
                    pairs += [
                        (stated, whole),
                        (stated, whole - to_section.above(section_start, column, mark)),
                    ]
            if pairs:
                yield pairs

    for index, label_column in candidates.items():
        row, is_last = rows[index], index == len(rows) - 1
        label = "" if label_column is None else cell_at(row, label_column)
        start = label_column or 0
        is_later = bool(filled(row[:start]))
        texts = [cell_at(row, column) for column in range(start, width) if kinds[column] in ("text", "date")]
        is_bare = len(filled(texts)) <= 1
        columns = list(comparisons(index, start if label else -1))
        rounded_rows = index if label and is_bare else 0
        matches = [pairs for pairs in columns if _adds_up(pairs, rounded_rows)]
        if _TOTAL.fullmatch(label) and is_later:
            is_total, is_doubtful = bool(matches), label.lower() not in ("sum", "suma")
        elif _TOTAL.fullmatch(label):
            is_total = (
                label.lower() not in _COULD_BE_A_NAME
                or (len(texts) > 1 and is_bare)
                or (len(filled(row)) == 1 and is_last)
                or bool(matches)
                or (is_bare and _is_near(columns, 0.005))
            )
            is_doubtful = True
        elif index > 1:
            # The other columns may be averages or shares.
            is_telling = is_last and any(abs(pairs[0][0]) >= _TELLING_SUM for pairs in matches)
            is_total = is_bare and (len(matches) * 2 >= len(columns) > 0 or is_telling)
            is_doubtful = bool(matches) or (is_last and is_bare and bool(label) and _is_near(columns, 0.1))
        else:
            continue
        if is_total:
            totals.add(index)
            section_start = index + 1
        elif is_doubtful:
            doubtful.append(index)
    while totals and section_start < len(rows) and _STATISTIC.fullmatch(filled(rows[section_start])[0]):
        totals.add(section_start)
        section_start += 1
    return sorted(totals), doubtful


def _labelled_rows(rows: list[Row]) -> Iterator[tuple[int, int]]:
    """The row and column of each label that a total might have."""
    for start in range(0, len(rows), _BATCH_ROWS):
        batch = rows[start : start + _BATCH_ROWS]
        # Cells repeat a lot, so each is matched once.
        later = set(filter(_LATER_LABEL.fullmatch, set(chain.from_iterable(batch))))
        for index, row in enumerate(batch, start):
            if has_total_label(row):
                yield index, next(column for column, cell in enumerate(row) if cell.strip())
            elif later and not later.isdisjoint(row):
                yield index, next(column for column, cell in enumerate(row) if cell in later)


def _adds_up(pairs: _Pairs, rounded_rows: int) -> bool:
    """Each of `rounded_rows` may be out by half of the last digit shown, up to 1% in all."""
    for stated, found in pairs:
        last_digit = 1 if stated.is_integer() else 0.1 if round(stated, 1) == stated else 0.01
        rounding = min(last_digit * (rounded_rows + 1) / 2, abs(stated) / 100) if rounded_rows else 0
        if math.isclose(stated, found, abs_tol=rounding + 0.011):
            return True
    return False


def _is_near(columns: list[_Pairs], share: float) -> bool:
    return any(math.isclose(stated, found, rel_tol=share) for pairs in columns for stated, found in pairs)


def lacks_labels(row: Row, others: list[Row]) -> bool:
    """Whether the row is empty in every column of text or dates, as an unlabelled total is."""
    kinds = column_kinds(others, max(map(len, others), default=0))
    labelled = [column for column, kind in enumerate(kinds) if kind in ("text", "date")]
    # Years and ids label their rows as well.
    labelled = labelled or [0] * (len(kinds) > 1 and all(cell_at(other, 0) for other in others))
    return bool(labelled) and not any(cell_at(row, column) for column in labelled)
