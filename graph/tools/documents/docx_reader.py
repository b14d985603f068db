"""A DOCX as Markdown.

This reads the XML itself, because python-docx drops tracked insertions, content controls, text
boxes and footnotes without a word.
"""

import re
from collections.abc import Iterator

from graph.tools.documents.document import PICTURE, Document, describe_gap, markdown_table, paginate
from graph.tools.documents.docx_numbering import Numbering
from graph.tools.documents.office_objects import OBJECTS, read_object
from graph.tools.documents.office_xml import (
    Element,
    Package,
    attribute,
    descendants,
    open_package,
    tag,
    value,
)

_MAX_COLUMNS = 63  # Word's own limit.
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_MARKS = {"footnoteReference": "footnote", "endnoteReference": "endnote", "commentReference": "comment"}
_FIELDS = ("sdt", "ffData", "instrText", "sym")
_INLINE = ("r", "t", "hyperlink", "txbxContent", *_FIELDS, *OBJECTS, *_CHARACTERS, *_MARKS)
# The fonts that Insert Symbol uses have codes of their own.
_SYMBOLS = {
    "Wingdings": dict(zip("\xfe\xfdx\xfc\xfb\xa8oq\xe0", "☒☒☒✓✗☐☐☐→", strict=True)),
    "Wingdings 2": dict(zip("RSTQPO\xa3*", "☒☒☒☒✓✗☐☐", strict=True)),
    "Symbol": dict(zip("\xa3\xb3\xb9\xb1\xb4\xb0\xbb\xae\xb7-mabpsDW", "≤≥≠±×°≈→•-μαβπσΔΩ", strict=True)),
}


def read_docx(content: bytes, name: str) -> Document:
    with open_package(content, name) as package:
        reader = _Reader(package)
        text = reader.text()
    remark = "These are not Word's page numbers."
    if reader.has_tracked_changes:
        remark += " It has tracked changes, shown here as if all were accepted."
    return Document(name, paginate(text), remark, describe_gap(name, text))


