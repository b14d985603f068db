"""Parse Markdown as models really write it."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode


def parse_markdown(markdown: str, file_names: Iterable[str]) -> SyntaxTreeNode:
    # Strictly, a target with a space in it, such as "chart (2).png", needs angle brackets.
    for name in file_names:
        if " " in name:
            markdown = re.sub(rf"(!\[[^\]\n]*\]\()({re.escape(name)})\)", r"\1<\2>)", markdown)
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable(["table", "strikethrough"])
    return SyntaxTreeNode(parser.parse(markdown))


def picture_name(image: SyntaxTreeNode) -> str | None:
    """None for a picture on the web, which is never fetched."""
    source = str(image.attrs["src"])
    return None if re.match(r"(?i)https?://|data:", source) else unquote(source).removeprefix("./")


def picture_names(tree: SyntaxTreeNode) -> list[str]:
    names = (picture_name(node) for node in tree.walk() if node.type == "image")
    return list(dict.fromkeys(name for name in names if name is not None))
