"""The block structure of a Markdown text: which lines make up each paragraph, list, table and fence."""

from dataclasses import dataclass, field
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote, table

_UNMARKED_LINES_IN_A_QUOTE = 10


@dataclass
class MarkdownBlock:
    kind: str
    start: int
    end: int
    markup: str = ""
    code: str | None = None
    """What a code block holds, without its fence or indentation."""
    children: list["MarkdownBlock"] = field(default_factory=list)

    def walk(self) -> list["MarkdownBlock"]:
        return [self, *(block for child in self.children for block in child.walk())]


@dataclass(frozen=True)
class Outline:
    lines: list[str]
    root: MarkdownBlock
    references: dict[str, Any]


def outline(text: str) -> Outline:
    """Parse `text`, whose lines must end in plain line feeds."""
    lines = text.split("\n")
    found: dict[str, Any] = {}
    open_blocks = [MarkdownBlock("document", 0, len(lines))]
    for token in _PARSER.parse(text, found):
        if token.nesting < 0:
            open_blocks.pop()
        elif token.map and token.type != "inline":
            code = token.content if token.type in ("fence", "code_block") else None
            block = MarkdownBlock(
                token.type.removesuffix("_open"), token.map[0], token.map[1], token.markup, code
            )
            open_blocks[-1].children.append(block)
            if token.nesting > 0:
                open_blocks.append(block)
    return Outline(lines, open_blocks[0], found.get("references", {}))


def _table_without_cells(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """The library's rule pads every row to the header's width: 2 KB of text can make 200,000 tokens."""
    if not table(state, start, end, True):
        return False
    if silent:
        return True
    interrupters = state.md.block.ruler.getRules("blockquote")
    parent, state.parentType = state.parentType, "table"
    line = start + 2
    while line < end and not (
        state.isEmpty(line)
        or state.sCount[line] < state.blkIndent
        or state.is_code_block(line)
        or any(rule(state, line, end, True) for rule in interrupters)
    ):
        line += 1
    state.push("table", "table", 0).map = [start, line]
    state.parentType, state.line = parent, line
    return True


def _bounded_quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """The library's rule reads on to the next blank line for every quote: quadratic if there is none."""
    if not blockquote(state, start, end, True):
        return False
    unmarked = 0
    for line in range(start, start if silent else end):
        unmarked += not state.src.startswith(">", state.bMarks[line] + state.tShift[line])
        if state.isEmpty(line) or unmarked > _UNMARKED_LINES_IN_A_QUOTE:
            return blockquote(state, start, line, silent)
    return blockquote(state, start, end, silent)


# Slack shows HTML as text, so it must not hide the blocks inside it.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "text_join"])
_PARSER.block.ruler.at("table", _table_without_cells, {"alt": ["paragraph", "reference"]})
_PARSER.block.ruler.at(
    "blockquote", _bounded_quote, {"alt": ["paragraph", "reference", "blockquote", "list"]}
)
