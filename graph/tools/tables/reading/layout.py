"""Pick a table's records out of a sheet of rows, and say what was set aside."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise

from graph.tools.tables.manifest import Remarks
from graph.tools.tables.reading.cells import Grid, Row, cell_at, check_width, filled, quoted, remark_on_rows
from graph.tools.tables.reading.header import column_kinds, find_header, heads_values
from graph.tools.tables.reading.totals import Earlier, find_totals, has_total_label

RULE = "[-=_`]{3,}[-=_+| ]*"
_RULE = re.compile(RULE)
_FOOTNOTE = re.compile(
    r"[*†©]|\([0-9]+ rows?|(source|notes?|quelle|generated|exported|printed|end of)\b"
    "|注|备注|说明|(数据)?来源",
    re.IGNORECASE,
)
_MOST_FOOTNOTES = 20


def lay_out(rows: list[Row], remarks: Remarks, delimiter: str = "") -> list[Grid]:
    """Each table among the rows. The first gets `remarks`."""
    grids: list[Grid] = []
    for block in (block for side in _side_by_side(rows) for block in _stacked(side)):
        check_width(max(len(filled(row)) for row in block[:100]))
        own = Remarks() if grids else remarks
        header = find_header(block, own)
        body = block[header.body_start :]
        kept = pick_records(body, header.labels, own, Earlier(header.body_start))
        if delimiter and kept:
            _remark_on_ragged_rows(block, [header.body_start + index for index in kept], header.labels, own)
        labels, records = _without_empty_columns(header.labels, [body[index] for index in kept])
        if len(labels) > 2 and _has_outline_labels(records):
            own.warnings.append(f"The empty cells of {quoted(labels[0])} may mean “as above”. They are NULL.")
        if grids:
            own.warnings.insert(0, f"Row {(header.row or 0) + 1} was taken as the header of another table.")
        grids.append(Grid(labels, records, own, str(len(grids) + 1) if grids else "", delimiter))
    return grids


def _has_outline_labels(records: list[Row]) -> bool:
    """A pivot table names each group once, in the group's first row."""
    names = filled(firsts := [cell_at(row, 0) for row in records[:500]])
    return 1 < len(set(names)) == len(names) <= len(firsts) * 0.7 and bool(firsts[0])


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
        above = _wide_rows(rows, used[start : min(position, start + 25)])
        below = _wide_rows(rows, used[position : position + 25])
        if len(above) < 3 or len(below) < 2 or filled(below[0]) in map(filled, above):
            continue
        is_keyed = sum(filled(row)[0].endswith((":", "：")) for row in above) > 1
        is_unlike = all(heads_values(row, above[1:]) for row in below[:2])
        if not is_keyed and (is_unlike or heads_values(below[0], below[1:])):
            yield [()] * used[start] + rows[used[start] : used[position]]
            start = position
    if used:
        yield [()] * used[start] + rows[used[start] :]


def _wide_rows(rows: list[Row], indexes: list[int]) -> list[Row]:
    return [rows[index] for index in indexes if len(filled(rows[index])) > 1]


def pick_records(rows: list[Row], labels: list[str], remarks: Remarks, earlier: Earlier) -> list[int]:
    """Which of the rows under a header are records."""
    header = filled(labels)
    is_wide = len(header or filled(rows[0])) > 1
    aside: defaultdict[str, list[int]] = defaultdict(list)
    kept = []
    for index, row in enumerate(rows):
        if not row or not (cells := filled(row)):
            continue
        if is_wide and cells == header:
            aside["a repeat of the header"].append(index)
        elif _RULE.fullmatch(cells[0]) and all(map(_RULE.fullmatch, cells)):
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
        remark_on_rows(f"Set aside as {reason}", rows, indexes, remarks, earlier.count)
    totals, findings = find_totals([rows[index] for index in kept], earlier)
    for finding, positions in findings.items():
        remark_on_rows(finding, rows, [kept[position] for position in positions], remarks, earlier.count)
    return [index for position, index in enumerate(kept) if position not in totals]


def _count_footnotes(rows: list[Row], kept: list[int]) -> int:
    """How many last rows are lone cells that a gap, a total or their wording sets off from the table."""
    count = 0
    for position in range(len(kept) - 1, max(0, len(kept) - 1 - _MOST_FOOTNOTES), -1):
        row, previous = rows[kept[position]], kept[position - 1]
        if len(filled(row)) > 1 or not row[0].strip() or has_total_label(row):
            break
        is_after_gap = not filled(rows[kept[position] - 1]) and " " in row[0].strip()
        is_after_gap &= len(filled(rows[previous])) > 1
        if is_after_gap or has_total_label(rows[previous]) or _FOOTNOTE.match(row[0]):
            count = len(kept) - position
    return count


def _remark_on_ragged_rows(rows: list[Row], kept: list[int], labels: list[str], remarks: Remarks) -> None:
    expected = len(labels or rows[kept[0]])
    long = [index for index in kept if len(rows[index]) > expected and filled(rows[index][expected:])]
    cause = "If a value holds an unquoted separator, those after it are in the wrong column"
    remark_on_rows(f"More than {expected} fields, kept in extra columns. {cause}", rows, long, remarks)
    while expected > 1 and labels and not labels[expected - 1]:
        expected -= 1
    short = [index for index in kept if len(rows[index]) < expected]
    remark_on_rows(f"Fewer than {expected} fields, so the last were left empty", rows, short, remarks)


def _without_empty_columns(labels: list[str], body: list[Row]) -> tuple[list[str], list[Row]]:
    width = max(map(len, [labels, *body]))
    used = [column for column in range(width) if any(cell_at(row, column) for row in chain([labels], body))]
    if used != list(range(len(used))):
        body = [[row[column] if column < len(row) else "" for column in used] for row in body]
    return [cell_at(labels, column) for column in used], body
