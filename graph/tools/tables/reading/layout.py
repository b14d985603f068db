"""Pick a table's records out of a sheet of rows, and say what was set aside."""

import re
from collections import defaultdict

from graph.tools.tables.manifest import Remarks
from graph.tools.tables.reading.cells import Grid, Row, cell_at, check_width, filled, quoted, row_list
from graph.tools.tables.reading.header import find_header
from graph.tools.tables.reading.totals import find_totals, has_total_label

RULE = "[-=_`]{3,}[-=_+| ]*"
_RULE = re.compile(RULE)
_FOOTNOTE = re.compile(
    r"[*†©]|\([0-9]+ rows?|(source|notes?|quelle|generated|exported|printed|end of)\b"
    "|注|备注|说明|(数据)?来源",
    re.IGNORECASE,
)
_MOST_FOOTNOTES = 20


def lay_out(rows: list[Row], remarks: Remarks, *, is_delimited: bool = False) -> Grid | None:
    """None if every row is blank. Remarks count rows from 1, as a spreadsheet does."""
    if not any(map(filled, rows)):
        return None
    check_width(max(len(filled(row)) for row in rows[:100]))
    header = find_header(rows, remarks)
    header_row = None if header.row is None else filled(rows[header.row])
    is_wide = len(filled(header.labels or rows[header.body_start])) > 1
    aside: defaultdict[str, list[int]] = defaultdict(list)
    kept, blank = [], 0
    for index in range(header.body_start, len(rows)):
        cells = filled(rows[index])
        if not cells:
            blank += 1
        elif is_wide and cells == header_row:
            aside["a repeat of the header"].append(index)
        elif _RULE.fullmatch(cells[0]) and all(map(_RULE.fullmatch, cells)):
            aside["a ruled line"].append(index)
        elif is_wide and len(cells) == 1 and rows[index][0].startswith("# "):
            aside["a comment"].append(index)
        else:
            kept.append(index)
    if is_wide and (count := _count_footnotes(rows, kept)):
        aside["notes under the table"], kept = kept[-count:], kept[:-count]
    body = [rows[index] for index in kept]
    width = max(len(header.labels), max(map(len, body), default=0))
    totals, doubtful = find_totals(body, width)
    if totals:
        aside["totals, so that sums do not count them twice"] = [kept[position] for position in totals]
    for reason, indexes in aside.items():
        text = quoted(" | ".join(filled(rows[indexes[0]])))
        remarks.warnings.append(f"Set aside as {reason}: {row_list([i + 1 for i in indexes])} ({text}).")
    if doubtful:
        remarks.warnings.append(
            f"Kept as data: {row_list([kept[position] + 1 for position in doubtful])}"
            f" ({quoted(' | '.join(filled(body[doubtful[0]])))}). It looks like a total but does not"
            " clearly add up. If it is one, sums count it twice."
        )
    if totals:
        dropped = set(totals)
        kept = [index for position, index in enumerate(kept) if position not in dropped]
    if blank:
        remarks.hints.append(f"Blank rows skipped: {blank:,}.")
    if is_delimited:
        _remark_on_ragged_rows(rows, kept, header.labels, remarks)
    return _without_empty_columns(header.labels, [rows[index] for index in kept], width, remarks)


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
    if not kept:
        return
    expected = len(labels or rows[kept[0]])
    if long := [
        index + 1 for index in kept if len(rows[index]) > expected and filled(rows[index][expected:])
    ]:
        remarks.warnings.append(
            f"More than {expected} fields in {row_list(long)}. The rest were kept in extra columns,"
            " but if a value holds an unquoted separator, those after it are in the wrong column."
        )
    while expected > 1 and labels and not labels[expected - 1]:
        expected -= 1
    if short := [index + 1 for index in kept if len(rows[index]) < expected]:
        remarks.warnings.append(
            f"Fewer than {expected} fields in {row_list(short)}. The last were left empty."
        )


def _without_empty_columns(labels: list[str], body: list[Row], width: int, remarks: Remarks) -> Grid:
    used = [
        column
        for column in range(width)
        if cell_at(labels, column) or any(cell_at(row, column) for row in body)
    ]
    if used != list(range(len(used))):
        body = [[row[column] if column < len(row) else "" for column in used] for row in body]
    return Grid([cell_at(labels, column) for column in used], body, remarks)
