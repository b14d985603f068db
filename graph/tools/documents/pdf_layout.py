"""Arrange a PDF page's characters as text in which a table keeps its columns."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

import pypdfium2 as pdfium  # type: ignore[import-untyped]

# A span this long is a line of prose rather than a table's cell.
_PROSE_CHARS = 28
_WIDEST_ROW_CHARS = 400
# Four quarter turns move nothing, and keep a watermark's letters out of the lines that it crosses.
_SLANTED = 4


@dataclass
class Span:
    """Text on one line with no wide gap in it. Coordinates are turned so that it reads left to right."""

    text: str
    left: float
    bottom: float
    right: float
    top: float
    turns: int = 0
    """Quarter turns of the text on the page."""

    @property
    def height(self) -> float:
        return self.top - self.bottom

    def is_level_with(self, other: "Span") -> bool:
        overlap = min(self.top, other.top) - max(self.bottom, other.bottom)
        return self.turns == other.turns and overlap > 0.45 * min(self.height, other.height)


def lay_out(text_page: pdfium.PdfTextPage, fields: list[Span]) -> str:
    """The page's text, with each form field where it stands."""
    spans = list(_spans(text_page, fields))
    rows = _rows_by_position([*spans, *fields])
    if spans and not fields and _has_columns_of_prose(rows, spans):
        rows = _rows_as_written(spans)
    return _render(rows) if rows else ""


def _characters(text_page: pdfium.PdfTextPage) -> Iterator[tuple[str, Span]]:
    """Each visible character, after the space that comes before it, if any."""
    raw, handle, box, space, turns = pdfium.raw, text_page.raw, pdfium.raw.FS_RECTF(), "", None
    for index in range(text_page.count_chars()):
        character = chr(min(raw.FPDFText_GetUnicode(handle, index), 0x10FFFF))
        if character.isspace():
            space, turns = " ", None
            continue
        if turns is None:
            angle = raw.FPDFText_GetCharAngle(handle, index) / (math.pi / 2)
            turns = round(angle) % 4 if abs(angle - round(angle)) < 0.28 else _SLANTED
        raw.FPDFText_GetLooseCharBox(handle, index, box)
        left, bottom, right, top = box.left, box.bottom, box.right, box.top
        for _ in range(turns):
            left, bottom, right, top = -top, left, -bottom, right
        # PDFium marks the hyphen of a word that is broken at the end of a line.
        yield space, Span("-" if character in "\x02\ufffe" else character, left, bottom, right, top, turns)
        space = ""


def _spans(text_page: pdfium.PdfTextPage, fields: list[Span]) -> Iterator[Span]:
    span = last = None
    for space, this in _characters(text_page):
        if span and last and _goes_on(last, this, fields):
            # Ten to the power of six is not 106.
            is_raised = this.height < 0.85 * last.height and this.bottom > last.bottom + 0.2 * last.height
            is_by_digit = last.text.isdigit() or this.text.isdigit()
            span.text += ("^" if is_raised and is_by_digit and this.text != "°" else space) + this.text
            span.left, span.right = min(span.left, this.left), max(span.right, this.right)
        else:
            if span:
                yield span
            span = replace(this)
        last = this
    if span:
        yield span


def _goes_on(last: Span, this: Span, fields: list[Span]) -> bool:
    if last.turns == this.turns == _SLANTED:
        return True
    gap = max(this.left - last.right, last.left - this.right)
    if gap > 0.8 * max(last.height, this.height) or not this.is_level_with(last):
        return False
    return not any(last.left < field.left <= this.left and field.is_level_with(this) for field in fields)


def _rows_by_position(spans: list[Span]) -> list[list[Span]]:
    return _rows_as_written(sorted(spans, key=lambda span: (span.turns, -span.top - span.bottom)))


def _rows_as_written(spans: list[Span]) -> list[list[Span]]:
    rows: list[list[Span]] = []
    for span in spans:
        if rows and span.is_level_with(min(rows[-1][:3], key=lambda other: other.height)):
            rows[-1].append(span)
        else:
            rows.append([span])
    return [sorted(row, key=lambda span: span.left) for row in rows]


def _has_columns_of_prose(rows: list[list[Span]], spans: list[Span]) -> bool:
    """Those are written one after the other, and must not be read across."""
    long_spans = ([span for span in row if _width(span.text) >= _PROSE_CHARS] for row in rows)
    beside = [row for row in long_spans if len(row) > 1]
    share = sum(len(span.text) for row in beside for span in row) / sum(len(span.text) for span in spans)
    # Writing goes back up the page once for a column, and once for every cell of a wordy table.
    prose = [span for span in spans if _width(span.text) >= _PROSE_CHARS]
    climbs = sum(this.bottom > last.top - 0.5 * last.height for last, this in pairwise(prose))
    return share > 0.25 and len(beside) > 3 * climbs


def _render(rows: list[list[Span]]) -> str:
    spans = [span for row in rows for span in row]
    pitch = max(median((span.right - span.left) / _width(span.text) for span in spans), 1)
    margins = {span.turns: span.left for span in sorted(spans, key=lambda span: -span.left)}
    lines = []
    for number, row in enumerate(rows):
        # Where a line begins matters only near a table, or for a figure that may be a cell by itself.
        is_in_table = any(len(near) > 1 for near in rows[max(number - 2, 0) : number + 3])
        is_placed = is_in_table or not any(map(str.isalpha, row[0].text))
        line = ""
        for span in row:
            column = min(round((span.left - margins[span.turns]) / pitch), _WIDEST_ROW_CHARS) * is_placed
            line += " " * max(column - _width(line), 2 if line else 0) + span.text
        lines.append(line)
    for number, (above, row) in enumerate(pairwise(rows)):
        if above[0].bottom - row[0].top > 1.2 * row[0].height and len(row) == 1:
            lines[number] += "\n"
    # PDFium gives a character beyond the first 65,536 as two halves.
    return "\n".join(lines).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _width(text: str) -> int:
    """Chinese, Japanese and Korean characters are twice as wide."""
    return len(text) + len(re.findall("[\u2e80-\ud7af\uff00-\uff60]", text))
