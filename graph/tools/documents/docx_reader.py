"""A DOCX as Markdown.

This reads the XML itself, because python-docx drops tracked insertions, content controls, text
boxes and footnotes without a word.
"""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import ParseError, fromstring
from zipfile import ZipFile

from graph.errors import ToolError
from graph.tools.documents.document import Document, paginate
from graph.tools.documents.docx_numbering import Numbering
from graph.tools.documents.docx_xml import Element, attribute, descendants, tag, value
from graph.tools.files.archives import check_archive
from graph.tools.files.sizes import MB

MAX_UNPACKED_BYTES = 300 * MB
_MAX_COLUMNS = 63  # Word's own limit.
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_MARKS = {"footnoteReference": "footnote", "endnoteReference": "endnote", "commentReference": "comment"}
_INLINE = ("r", "t", "hyperlink", "txbxContent", "blip", "imagedata", "chart", *_CHARACTERS, *_MARKS)
_PICTURE = "[picture]"


def read_docx(path: Path, name: str) -> Document:
    check_archive(path, name, MAX_UNPACKED_BYTES)
    try:
        with ZipFile(path) as archive:
            reader = _Reader(archive)
            text = reader.text()
    except (ParseError, KeyError, ValueError, RecursionError):
        raise ToolError(f"{name} is corrupt. Save it again in Word and share the new copy.") from None
    if not text.replace(_PICTURE, "").strip():
        raise ToolError(f"{name} has no text in it{', only pictures' if _PICTURE in text else ''}.")
    remark = "These are not Word's page numbers."
    if reader.has_tracked_changes:
        remark += " It has tracked changes, shown here as if all were accepted."
    return Document(name, paginate(text), remark)


class _Reader:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        [self._main] = self._related("", "officeDocument")
        self._body = self._load(self._main)
        self._links: dict[str, str] = {}
        self._numbering = Numbering(self._part("numbering"))
        self._styles = {
            attribute(style, "styleId"): style for style in self._part("styles").iterfind("{*}style")
        }

    @property
    def has_tracked_changes(self) -> bool:
        return any(tag(element) in ("ins", "del", "moveTo") for element in self._body.iter())

    def text(self) -> str:
        self._use_links_of(self._main)
        blocks = list(self._blocks(self._body))
        for kind in _MARKS.values():
            for part in self._related(self._main, f"{kind}s"):
                self._use_links_of(part)
                blocks += self._notes(self._load(part), kind)
        for kind in ("header", "footer"):
            for part in self._related(self._main, kind):
                self._use_links_of(part)
                margin = " ".join(self._blocks(self._load(part))).replace(_PICTURE, "").strip()
                if margin and (block := f"[Page {kind}: {margin}]") not in blocks:
                    blocks.append(block)
        return "\n\n".join(blocks)

    def _notes(self, part: Element, kind: str) -> Iterator[str]:
        for note in part:
            if text := " ".join(self._blocks(note)):
                author = f" ({name})" if (name := attribute(note, "author")) else ""
                yield f"[{kind} {attribute(note, 'id')}]{author}: {text}"

    def _blocks(self, container: Element) -> Iterator[str]:
        for block in descendants(container, "p", "tbl"):
            if text := self._paragraph(block) if tag(block) == "p" else self._table(block):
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
                text, address = self._inline(element), self._links.get(attribute(element, "id"))
                return f"[{text}]({address})" if text and address and address != text else text
            case "txbxContent":
                return "\n" + "\n".join(self._blocks(element)) + "\n"
            case name if name in _MARKS:
                return f"[{_MARKS[name]} {attribute(element, 'id')}]"
            case name:
                return _CHARACTERS.get(name, _PICTURE)

    def _table(self, table: Element) -> str:
        rows: list[list[str]] = []
        for row in descendants(table, "tr"):
            if row.find("{*}trPr/{*}del") is None:
                rows.append(self._row(row, rows[-1] if rows else []))
        if not rows:
            return ""
        rows.insert(1, ["---"] * max(map(len, rows)))
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def _row(self, row: Element, above: list[str]) -> list[str]:
        cells = [""] * min(int(value(row, "trPr", "gridBefore") or 0), _MAX_COLUMNS)
        for cell in descendants(row, "tc"):
            text = "<br>".join(self._blocks(cell)).replace("\n", "<br>").replace("|", "\\|")
            # A cell merged down several rows is repeated, so that each row can be read alone.
            merge = cell.find("{*}tcPr/{*}vMerge")
            if merge is not None and attribute(merge, "val") != "restart" and len(cells) < len(above):
                text = text or above[len(cells)]
            cells += [text] + [""] * min(int(value(cell, "tcPr", "gridSpan") or 1) - 1, _MAX_COLUMNS)
        return cells

    def _use_links_of(self, part: str) -> None:
        self._links = {
            link.get("Id", ""): link.get("Target", "") for link in self._relations(part, "hyperlink")
        }

    def _part(self, kind: str) -> Element:
        return next(map(self._load, self._related(self._main, kind)), Element("absent"))

    def _related(self, part: str, kind: str) -> list[str]:
        folder = posixpath.dirname(part)
        targets = [posixpath.join(folder, found.get("Target", "")) for found in self._relations(part, kind)]
        names = [posixpath.normpath(target).lstrip("/") for target in targets]
        return [name for name in names if name in self._archive.namelist()]

    def _relations(self, part: str, kind: str) -> list[Element]:
        folder, file = posixpath.split(part)
        name = posixpath.join(folder, "_rels", f"{file}.rels")
        relations = self._load(name) if name in self._archive.namelist() else Element("absent")
        return [relation for relation in relations if relation.get("Type", "").endswith(f"/{kind}")]

    def _load(self, part: str) -> Element:
        return fromstring(self._archive.read(part))


def _as_formatted(run: Element, text: str) -> str:
    """Keep the formatting that changes the meaning: 10 to the power of 2 is not 102."""

    def is_on(name: str) -> bool:
        switch = run.find(f"{{*}}rPr/{{*}}{name}")
        return switch is not None and attribute(switch, "val") not in ("0", "false", "off")

    if not text.strip() or run.find("{*}rPr") is None:
        return text
    if is_on("vanish"):
        return ""
    if is_on("strike") or is_on("dstrike"):
        return f"~~{text}~~"
    return f"^{text}" if value(run, "rPr", "vertAlign") == "superscript" and text[0] != "[" else text
