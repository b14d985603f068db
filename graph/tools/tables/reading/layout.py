"""Pick a table's records out of a sheet of rows, and say what was set aside."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from graph.tools.tables.file_manifest import Remarks
from graph.tools.tables.reading.cells import Grid, Row, cell_at, check_width, filled, quoted
from graph.tools.tables.reading.header import column_kinds, find_header, heads_values
from graph.tools.tables.reading.totals import find_totals, has_total_label

RULE = re.compile("[-=_`]{3,}[-=_+| ]*")
_FOOTNOTE = re.compile(
    r"[*†©]|\([0-9]+ rows?|(source|notes?|quelle|generated|exported|printed|end of)\b"
    "|注|备注|说明|(数据)?来源",
    re.IGNORECASE,
)
_MOST_FOOTNOTES = 20


def lay_out(sheet: Grid) -> Iterator[Grid]:
    """Each table among the rows. The first keeps the sheet's remarks."""
    blocks = (block for side in _side_by_side(sheet.rows) for block in _stacked(side))
    for number, block in enumerate(blocks, 1):
        check_width(max(len(filled(row)) for row in block[:100]))
        grid = replace(sheet, rows=block)
        if number > 1:
            grid.remarks, grid.part = Remarks(), f"{sheet.part} {number}".strip()
        grid.header, start = find_header(grid)
        if number > 1:
            grid.warn(f"Row {start} was taken as the header of another table.")
        kept = pick_records(grid, start)
        if grid.delimiter and kept:
            _remark_on_ragged_rows(grid, kept)
        grid.rows = [block[index] for index in kept]
        _drop_empty_columns(grid)
        # A pivot table names each group once, in the group's first row.
        names = filled(firsts := [cell_at(row, 0) for row in grid.rows[:500]])
        if len(grid.header) > 2 and 1 < len(set(names)) == len(names) <= len(firsts) * 0.7 and firsts[0]:
            grid.warn(f"The empty cells of {quoted(grid.header[0])} may mean “as above”. They are NULL.")
        yield grid


def _side_by_side(rows: list[Row]) -> list[list[Row]]:
    """An empty column parts two tables if the second has labels of its own, and another length."""
    top = [row for row in rows[:200] if len(filled(row)) > 1]
    used = sorted({column for row in top for column, cell in enumerate(row) if cell.strip()})
    for before, start in pairwise(used[1:-1]):
        if start > before + 1 and column_kinds([row[start:] for row in top[1:]], 1) == ["text"]:
            left, right = [row[:start] for row in rows], [row[start:] for row in rows]
            ends = [max(index for index, row in enumerate(side) if any(row)) for side in (left, right)]
            if ends[0] != ends[1] and not has_total_label(rows[max(ends)]):
                return [left, *_side_by_side(right)]
    return [rows]


def _stacked(rows: list[Row]) -> Iterator[list[Row]]:
    """A new header after a blank row begins a table. Blank rows above each keep the rows' numbers."""
    used = [index for index, row in enumerate(rows) if row and filled(row)]
    start = 0
    for position in range(3, len(used)):
        if used[position] == used[position - 1] + 1:
            continue
        above, below = (
            [rows[index] for index in near if len(filled(rows[index])) > 1]
            for near in (used[start : min(position, start + 25)], used[position : position + 25])
        )
        if len(above) < 3 or len(below) < 2 or filled(below[0]) in map(filled, above):
            continue
        is_keyed = sum(filled(row)[0].endswith((":", "：")) for row in above) > 1
        is_unlike = all(heads_values(row, above[1:]) for row in below[:2])
        if not is_keyed and (is_unlike or heads_values(below[0], below[1:])):
            yield [()] * used[start] + rows[used[start] : used[position]]
            start = position
    if used:
        yield [()] * used[start] + rows[used[start] :]


def pick_records(grid: Grid, start: int, offset: int = 0, sums: Sequence[float] = ()) -> list[int]:
    """The records from `start` on. The file has `offset` rows above the grid, which add up to `sums`."""
    rows, labels, header = grid.rows, grid.header, filled(grid.header)
    is_wide = len(header or filled(rows[start])) > 1
    aside: defaultdict[str, list[int]] = defaultdict(list)
    kept = []
    for index, row in enumerate(rows[start:], start):
        if not row or not (cells := filled(row)):
            continue
        if is_wide and cells == header:
            aside["a repeat of the header"].append(index)
        elif all(map(RULE.fullmatch, cells)):
            aside["a ruled line"].append(index)
        elif is_wide and len(cells) == 1 and row[0].startswith("# "):
            aside["a comment"].append(index)
        elif len(cells) == 1 and labels and not any(row[: len(labels) + 1]):
            aside["a cell outside the table"].append(index)
        else:
            kept.append(index)
    if is_wide and (count := _count_footnotes(rows, kept)):
        aside["notes under the table"], kept = kept[-count:], kept[:-count]
    for reason, indexes in aside.items():
        grid.remark(f"Set aside as {reason}", indexes, offset)
    totals, findings = find_totals([rows[index] for index in kept], offset, sums)
    for finding, positions in findings.items():
        grid.remark(finding, [kept[position] for position in positions], offset)
    return [index for position, index in enumerate(kept) if position not in totals]


def _count_footnotes(rows: list[Row], kept: list[int]) -> int:
    """How many last rows are lone cells that a gap, a total or their wording sets off from the table."""
    count = 0
    for number, (index, previous) in enumerate(pairwise(kept[: -_MOST_FOOTNOTES - 2 : -1]), 1):
        if len(filled(row := rows[index])) > 1 or not row[0].strip() or has_total_label(row):
            break
        is_after_gap = (
            not filled(rows[index - 1]) and " " in row[0].strip() and len(filled(rows[previous])) > 1
        )
        if is_after_gap or has_total_label(rows[previous]) or _FOOTNOTE.match(row[0]):
            count = number
    return count


def _remark_on_ragged_rows(grid: Grid, kept: list[int]) -> None:
    rows, labels = grid.rows, grid.header
    expected = len(labels or rows[kept[0]])
    long = [index for index in kept if len(rows[index]) > expected and filled(rows[index][expected:])]
    cause = "If a value holds an unquoted separator, those after it are in the wrong column"
    grid.remark(f"More than {expected} fields, kept in extra columns. {cause}", long)
    while expected > 1 and labels and not labels[expected - 1]:
        expected -= 1
    short = [index for index in kept if len(rows[index]) < expected]
    grid.remark(f"Fewer than {expected} fields, so the last were left empty", short)


def _drop_empty_columns(grid: Grid) -> None:
    rows = [grid.header, *grid.rows]
    used = [n for n in range(max(map(len, rows))) if any(cell_at(row, n) for row in rows)]
    if used != list(range(len(used))):
        grid.rows = [[row[n] if n < len(row) else "" for n in used] for row in grid.rows]
    grid.header = [cell_at(grid.header, n) for n in used]
