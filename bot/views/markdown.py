"""Turn a model's Markdown answer into texts that each fit one Slack message."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from markdown_it import MarkdownIt

from bot.views.blocks import length_in_slack
from bot.views.outline import MarkdownBlock, outline
from bot.views.pings import defuse, most_added_by_defusing
from bot.views.portable import container_marks, margin, portable
from graph.text import shorten, storable

# Slack takes 12,000 characters of Markdown, 10,000 of tables and about 13,200 of blocks as JSON.
# Counting as JSON against the smallest keeps all three, with room for the message's other blocks.
MAX_CHARACTERS = 10_000
MAX_TABLES = 1
MAX_TABLE_ROWS = 100
# Slack expands each of these into a block, and the text after it into another; a message holds 50.
MAX_STANDALONE_BLOCKS = 20
_STANDALONE = frozenset({"heading", "table", "hr", "fence", "code_block"})

# A table header longer than this is not repeated, so that every part has room for something new.
_MAX_CARRIED = 4_000
_FINER_CUTS = (re.compile(r"(?<=[.!?] )|(?<=[。！？])"), re.compile(r"(?<=\s)(?=\S)"))
_SHORTEST_CUT = 200


def split_markdown(text: str, *, people: Collection[str]) -> list[str]:
    """Return the texts of Markdown blocks, one per message; none if `text` is blank.

    They notify no channel or group, and no user outside `people`.
    """
    pieces = _Splitter(portable(_with_plain_line_ends(text))).pieces()
    return [
        defuse(part, people)
        for packed in _pack(pieces)
        for part in _within_block_limits(packed)
        if part.strip()
    ]


def plain_excerpt(markdown: str, limit: int) -> str:
    """The start of `markdown` as one line of plain text, not yet escaped for Slack."""
    start = _with_plain_line_ends(markdown.lstrip()[: 4 * limit + 1_000])
    words: list[str] = []
    for token in MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).parse(start):
        if token.children is None:
            words += token.content.split()
        else:
            shown = (" " if child.type.endswith("break") else child.content for child in token.children)
            words += "".join(shown).split()
    return shorten(defuse(" ".join(words), ()), limit)


def _with_plain_line_ends(text: str) -> str:
    return re.sub(r"\r\n?", "\n", storable(text))


@dataclass(frozen=True)
class _Size:
    characters: int = 0
    blocks: int = 0
    rows: int = 0
    tables: int = 0

    def __add__(self, other: "_Size") -> "_Size":
        return _Size(
            self.characters + other.characters,
            self.blocks + other.blocks,
            self.rows + other.rows,
            self.tables + other.tables,
        )

    @property
    def fits(self) -> bool:
        return (
            self.characters <= MAX_CHARACTERS
            and self.blocks <= MAX_STANDALONE_BLOCKS
            and self.rows <= MAX_TABLE_ROWS
            and self.tables <= MAX_TABLES
        )


def _length(text: str) -> int:
    """The most that `text` can take up once defused and written as JSON, with an emoji counted as two."""
    as_json = json.dumps(text, ensure_ascii=False)[1:-1]
    return length_in_slack(as_json) + most_added_by_defusing(text)


def _structure(block: MarkdownBlock) -> _Size:
    inside = block.walk()
    return _Size(
        blocks=sum(each.kind in _STANDALONE for each in inside),
        rows=sum(each.end - each.start - 1 for each in inside if each.kind == "table"),
        tables=sum(each.kind == "table" for each in inside),
    )


@dataclass(frozen=True)
class _Boundary:
    """What a cut needs around it: `closing` ends the earlier part, and `opening` starts the later one."""

    opening: str = ""
    closing: str = ""
    structure: _Size = _Size()

    @property
    def size(self) -> _Size:
        # Room for the closing is set aside by the piece before the cut.
        return self.structure + _Size(_length(self.opening))

    def or_else(self, fallback: "_Boundary") -> "_Boundary":
        return self if _length(self.opening + self.closing) <= _MAX_CARRIED else fallback


@dataclass(frozen=True)
class _Piece:
    """Text that stays together, and the boundary to use if a part starts with it."""

    text: str
    size: _Size
    boundary: _Boundary
    room_to_close: int = 0
    is_heading: bool = False

    @property
    def fits_alone(self) -> bool:
        return (self.boundary.size + self.size + _Size(self.room_to_close)).fits


class _Splitter:
    """Cuts a text into the largest pieces that fit: blocks, else lines, sentences, words or characters."""

    def __init__(self, text: str) -> None:
        self._outline = outline(text)
        self._lines = [line + "\n" for line in self._outline.lines]

    def pieces(self) -> Iterator[_Piece]:
        root = self._outline.root
        return self._block(root, root.start, root.end, _Boundary(), _Boundary())

    def _block(
        self, block: MarkdownBlock, start: int, end: int, before: _Boundary, around: _Boundary
    ) -> Iterator[_Piece]:
        """Cut lines `start` to `end`, which hold `block` and the blank lines next to it.

        `before` is the boundary in front of the block, and `around` the one between it and a sibling.
        """
        whole = self._piece(start, end, before, _structure(block))
        if whole.fits_alone:
            yield replace(whole, is_heading=block.kind == "heading")
        elif block.children:
            inside = self._boundary_inside_item(block, around) if block.kind == "list_item" else around
            edges = [start, *(child.start for child in block.children[1:]), end]
            for child, (first, last) in zip(block.children, pairwise(edges), strict=True):
                yield from self._block(child, first, last, before if first == start else inside, inside)
        else:
            yield from self._each_line(start, block.start, before)
            yield from self._leaf(block, before, around)
            yield from self._each_line(block.end, end, around)

    def _boundary_inside_item(self, item: MarkdownBlock, around: _Boundary) -> _Boundary:
        """Reopen a list item, or its indented content would be taken for code."""
        marks = container_marks(self._outline.lines[item.start])
        reopened = f"{marks}…\n{margin(marks).rstrip()}\n"
        if around.opening.endswith(reopened):
            return around
        return _Boundary(around.opening + reopened).or_else(around)

    def _leaf(self, block: MarkdownBlock, before: _Boundary, around: _Boundary) -> Iterator[_Piece]:
        start, end = block.start, block.end
        marks = container_marks(self._outline.lines[start])
        indent = margin(marks)
        top = indent + self._lines[start].removeprefix(marks)
        body, tail, each = start + 1, end, _Size()
        if block.kind == "fence":
            inside = _Boundary(around.opening + top, indent + block.markup, _Size(blocks=1))
            tail -= end > body and self._lines[end - 1].strip(" \t>\n").startswith(block.markup)
        elif block.kind == "table":
            inside = _Boundary(
                around.opening + top + self._lines[body], structure=_Size(blocks=1, rows=1, tables=1)
            )
            body, each = body + 1, _Size(rows=1)
        else:
            inside = replace(around, structure=_structure(block))
        inside = inside.or_else(replace(around, structure=inside.structure))

        # The opening stays with the first line and the closing with the last, so neither is left bare.
        edges = [start, *range(body + 1, tail), end]
        for first, last in pairwise(edges):
            boundary, structure = (before, inside.structure + each) if first == start else (inside, each)
            piece = self._piece(first, last, boundary, structure)
            within_line = replace(
                inside, opening=inside.opening + indent, closing=inside.closing and "\n" + inside.closing
            )
            yield from _finer(piece, within_line.or_else(inside))

    def _each_line(self, start: int, end: int, boundary: _Boundary) -> Iterator[_Piece]:
        for line in range(start, end):
            yield from _finer(self._piece(line, line + 1, boundary, _Size()), boundary)

    def _piece(self, start: int, end: int, boundary: _Boundary, structure: _Size) -> _Piece:
        text = "".join(self._lines[start:end])
        return _Piece(text, structure + _Size(_length(text)), boundary)


def _finer(piece: _Piece, inside: _Boundary, level: int = 0) -> Iterator[_Piece]:
    piece = replace(piece, room_to_close=_length(inside.closing))
    if piece.fits_alone or level > len(_FINER_CUTS):
        yield piece
        return
    if level < len(_FINER_CUTS):
        texts = [text for text in _FINER_CUTS[level].split(piece.text) if text]
    else:
        texts = [piece.text[at : at + _SHORTEST_CUT] for at in range(0, len(piece.text), _SHORTEST_CUT)]
    boundary, structure = piece.boundary, piece.size
    for text in texts:
        yield from _finer(
            _Piece(text, replace(structure, characters=_length(text)), boundary), inside, level + 1
        )
        boundary, structure = inside, _Size()


def _pack(pieces: Iterable[_Piece]) -> Iterator[str]:
    part: list[_Piece] = []
    size = _Size()
    for piece in pieces:
        needed = piece.size + _Size(piece.room_to_close)
        if part and not (size + needed).fits:
            last = part[-1]
            heading_moves_on = (
                last.is_heading and len(part) > 1 and (last.boundary.size + last.size + needed).fits
            )
            following = [part.pop()] if heading_moves_on else []
            yield _joined(part, "" if following else piece.boundary.closing)
            part = following
            size = last.boundary.size + last.size
        if not part:
            size = piece.boundary.size
        part.append(piece)
        size += piece.size
    if part:
        yield _joined(part, "")


def _joined(part: list[_Piece], closing: str) -> str:
    return (part[0].boundary.opening + "".join(piece.text for piece in part) + closing).strip("\n")


def _within_block_limits(part: str) -> list[str]:
    """A cut can change how the lines after it are read, as when a fence is too odd to reopen."""
    parsed = outline(part)
    if _structure(parsed.root).fits:
        return [part]
    step = MAX_STANDALONE_BLOCKS
    return ["\n".join(parsed.lines[at : at + step]) for at in range(0, len(parsed.lines), step)]
