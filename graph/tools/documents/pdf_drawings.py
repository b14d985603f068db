"""Lines and boxes on a PDF page that change what its text means."""

import ctypes
from collections.abc import Iterator
from itertools import islice

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import raw

_MAX_PATHS = 2_000
# Lengths are in points.
_WIDEST_LETTER = 14
_BOX_SIDES = (7, 18)


def strike_outs(page: pdfium.PdfPage, text_page: pdfium.PdfTextPage) -> Iterator[str]:
    """A word processor draws a strike-out as a thin line that begins and ends inside letters."""

    def crosses_letter(x: float, y: float) -> bool:
        index, origin = text_page.get_index(x, y, 6, 6), (ctypes.c_double(), ctypes.c_double())
        if index is None or not raw.FPDFText_GetCharOrigin(text_page, index, *origin):
            return False
        baseline, top = origin[1].value, text_page.get_charbox(index, loose=True)[3]
        return bool(0.15 * (top - baseline) < y - baseline < 0.55 * (top - baseline))

    for left, bottom, right, top in _paths(page):
        y = (bottom + top) / 2
        if top - bottom < 3 < right - left and crosses_letter(left + 2, y) and crosses_letter(right - 2, y):
            words = " ".join(text_page.get_text_bounded(left + 1, y - 3, right - 1, y + 1).split())
            # A rule in a chart may meet a label at each end, with nothing between.
            if len(words) > (right - left) / _WIDEST_LETTER:
                yield f'[Strike-out on "{words}"]'


def has_drawn_boxes(page: pdfium.PdfPage, text_page: pdfium.PdfTextPage) -> bool:
    """Small squares beside words are what a form's check boxes become when it is printed to PDF."""
    return any(
        _BOX_SIDES[0] < right - left < _BOX_SIDES[1]
        and abs((right - left) - (top - bottom)) < 1
        and text_page.get_text_bounded(left - _WIDEST_LETTER, bottom, right + _WIDEST_LETTER, top).strip()
        for left, bottom, right, top in _paths(page)
    )


def _paths(page: pdfium.PdfPage) -> Iterator[tuple[float, float, float, float]]:
    """Those inside a nested object are left out, since their coordinates are not the page's."""
    paths = page.get_objects([raw.FPDF_PAGEOBJ_PATH], max_depth=1)
    return (path.get_bounds() for path in islice(paths, _MAX_PATHS))
