"""Tell rows of totals, which would double every sum, from records that only look like them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, product

from graph.tools.tables.reading.cells import Row, cell_at, filled
from graph.tools.tables.reading.columns import kind_of
from graph.tools.tables.reading.header import column_kinds
from graph.tools.tables.reading.numbers import number_in

_WORDS = (
    "(?:grand |sub-? ?|sous-)?totals?|total général|totale|totaal|sum|summe|gesamt|gesamtsumme|gesamtergebnis"
    "|overall|insgesamt|zwischensumme|suma|итого|всего|합계|[合总總小共] *[计計]|总和|汇总"
)
# Written in the syntax that Python and RE2 share.
TOTAL_LABEL = re.compile(f"(?i:(?:{_WORDS})(?:[ :：(（].*)?|.* (?:sub)?total:?|.+(?:合计|小计|汇总))")
# After a row's first cell come remarks and descriptions too, so only a short label counts.
LATER_LABEL = re.compile(
    rf"(?i)\s*((?:{_WORDS})(?: ?[:：]| \S+| ?[(（].*)?|\S+ (?:sub)?total:?|\S+(?:合计|小计|汇总))\s*"
)
_TOTAL = re.compile(f"(?:{_WORDS}) ?[:：]?", re.IGNORECASE)
_STATISTIC = re.compile("(average|avg|mean|median|min|max|count|durchschnitt|平均值?)[:：]?", re.IGNORECASE)
_DERIVED = re.compile("(?i)average|mean|median|ebit(da)?|profit|(gross|net|operating) (profit|income|loss)")
# Also a company, a surname and a garment.
_COULD_BE_A_NAME = ("total", "sum", "suma", "overall")
# A smaller number equals the sum above it by chance too often.
_TELLING_SUM = 100

_Pairs = list[tuple[float, float]]
"""The ways to read one number, each with a sum that it might be."""


def has_total_label(row: Row) -> bool:
    label = next(filter(None, map(str.strip, row)), "")
    return len(label) < 80 and bool(TOTAL_LABEL.fullmatch(label))


def may_be_total(row: Row, others: list[Row]) -> bool:
    return any(_labelled_rows([row])) or _is_unlike(row, others)


def find_totals(rows: list[Row], unseen: int, sums: Sequence[float]) -> tuple[set[int], dict[str, list[int]]]:
    """The rows that are totals, and what to say of which rows. `unseen` rows above add up to `sums`."""
    candidates: dict[int, int | None] = dict(_labelled_rows(rows))
    if len(rows) > 2 and _is_unlike(rows[-1], others := rows[-27:-1]):
        candidates.setdefault(len(rows) - 1, None if _lacks_labels(rows[-1], others) else 0)
    kinds = column_kinds(rows[:25], width := max(map(len, rows), default=0))
    numeric = [column for column in range(width) if kinds[column] == "number"]
    if not numeric:
        return set(), {}
    totals: set[int] = set()
    doubtful, unmatched, section_start, summed = [], [], 0, 0
    earlier = dict(enumerate(sums))
    whole = {(column, mark): earlier.get(column) or 0 for column, mark in product(numeric, ".,")}
    section = defaultdict[tuple[int, str], float](float)
    for index, label_column in candidates.items():
        for above, (column, mark) in product(rows[max(summed, section_start) : index], whole):
            whole[column, mark] += (number := number_in(cell_at(above, column), mark) or 0)
            section[column, mark] += number
        row, is_last, summed = rows[index], index == len(rows) - 1, index
        label = "" if label_column is None else cell_at(row, label_column)
        start = label_column or 0
        is_later = bool(filled(row[:start]))
        worded = [n for n in range(start, width) if kinds[n] in ("text", "date") or n == label_column]
        texts = [cell_at(row, column) for column in worded]
        is_bare = len(filled(texts)) <= 1
        # Numbers before the label, such as a year, name the group.
        compared = [column for column in numeric if column > start or not label] or numeric
        columns = [pairs for column in compared if (pairs := _pairs(row, column, whole, section))]
        rounded_rows = unseen + index if label and is_bare else 0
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
            section.clear()
            unmatched += [index] if columns and not matches and index else []
        elif is_doubtful:
            doubtful.append(index)
    while totals and section_start < len(rows) and _STATISTIC.fullmatch(filled(rows[section_start])[0]):
        totals.add(section_start)
        section_start += 1
    if not doubtful and (unmatched or not totals):
        doubtful = _group_rows(rows[: min(totals, default=len(rows))], numeric[:12], earlier)
    # In a statement, such a label occurs once. As a category or a rating, it repeats.
    labels = [cell_at(row, 0) for row in rows] if len(rows) < 200 else []
    derived = {n for n, label in enumerate(labels) if _DERIVED.fullmatch(label) and labels.count(label) == 1}
    doubtful = sorted({*doubtful, *(derived - totals - {0, 1})})
    return totals, {
        "Set aside as totals, so that sums do not count them twice": sorted(totals),
        "The rows do not add up to the total": unmatched,
        "Kept as data, but looks like a total of other rows, which sums would count twice": doubtful,
    }


def _pairs(row: Row, column: int, *sums: dict[tuple[int, str], float]) -> _Pairs:
    stated = {mark: number_in(cell_at(row, column), mark) for mark in ".,"}
    return [(number, one[column, mark]) for mark, number in stated.items() if number for one in sums]


def _group_rows(rows: list[Row], numeric: list[int], earlier: dict[int, float]) -> list[int]:
    """Rows that are each the sum of those under or over them, whatever their label, as in a pivot table."""
    votes: Counter[tuple[int, ...]] = Counter()
    for column, mark, step in product(numeric, ".,", (1, -1)):
        values = ((n, number_in(cell_at(rows[n], column), mark)) for n in range(len(rows))[::step])
        if heads := _heads(chain(values, [(-1, earlier.get(column))])):
            votes[tuple(sorted(heads))] += len(numeric) if min(heads.values()) >= _TELLING_SUM else 1
    return next((list(heads) for heads, count in votes.most_common(1) if count >= len(numeric) / 2), [])


def _heads(values: Iterator[tuple[int, float | None]]) -> dict[int, float]:
    """Empty unless the values fall into runs, each of which begins with the sum of the rest of it."""
    heads, left, count = {}, 0.0, 0
    for count, (index, value) in enumerate(((index, value) for index, value in values if value), 1):
        if abs(left) > 0.011:
            left -= value
        else:
            heads[index] = left = value
        # In a short table, negative values may yet make up for it. Equal pairs are no groups.
        if count > 100 and (left < -0.011 or count < 2.1 * len(heads)):
            return {}
    return heads if abs(left) <= 0.011 and count >= max(4, 2.5 * len(heads)) else {}


def _labelled_rows(rows: list[Row]) -> Iterator[tuple[int, int]]:
    """The row and column of each label that a total might have."""
    # Cells repeat a lot, so each is matched once.
    later = set(filter(LATER_LABEL.fullmatch, set(chain.from_iterable(rows))))
    for index, row in enumerate(rows):
        if (is_first := has_total_label(row)) or (later and not later.isdisjoint(row)):
            yield (
                index,
                next(n for n, cell in enumerate(row) if (cell.strip() if is_first else cell in later)),
            )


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


def _is_unlike(row: Row, others: list[Row]) -> bool:
    """Without a label, or with one such as "Career" under years."""
    is_odd = kind_of(cell_at(row, 0)) == "text" and column_kinds(others, 1) in (["number"], ["date"])
    return is_odd or _lacks_labels(row, others)


def _lacks_labels(row: Row, others: list[Row]) -> bool:
    """Whether the row is empty in every column of text or dates, as an unlabelled total is."""
    width = max(map(len, others), default=0)
    kinds = column_kinds(others, width if len(filled(row)) < width else 0)
    labelled = [column for column, kind in enumerate(kinds) if kind in ("text", "date")]
    # Years and ids label their rows as well.
    labelled = labelled or [0] * (len(kinds) > 1 and all(cell_at(other, 0) for other in others))
    return bool(labelled) and not any(cell_at(row, column) for column in labelled)
