"""A parsed document: its text, in pages."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from graph.errors import ToolError
from graph.text import storable

PAGE_CHARS = 4_000
MAX_READ_CHARS = 16_000
PICTURE = "[picture]"
EMBEDDED = "[embedded object]"
_LONGEST_PAGE_CHARS = 60_000


@dataclass(frozen=True)
class Document:
    name: str
    pages: list[str]
    remark: str = ""
    """What the agent should know about the text."""
    gap: str = ""
    """What could not be read, or had to be guessed. The thread is told too."""

    @property
    def heading(self) -> str:
        count = "1 page" if len(self.pages) == 1 else f"{len(self.pages):,} pages"
        return " ".join(part for part in (f"{self.name} has {count}.", self.remark, self.gap) if part)

    def read_from(self, first: int, last: int | None = None) -> str:
        """As many whole pages as fit in one reply."""
        parts, room = [self.heading], MAX_READ_CHARS
        for number, page in enumerate(self.labelled(first, last), first):
            shown = page[:_LONGEST_PAGE_CHARS]
            if len(page) > _LONGEST_PAGE_CHARS:
                shown += "\n[The rest of this page is too long to show.]"
            if number > first and len(shown) > room:
                parts.append(f"[There is more. Go on with page={number}.]")
                break
            parts.append(shown)
            room -= len(shown)
        return storable("\n\n".join(parts))

    def labelled(self, first: int, last: int | None = None) -> list[str]:
        """These pages, each under its number."""
        self.check_page(first)
        if last is not None and last < first:
            raise ToolError(f"The last page, {last}, comes before the first, {first}.")
        pages = enumerate(self.pages[first - 1 : last], first)
        return [f"[Page {number}]\n{page.rstrip()}" for number, page in pages]

    def check_page(self, number: int) -> None:
        if not 1 <= number <= len(self.pages):
            raise ToolError(f"{self.name} has no page {number}: its last page is {len(self.pages)}.")

    def save(self, path: Path) -> None:
        partial = path.with_suffix(".partial")
        partial.write_text(storable(json.dumps(vars(self), ensure_ascii=False)), encoding="utf-8")
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_bytes()))


def describe_gap(name: str, text: str) -> str:
    counts = {"picture": len(re.findall(r"\[picture[]:]", text)), "embedded object": text.count(EMBEDDED)}
    unread = [f"{count} {kind}{'s' * (count > 1)}" for kind, count in counts.items() if count]
    return f"In {name}, I can't read {' and '.join(unread)}." if unread else ""


def markdown_table(rows: list[list[str]]) -> str:
    if not rows:
        return ""
    cells = [[cell.replace("\n", "<br>").replace("|", "\\|") for cell in row] for row in rows]
    cells.insert(1, ["---"] * max(map(len, rows)))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def paginate(text: str) -> list[str]:
    """Cut text that has no pages of its own, between paragraphs where possible. Nothing is lost."""
    pages, start = [], 0
    while len(text) - start > PAGE_CHARS:
        end = start + PAGE_CHARS
        for boundary in ("\n\n", "\n", "。", " "):
            if (found := text.rfind(boundary, start + PAGE_CHARS // 2, end)) >= 0:
                end = found + len(boundary)
                break
        pages.append(text[start:end])
        start = end
    return [*pages, text[start:]]