class _Reader:
    def __init__(self, package: Package) -> None:
        self._package = package
        [self._main] = package.related("", "officeDocument")
        self._body = package.load(self._main)
        self._part_in_hand = self._main
        self._numbering = Numbering(self._part("numbering"))
        self._styles = {
            attribute(style, "styleId"): style for style in self._part("styles").iterfind("{*}style")
        }

    @property
    def has_tracked_changes(self) -> bool:
        return any(tag(element) in ("ins", "del", "moveTo") for element in self._body.iter())

    def text(self) -> str:
        blocks = list(self._blocks(self._body))
        for kind in _MARKS.values():
            for part in self._parts(f"{kind}s"):
                blocks += self._notes(part, kind)
        for kind in ("header", "footer"):
            for part in self._parts(kind):
                margin = " ".join(self._blocks(part)).replace(PICTURE, "").strip()
                if margin and (block := f"[Page {kind}: {margin}]") not in blocks:
                    blocks.append(block)
        return "\n\n".join(blocks)

    def _notes(self, part: Element, kind: str) -> Iterator[str]:
        for note in part:
            if text := " ".join(self._blocks(note)):
                author = f" ({name})" if (name := attribute(note, "author")) else ""
                yield f"[{kind} {attribute(note, 'id')}]{author}: {text}"

    def _blocks(self, container: Element) -> Iterator[str]:
        readers = {"p": self._paragraph, "tbl": self._table, "altChunk": self._piece}
        for block in descendants(container, *readers):
            if text := readers[tag(block)](block):
                yield text

    def _paragraph(self, paragraph: Element) -> str:
        text = self._inline(paragraph).strip()
        if not text and paragraph.find("{*}pPr/{*}rPr/{*}del") is not None:
            return ""
        lineage = self._lineage(paragraph)

        def setting(*path: str) -> str:
            return next((found for source in lineage if (found := value(source, "pPr", *path))), "")

        depth = int(setting("numPr", "ilvl") or 0)
        label = self._numbering.next_label(setting("numPr", "numId"), depth)
        if not text:
            return ""
        # Style ids are translated, but the names of the built-in styles are always English.
        style = value(lineage[1], "name").lower() if len(lineage) > 1 else ""
        outline = setting("outlineLvl")
        if heading := re.fullmatch(r"heading (\d)|title", style):
            outline = str(int(heading[1] or 1) - 1)
        line = f"{label} {text}".lstrip()
        if outline not in ("", "9"):
            return f"{'#' * min(int(outline) + 1, 6)} {line}"
        return "  " * min(depth, 8) + line if label else line

    def _lineage(self, paragraph: Element) -> list[Element]:
        """The paragraph, its style and that style's ancestors: where a setting is looked for, in order."""
        lineage, key = [paragraph], value(paragraph, "pPr", "pStyle")
        while (style := self._styles.get(key)) is not None and style not in lineage:
            lineage.append(style)
            key = value(style, "basedOn")
        return lineage

    def _inline(self, container: Element) -> str:
        # Word splits text into runs anywhere, even inside a struck-out word.
        return "".join(map(self._piece, descendants(container, *_INLINE))).replace("~~~~", "")

    def _piece(self, element: Element) -> str:
        match tag(element):
            case "r":
                return _as_formatted(element, self._inline(element))
            case "t":
                return element.text or ""
            case "hyperlink":
                return self._package.linked(
                    self._part_in_hand, attribute(element, "id"), self._inline(element)
                )
            case "sdt" if _is_on(element.find("{*}sdtPr/{*}showingPlcHdr")):
                return "[not filled in]"
            case "sdt":
                return self._inline(element)
            case "ffData":
                return _form_field(element)
            case "instrText":
                link = re.match(r'\s*HYPERLINK\s+"([^"]+)"', element.text or "")
                return f"<{link[1]}> " if link else ""
            case "sym":
                code = chr(int(attribute(element, "char"), 16) % 256)
                return _SYMBOLS.get(attribute(element, "font"), {}).get(code, "[symbol]")
            case name if name in OBJECTS:
                return read_object(element, self._package, self._part_in_hand)
            case "txbxContent":
                return "\n" + "\n".join(self._blocks(element)) + "\n"
            case name if name in _MARKS:
                return f"[{_MARKS[name]} {attribute(element, 'id')}]"
            case name:
                return _CHARACTERS[name]

    def _table(self, table: Element) -> str:
        rows: list[list[str]] = []
        for row in descendants(table, "tr"):
            if row.find("{*}trPr/{*}del") is None:
                rows.append(self._row(row, rows[-1] if rows else []))
        return markdown_table(rows)

    def _row(self, row: Element, above: list[str]) -> list[str]:
        cells = [""] * min(int(value(row, "trPr", "gridBefore") or 0), _MAX_COLUMNS)
        for cell in descendants(row, "tc"):
            text = "\n".join(self._blocks(cell))
            # A cell merged down several rows is repeated, so that each row can be read alone.
            merge = cell.find("{*}tcPr/{*}vMerge")
            if merge is not None and attribute(merge, "val") != "restart" and len(cells) < len(above):
                text = text or above[len(cells)]
            cells += [text] + [""] * min(int(value(cell, "tcPr", "gridSpan") or 1) - 1, _MAX_COLUMNS)
        return cells

    def _part(self, kind: str) -> Element:
        return next(map(self._package.load, self._package.related(self._main, kind)), Element("absent"))

    def _parts(self, kind: str) -> Iterator[Element]:
        for part in self._package.related(self._main, kind):
            self._part_in_hand = part  # Each part has links of its own.
            yield self._package.load(part)


def _form_field(field: Element) -> str:
    """The tick or the choice in an older kind of form. What was typed into one is ordinary text."""
    if (box := field.find("{*}checkBox")) is not None:
        state = box.find("{*}checked")
        return "☒" if _is_on(box.find("{*}default") if state is None else state) else "☐"
    entries = [attribute(entry, "val") for entry in field.iterfind("{*}ddList/{*}listEntry")]
    chosen = int(value(field, "ddList", "result") or value(field, "ddList", "default") or 0)
    return "".join(entries[chosen : chosen + 1])


def _is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


def _as_formatted(run: Element, text: str) -> str:
    """Keep the formatting that changes the meaning: 10 to the power of 2 is not 102."""

    def is_on(name: str) -> bool:
        return _is_on(run.find(f"{{*}}rPr/{{*}}{name}"))

    if not text.strip() or run.find("{*}rPr") is None:
        return text
    if is_on("vanish"):
        return ""
    if is_on("strike") or is_on("dstrike"):
        return f"~~{text}~~"
    return f"^{text}" if value(run, "rPr", "vertAlign") == "superscript" and text[0] != "[" else text
