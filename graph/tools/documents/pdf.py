"""The text of a PDF, page by page."""

from itertools import groupby
from pathlib import Path

import pypdfium2 as pdfium  # type: ignore[import-untyped]

from graph.errors import ToolError
from graph.text import shorten
from graph.tools.documents.document import Document

# A scanner may stamp a few words, such as its name or a page number, on a page that is a picture.
_STAMP_CHARS = 60


def read_pdf(path: Path, name: str) -> Document:
    try:
        with pdfium.PdfDocument(path) as pdf:
            pdf.init_forms()
            pages = [_read_page(pdf, index) for index in range(len(pdf))]
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise ToolError(f"{name} is encrypted. Share a copy that opens without a password.") from None
        raise ToolError(f"{name} is corrupt or cut short. Save it again and share the new copy.") from None
    scans = [number for number, (_, is_scan) in enumerate(pages, 1) if is_scan]
    if not any(text and not is_scan for text, is_scan in pages):
        cause = "is scanned: its pages are pictures, with no text to read" if scans else "has no text in it"
        raise ToolError(f"{name} {cause}. Share the original, or a copy made with text recognition (OCR).")
    gap = f"In {name}, I can't read the scanned or picture-only pages: {_ranges(scans)}." if scans else ""
    texts = [
        f"{text}\n[A picture, which cannot be read.]".strip() if is_scan else text for text, is_scan in pages
    ]
    return Document(name, texts, gap=gap)


def _read_page(pdf: pdfium.PdfDocument, index: int) -> tuple[str, bool]:
    """The page's text, and whether it is a scan."""
    page = pdf[index]
    if pdf.formenv:
        # What was typed into a form is not part of the page until it is flattened and reloaded.
        page.flatten()
        page.close()
        page = pdf[index]
    try:
        text = page.get_textpage().get_text_range()
        # PDFium joins a word that was hyphenated at the end of a line, and marks the place.
        text = text.replace("\r\n", "\n").replace("\ufffe", "-\n").replace("\x02", "-\n").strip()
        return text, len(text) <= _STAMP_CHARS and _is_pictured(page, 0.5 if text else 0)
    finally:
        page.close()


def _is_pictured(page: pdfium.PdfPage, share: float) -> bool:
    width, height = page.get_size()
    boxes = [image.get_bounds() for image in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])]
    return bool(
        sum((right - left) * (top - bottom) for left, bottom, right, top in boxes) > share * width * height
    )


def _ranges(numbers: list[int]) -> str:
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ]
    return shorten(", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs), 200)
