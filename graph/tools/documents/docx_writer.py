"""Markdown as a Word document, with real headings, lists, tables and links."""

import io
import math
import re
import unicodedata
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.shared import Emu, Pt
from docx.text.paragraph import Paragraph
from markdown_it.tree import SyntaxTreeNode

from graph.tools.documents.docx_inline import Pen
from graph.tools.documents.docx_styles import INDENT, TEXT_WIDTH, blank_document, element
from graph.tools.documents.markdown_parser import parse_markdown, picture_name

_BULLETS = "•–•"
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
_DEEPEST_LEVEL = 8
_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s?\d[\d.,]*\s?[%kKmM)]?")
_ALIGNMENTS = {
    "text-align:left": WD_ALIGN_PARAGRAPH.LEFT,
    "text-align:center": WD_ALIGN_PARAGRAPH.CENTER,
    "text-align:right": WD_ALIGN_PARAGRAPH.RIGHT,
}


def write_docx(markdown: str, pictures: dict[str, bytes]) -> bytes:
    writer = _Writer(pictures)
    for node in parse_markdown(markdown, pictures).children:
        writer.block(node)
    saved = io.BytesIO()
    writer.document.save(saved)
    return _without_timestamps(saved)


class _Writer:
    def __init__(self, pictures: dict[str, bytes]) -> None:
        self.document = blank_document()
        self._pictures = pictures
        # python-docx searches every style each time that it is given one by name.
        self._style_ids = {style.name: style.style_id for style in self.document.styles}

    def block(self, node: SyntaxTreeNode, style: str = "Normal", depth: int = 0) -> None:
        match node.type:
            case "heading":
                self._pen(self._paragraph(f"Heading {node.tag[1]}", depth)).write(node)
            case "paragraph" if _is_figure(node):
                self._figure(node)
            case "paragraph":
                self._prose(self._paragraph(style, depth), node, depth)
            case "bullet_list" | "ordered_list":
                self._list(node, min(depth, _DEEPEST_LEVEL))
                if depth == 0:
                    self._latest.paragraph_format.space_after = Pt(10)
            case "fence" | "code_block":
                self._pen(self._paragraph("Code", depth)).put(node.content.rstrip("\n").expandtabs(4))
            case "blockquote":
                for child in node.children:
                    self.block(child, "Quote", depth)
            case "table":
                self._table([row.children for section in node.children for row in section.children])
            case "hr":
                self._paragraph("Rule")

    def _paragraph(self, style: str, depth: int = 0) -> Paragraph:
        paragraph = self._latest = self.document.add_paragraph()
        paragraph._p.style = self._style_ids[style]
        if depth:
            paragraph.paragraph_format.left_indent = Emu(INDENT * depth)
        return paragraph

    def _pen(self, paragraph: Paragraph, width: int = TEXT_WIDTH) -> Pen:
        return Pen(paragraph, self._pictures, width)

    def _prose(self, paragraph: Paragraph, node: SyntaxTreeNode, depth: int) -> None:
        self._pen(paragraph, TEXT_WIDTH - INDENT * min(depth, _DEEPEST_LEVEL)).write(node)
        source = node.children[0].content
        if source.rstrip("*").endswith((":", "：")):
            paragraph.paragraph_format.keep_with_next = True
        if (box := _BOXES.get(source[:4])) and paragraph.runs:
            paragraph.runs[0].text = paragraph.runs[0].text.replace(source[:4], box, 1)

    def _figure(self, node: SyntaxTreeNode) -> None:
        figure = self._paragraph("Figure")
        self._pen(figure).write(node)
        [image] = node.children[0].children
        if image.content:
            figure.paragraph_format.keep_with_next = True
            self._pen(self._paragraph("Caption")).write(image)

    def _list(self, node: SyntaxTreeNode, depth: int) -> None:
        numbering = self._new_numbering(node, depth)
        for item in node.children:
            blocks = list(item.children)
            paragraph = self._paragraph("List Paragraph")
            place = element("numPr", f'<w:ilvl w:val="{depth}"/><w:numId w:val="{numbering}"/>')
            paragraph._p.get_or_add_pPr().append(place)
            if blocks and blocks[0].type == "paragraph":
                self._prose(paragraph, blocks.pop(0), depth + 1)
            for block in blocks:
                self.block(block, "List Paragraph", depth + 1)

    def _new_numbering(self, node: SyntaxTreeNode, depth: int) -> int:
        """Each list gets its own, or Word would count on from the list before."""
        is_ordered = node.type == "ordered_list"
        levels = "".join(
            f'<w:lvl w:ilvl="{level}"><w:start w:val="{int(node.attrs.get("start", 1))}"/>'
            f'<w:numFmt w:val="{"decimal" if is_ordered else "bullet"}"/>'
            f'<w:lvlText w:val="{f"%{level + 1}." if is_ordered else _BULLETS[level % len(_BULLETS)]}"/>'
            f'<w:pPr><w:ind w:left="{INDENT.twips * (level + 1)}" w:hanging="{INDENT.twips}"/></w:pPr>'
            "</w:lvl>"
            for level in range(depth + 1)
        )
        part = self.document.part.numbering_part.element
        key = len(part)
        part.num_lst[0].addprevious(element("abstractNum", levels, abstractNumId=key))
        return int(part.add_num(key).numId)

    def _table(self, rows: list[list[SyntaxTreeNode]]) -> None:
        columns = [[cell.children[0].content for cell in column] for column in zip(*rows, strict=True)]
        widths = _column_widths(columns)
        alignments = [
            _ALIGNMENTS.get(
                str(head.attrs.get("style")), WD_ALIGN_PARAGRAPH.RIGHT if _is_numeric(texts) else None
            )
            for head, texts in zip(rows[0], columns, strict=True)
        ]
        table = self.document.add_table(0, len(columns), "Report Table")
        table.autofit = False
        for column, width in zip(table.columns, widths, strict=True):
            column.width = width
        for index, nodes in enumerate(rows):
            row = table.add_row()
            row._tr.get_or_add_trPr().append(element("cantSplit" if index else "tblHeader"))
            for cell, node, width, alignment in zip(row.cells, nodes, widths, alignments, strict=True):
                [paragraph] = cell.paragraphs
                paragraph._p.style = self._style_ids["Table Text"]
                if alignment is not None:
                    paragraph.alignment = alignment
                if index == 0:
                    paragraph.paragraph_format.keep_with_next = True
                self._pen(paragraph, width).write(node)
        self._paragraph("Space")  # A table has no margin of its own, and two that touch become one.


