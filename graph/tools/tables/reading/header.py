"""Find a table's header among titles, notes and second header rows."""

import re
from itertools import islice, pairwise
from statistics import mode

from graph.tools.tables.reading.cells import YEAR, Grid, Row, cell_at, filled, quoted
from graph.tools.tables.reading.columns import kind_of

_DEEPEST_HEADER = 40
_ROWS_BELOW = 25


def find_header(grid: Grid) -> tuple[list[str], int]:
    """The labels, if any, and the index of the row after them. Not all rows may be blank."""
    rows = grid.rows
    used = (index for index, row in enumerate(rows) if row and filled(row))
    top = list(islice(used, _DEEPEST_HEADER + _ROWS_BELOW))

    def below(position: int) -> list[Row]:
        return [rows[index] for index in top[position + 1 : position + 1 + _ROWS_BELOW]]

    position = 0
    for candidate, index in enumerate(top[1:_DEEPEST_HEADER], 1):
        if _is_a_table(above := [rows[n] for n in top[:candidate]]):
            break
        if _outranks(rows[index], above, below(candidate), after_gap=index - 1 not in top):
            position = candidate
    index, titles = top[position], top[:position]
    labels = [cell.strip() for cell in rows[index]]
    if index - 1 in titles and _needs_groups(labels, rows[index - 1]):
        labels = _joined(rows[titles.pop()], labels)
        grid.warn(f"Rows {index} and {index + 1} were joined into one header.")
    grid.remark("Set aside above the header", titles)
    if _is_record(labels, below(position)):
        grid.warn(
            f"Row {index + 1} looks like data, so there was assumed to be no header."
            " The columns are column_1, column_2 and so on."
        )
        return [], index
    years = {label for label in labels if kind_of(label) == "number"}
    if len(years) == 1 and _alike(labels, below(position) or [labels]) == {True}:
        grid.warn(
            f"Row {index + 1} ({quoted(' | '.join(filled(labels)))}) was assumed to be the header,"
            f" because {years.pop()} looks like a year. If it is data, add a header above it."
        )
    if len(below(position)) > 1 and _continues_header(second := below(position)[0], below(position + 1)):
        end = top[position + 1] + 1
        if _fills_gap(second, labels):
            grid.warn(f"Rows {index + 1} and {end} were joined into one header.")
            return _joined(labels, second), end
        grid.remark("Set aside as units", [end - 1])
        return labels, end
    return labels, index + 1


def column_kinds(rows: list[Row], width: int) -> list[str]:
    """What most of each column's values look like."""
    columns = ((kind_of(cell_at(row, column)) for row in rows) for column in range(width))
    return [mode([kind for kind in kinds if kind != "empty"] or ["empty"]) for kinds in columns]


def _is_a_table(rows: list[Row]) -> bool:
    """Whether the rows are too much like records to be a preamble, whatever follows them."""
    records = [
        cells for cells in map(filled, rows) if len(cells) > 1 and not re.search("^# |[:：]$", cells[0])
    ]
    with_numbers = [cells for cells in records if any(kind_of(cell) == "number" for cell in cells)]
    return len(records) > 8 or (len(with_numbers) > 1 and records[0] is not with_numbers[0])


def _outranks(row: Row, above: list[Row], below: list[Row], *, after_gap: bool) -> bool:
    """Whether `row` is the header and all that is above it is a preamble."""
    cells = filled(row)
    widest = max(1 if other[0].startswith("# ") else len(filled(other)) for other in above)
    is_wider = len(cells) > widest
    has_keys_above = all(filled(other)[0].endswith((":", "：")) or len(filled(other)) == 1 for other in above)
    is_set_off = len(cells) == widest <= 2 and (after_gap or (has_keys_above and widest == 2))
    if not below or not (is_wider or is_set_off):
        return False
    if heads_values(row, below) and not _is_record(row, below):
        # Otherwise this is a stray word in the first full row, under a header with gaps.
        return widest <= 2 or all(kind_of(cell) != "number" or YEAR.fullmatch(cell) for cell in cells)
    # Over columns of text, only the shape can tell.
    is_text = all(kind_of(cell) == "text" for cell in cells)
    widths = [len(filled(other)) for other in below]
    is_titled = widest == 1 and all(other[0].strip() for other in above)
    is_usual = len(cells) <= mode(widths) and (is_titled or has_keys_above)
    return is_wider and is_text and len(cells) >= max(widths) and (after_gap or is_usual)


def heads_values(row: Row, below: list[Row]) -> bool:
    """Whether the row has labels, and no values, over the columns of numbers and dates."""
    alike = _alike(row, below)
    return bool(alike) and (not any(alike) or _has_numeric_labels(row, below))


def _is_record(row: Row, below: list[Row]) -> bool:
    return _alike(row, below or [row]) == {True} and not _has_numeric_labels(row, below)


def _alike(row: Row, below: list[Row]) -> set[bool]:
    """Whether each cell over a column of numbers or dates is one too."""
    pairs = zip(map(kind_of, row), column_kinds(below, len(row)), strict=True)
    return {own == kind for own, kind in pairs if kind in ("number", "date") and own != "empty"}


def _has_numeric_labels(row: Row, below: list[Row]) -> bool:
    """Years, or a count such as 1, 2, 3 after a label."""
    numbers = {column: cell.strip() for column, cell in enumerate(row) if kind_of(cell) == "number"}
    if not numbers or not all(re.fullmatch("[0-9]{1,4}", cell) for cell in numbers.values()):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(numbers.values())}
    if all(map(YEAR.fullmatch, numbers.values())):
        under = [cell for other in below for column in numbers if (cell := cell_at(other, column))]
        return steps in ({1}, {-1}, {5}, {10}) or not all(map(YEAR.fullmatch, under))
    return steps == {1} and len(numbers) >= 3 and (0 not in numbers or numbers[0] == "0")


def _continues_header(row: Row, below: list[Row]) -> bool:
    """Labels over every column of numbers, and nothing over the text: units, or a second header row."""
    cells = list(zip(map(str.strip, row), column_kinds(below, len(row)), strict=True))
    over_numbers = [cell for cell, kind in cells if kind == "number" and cell]
    over_text = [cell for cell, kind in cells if kind in ("text", "date") and cell not in ("", "-")]
    if not over_numbers or any(kind_of(cell) not in ("text", "empty") for cell in over_numbers):
        return False
    if all(cell[0] in "([（" for cell in over_numbers + over_text):
        return True
    is_labelled = any(kind_of(cell) == "text" for cell in over_numbers)
    return is_labelled and not over_text and (len(over_numbers) > 1 or not cells[0][0])


def _needs_groups(labels: list[str], above: Row) -> bool:
    """Whether the row above tells apart labels that repeat or are missing."""
    named = filled(labels)
    is_title = above[0].startswith("# ") or (len(filled(above)) == 1 and bool(above[0].strip()))
    return not is_title and (len(set(named)) < len(named) or _fills_gap(above, labels))


def _fills_gap(row: Row, labels: list[str]) -> bool:
    return any(cell.strip() and not cell_at(labels, column) for column, cell in enumerate(row))


def _joined(upper: Row, lower: Row) -> list[str]:
    labels, group = [], ""
    for column in range(max(len(upper), len(lower))):
        # A merged cell leaves its label in the first of its columns.
        group = cell_at(upper, column) or (group if cell_at(lower, column) else "")
        labels.append(f"{group} {cell_at(lower, column)}".strip())
    return labels
