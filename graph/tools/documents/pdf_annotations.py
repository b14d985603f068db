"""What lies on top of a PDF page: form fields, reviewers' notes and links."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import raw

from graph.text import shorten
from graph.tools.documents.pdf_layout import Span

_MARKUP = {
    raw.FPDF_ANNOT_HIGHLIGHT: "Highlight",
    raw.FPDF_ANNOT_UNDERLINE: "Underline",
    raw.FPDF_ANNOT_SQUIGGLY: "Underline",
    raw.FPDF_ANNOT_STRIKEOUT: "Strike-out",
    raw.FPDF_ANNOT_REDACT: "Planned redaction",
}
_DRAWN = {raw.FPDF_ANNOT_INK: "Handwriting, which cannot be read", raw.FPDF_ANNOT_STAMP: "Stamp"}
_LINE_POINTS = 14


@dataclass(frozen=True)
class Annotations:
    fields: list[Span] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_annotations(page: pdfium.PdfPage, text_page: pdfium.PdfTextPage) -> Annotations:
    found, box, page_text = Annotations(), raw.FS_RECTF(), text_page.get_text_range().casefold()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            raw.FPDFAnnot_GetRect(annotation, box)
            (left, right), (bottom, top) = sorted((box.left, box.right)), sorted((box.bottom, box.top))
            kind = raw.FPDFAnnot_GetSubtype(annotation)
            if (
                kind == raw.FPDF_ANNOT_POPUP
                or raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN
            ):
                continue
            if kind != raw.FPDF_ANNOT_WIDGET:
                under = shorten(" ".join(text_page.get_text_bounded(left, bottom, right, top).split()), 300)
                found.notes.extend(_note(page.pdf, annotation, kind, under))
            elif text := _field(page.pdf.formenv, annotation, page_text):
                # The label of a tall field stands beside its first line.
                found.fields.append(Span(text, left, max(bottom, top - 1.5 * _LINE_POINTS), right, top))
        finally:
            raw.FPDFPage_CloseAnnot(annotation)
    return found


def _field(form: Any, widget: Any, page_text: str) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    state, value = _entry(widget, "AS"), _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
    chosen = [index for index in options if raw.FPDFAnnot_IsOptionSelected(form, widget, index)]
    if kind == raw.FPDF_FORMFIELD_PUSHBUTTON:
        return ""
    if state or kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        value = "☐" if (state or value) in ("", "Off") else "☒"
    elif kind == raw.FPDF_FORMFIELD_SIGNATURE:
        value = "signed, not verified" if raw.FPDFAnnot_HasKey(widget, b"V") else ""
    elif chosen:
        value = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, widget, index) for index in chosen)
    value = value or _entry(widget, "V") or "not filled in"
    # The name helps where the printed label is far away, or is part of a picture.
    name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget) or _entry(widget, "T")
    return f"[{value}]" if name.casefold() in page_text else f"[{shorten(name, 100)}: {value}]"


def _note(pdf: pdfium.PdfDocument, annotation: Any, kind: int, under: str) -> list[str]:
    place = f' on "{under}"' if under else ""
    if kind == raw.FPDF_ANNOT_LINK:
        action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
        address = _string(raw.FPDFAction_GetURIPath, pdf, action, encoding="utf-8") if action else ""
        return [f"[Link{place}: {address}]"] if address and address != under else []
    author, words = _entry(annotation, "T"), _entry(annotation, "Contents")
    if kind == raw.FPDF_ANNOT_STAMP:
        words = words or _entry(annotation, "Name")
    if not (title := _MARKUP.get(kind) or _DRAWN.get(kind) or ("Note" if words else "")):
        return []
    return [f"[{title}{f' by {author}' if author else ''}{place}{f': {words}' if words else ''}]"]


def _entry(annotation: Any, key: str) -> str:
    return _string(raw.FPDFAnnot_GetStringValue, annotation, key.encode())


def _string(function: Callable[..., int], *arguments: Any, encoding: str = "utf-16-le") -> str:
    """PDFium is asked once for a string's size, and again for the string."""
    buffer = ctypes.create_string_buffer(function(*arguments, None, 0))
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), len(buffer))
    return " ".join(buffer.raw.decode(encoding, "replace").rstrip("\0").split())