def _is_figure(paragraph: SyntaxTreeNode) -> bool:
    parts = paragraph.children[0].children
    return len(parts) == 1 and parts[0].type == "image" and picture_name(parts[0]) is not None


def _is_numeric(column: list[str]) -> bool:
    values = [value for text in column[1:] if (value := text.strip("*_ -–—"))]
    return bool(values) and all(_NUMBER.fullmatch(value) for value in values)


def _column_widths(columns: list[list[str]]) -> list[Emu]:
    """Each column gets room for its longest word, and those with long texts get more."""

    def length(text: str) -> int:
        return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)

    shares = []
    for texts in columns:
        longest_word = max((length(word) for text in texts for word in text.split()), default=1)
        shares.append(3 + max(min(longest_word, 16), 3 * math.sqrt(max(map(length, texts)))))
    return [Emu(int(TEXT_WIDTH * share / sum(shares))) for share in shares]


def _without_timestamps(saved: io.BytesIO) -> bytes:
    """The same document is then the same file, and is stored and uploaded only once."""
    packed = io.BytesIO()
    with ZipFile(saved) as source, ZipFile(packed, "w") as target:
        for name in source.namelist():
            target.writestr(ZipInfo(name), source.read(name), ZIP_DEFLATED)
    return packed.getvalue()
