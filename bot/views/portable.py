"""Rewrite the few Markdown forms that would not survive being split, or being shown by Slack."""

import re

from markdown_it.common.utils import normalizeReference

from bot.views.outline import Outline, outline

MAX_COLUMNS = 20

# One long address used very many times must not multiply the answer's size.
_MAX_GROWTH = 100_000
_LINK = re.compile(
    r"""
      \\.
    | (?<!`) (?P<ticks> `{1,4} ) (?!`) .*? (?<!`) (?P=ticks) (?!`)
    | \[ ! (?P<badge> \[ [^\[\]]* \] ) \( [^()]* \) \] (?= \( )
    | (?P<image> !? ) \[ (?P<text> (?: [^\[\]] | \[ [^\[\]]* \](?![(\[]) )* ) \]
      (?: (?= (?P<inline> \( ) ) | \[ (?P<label> [^\[\]]* ) \] )?
    """,
    re.VERBOSE,
)
_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
_CONTAINER_MARKS = re.compile(r"(?:[ \t>]|(?:[-+*]|\d{1,9}[.)])(?=[ \t]))*")


def portable(text: str) -> str:
    """Write reference links in place, turn images into links, and fence tables too wide for Slack."""
    parsed = outline(text)
    lines = list(parsed.lines)
    verbatim: set[int] = set()
    for block in parsed.root.walk():
        if block.kind in ("fence", "code_block"):
            verbatim.update(range(block.start, block.end))
        elif block.kind == "table" and len(re.findall("-+", lines[block.start + 1])) > MAX_COLUMNS:
            verbatim.update(range(block.start, block.end))
            marks = container_marks(lines[block.start])
            header = lines[block.start].removeprefix(marks)
            lines[block.start] = f"{marks}```\n{margin(marks)}{header}"
            lines[block.end - 1] += f"\n{margin(marks)}```"
    for reference in parsed.references.values():
        verbatim.update(range(*reference["map"]))

    links = _Links(parsed)
    lines = [line if number in verbatim else links.rewrite(line) for number, line in enumerate(lines)]
    for start, end in links.spent_definitions():
        if lines[start].lstrip().startswith("["):
            lines[start:end] = [""] * (end - start)
    return "\n".join(lines)


def container_marks(line: str) -> str:
    """The indentation, quote marks and list markers that `line` starts with."""
    match = _CONTAINER_MARKS.match(line)
    return match[0] if match else ""


def margin(marks: str) -> str:
    """What a later line needs in front to stay inside the containers that `marks` opened."""
    return re.sub(r"[^>\t]", " ", marks)


class _Links:
    def __init__(self, parsed: Outline) -> None:
        self._definitions = {
            label: found for label, found in parsed.references.items() if _ADDRESS.match(found["href"])
        }
        self._used: set[str] = set()
        self._growth = 0

    def rewrite(self, line: str) -> str:
        return _LINK.sub(self._in_place, line)

    def spent_definitions(self) -> list[list[int]]:
        """Line ranges that nothing refers to any more. Left in, they could become an empty message."""
        if self._growth > _MAX_GROWTH:
            return []
        return [self._definitions[label]["map"] for label in self._used]

    def _in_place(self, match: re.Match[str]) -> str:
        if match["text"] is None:
            return match["badge"] or match[0]  # links cannot nest, so a linked image keeps one
        link = f"[{match['text'] or ('image' if match['image'] else '')}]"
        if match["image"] and match.string.endswith("!", 0, match.start()):
            link = " " + link  # or the earlier "!" would make it an image again
        if match["inline"]:
            return link
        label = normalizeReference(match["label"] or match["text"])
        if label not in self._definitions or self._growth > _MAX_GROWTH:
            return match[0]
        address = self._definitions[label]["href"].replace("(", "%28").replace(")", "%29")
        title = re.sub(r'["\\|]', r"\\\g<0>", " ".join(self._definitions[label]["title"].split()))
        target = f'({address} "{title}")' if title else f"({address})"
        self._used.add(label)
        self._growth += len(target)
        return link + target
