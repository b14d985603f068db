"""The text of a PDF, page by page."""

import re
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby

import pypdfium2 as pdfium  # type: ignore[import-untyped]

from graph.errors import ToolError
from graph.text import shorten
from graph.tools.documents.document import Document
from graph.tools.documents.pdf_annotations import read_annotations
from graph.tools.documents.pdf_drawings import has_drawn_boxes, strike_outs
from graph.tools.documents.pdf_layout import lay_out

# A scanner may stamp a few words, such as its name or a page number, on a page that is a picture.
_STAMP_CHARS = 60
# What a font gives when the file does not say which letters its shapes stand for.
_UNMAPPED = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_SCAN, _GARBLED, _PICTURES = "scanned or picture-only pages", "garbled text on pages", "pictures on pages"
_BOXES = "drawn boxes, or any ticks in them, on pages"
_MARKS = {
    _SCAN: "[A picture, which cannot be read.]",
    _GARBLED: "[The text of this page is garbled.]",
    _PICTURES: "[This page also has a picture, which cannot be read.]",
    _BOXES: "[This page has drawn boxes. Whether any is ticked cannot be read.]",
}


@dataclass(frozen=True)
class _Page:
    text: str
    unread: str | None
    has_fields: bool


def read_pdf(content: bytes, name: str) -> Document:
    try:
        with pdfium.PdfDocument(content) as pdf:
            pdf.init_forms()
            pages = [_read_page(pdf, index) for index in range(len(pdf))]
            attachments = [pdf.get_attachment(index).get_name() for index in range(pdf.count_attachments())]
            is_dynamic_form = pdf.get_formtype() == pdfium.raw.FORMTYPE_XFA_FULL
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise ToolError(f"{name} is encrypted. Share a copy that opens without a password.") from None
        raise ToolError(f"{name} is corrupt or cut short. Save it again and share the new copy.") from None
    if not any(page.has_fields or (page.text and page.unread != _SCAN) for page in pages):
        is_scan = any(page.unread == _SCAN for page in pages)
        cause = "is scanned: its pages are pictures, with no text to read" if is_scan else "has no text in it"
        raise ToolError(f"{name} {cause}. Share the original, or a copy made with text recognition (OCR).")
    unread = [
        f"the {kind}: {_ranges(numbers)}"
        for kind in _MARKS
        if (numbers := [number for number, page in enumerate(pages, 1) if page.unread == kind])
    ]
    if attachments:
        unread.append(f"the attached files: {shorten(', '.join(attachments), 200)}")
    if is_dynamic_form:
        unread.append("the XFA form, unless it is printed to a new PDF")
    texts = [
        f"{page.text}\n{_MARKS[page.unread]}".lstrip("\n") if page.unread else page.text for page in pages
    ]
    return Document(name, texts, gap=f"In {name}, I can't read {'; or '.join(unread)}." if unread else "")


def _read_page(pdf: pdfium.PdfDocument, index: int) -> _Page:
    with closing(pdf[index]) as page, closing(page.get_textpage()) as text_page:
        annotations = read_annotations(page, text_page)
        notes = [*annotations.notes, *strike_outs(page, text_page)]
        text = "\n".join([lay_out(text_page, annotations.fields), *notes]).strip("\n")
        unread = _what_is_unread(page, text_page.get_text_range().strip())
        if not unread and not annotations.fields and has_drawn_boxes(page, text_page):
            unread = _BOXES
        return _Page(text, unread, bool(annotations.fields))


def _what_is_unread(page: pdfium.PdfPage, text: str) -> str | None:
    width, height = page.get_size()
    boxes = [image.get_bounds() for image in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])]
    pictured = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes) / (width * height)
    # Letters may also have been turned into hundreds of outlines.
    is_drawn = not text and (pictured or pdfium.raw.FPDFPage_CountObjects(page) > 10)
    if is_drawn or (len(text) <= _STAMP_CHARS and pictured > 0.5):
        return _SCAN
    if len(_UNMAPPED.findall(text)) > 0.2 * len(text):
        return _GARBLED
    # Anything smaller is a logo. Anything larger is a background, or a scan whose text was recognised.
    return _PICTURES if 0.08 < pictured < 0.85 else None


def _ranges(numbers: list[int]) -> str:
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ]
    return shorten(", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs), 200)
