"""A PPTX as Markdown, with a page for each slide."""

from collections.abc import Iterator

from graph.tools.documents.document import Document, describe_gap, markdown_table
from graph.tools.documents.office_objects import OBJECTS, plain_text, read_object
from graph.tools.documents.office_xml import Element, Package, attribute, descendants, open_package, tag


def read_pptx(content: bytes, name: str) -> Document:
    with open_package(content, name) as package:
        [main] = package.related("", "officeDocument")
        # A slide has two attributes named id. The one with a namespace names its part.
        pages = [
            _slide(package, package.target(main, key))
            for slide in package.load(main).iterfind("{*}sldIdLst/{*}sldId")
            for label, key in slide.items()
            if label.endswith("}id")
        ]
    return Document(name, pages, "Each page is a slide.", describe_gap(name, "".join(pages)))


def _slide(package: Package, part: str) -> str:
    slide = package.load(part)
    lines = ["[This slide is hidden.]"] if slide.get("show") in ("0", "false") else []
    lines += _blocks(slide, package, part)
    for notes in package.related(part, "notesSlide"):
        shapes = descendants(package.load(notes), "sp")
        bodies = [shape for shape in shapes if shape.find(".//{*}ph[@type='sldNum']") is None]
        if text := " ".join(line for body in bodies for line in _blocks(body, package, notes)):
            lines.append(f"[Speaker's notes: {text}]")
    for comments in package.related(part, "comments"):
        found = descendants(package.load(comments), "text", "txBody")
        lines += [f"[Comment: {plain_text(comment)}]" for comment in found]
    return "\n".join(lines)


def _blocks(container: Element, package: Package, part: str) -> Iterator[str]:
    for block in descendants(container, "p", "tbl", *OBJECTS):
        if tag(block) == "tbl":
            rows = (descendants(row, "tc") for row in descendants(block, "tr"))
            yield markdown_table([[_cell(cell, package, part) for cell in row] for row in rows])
        elif tag(block) != "p":
            yield read_object(block, package, part)
        elif text := "".join(
            _run(run, package, part) for run in descendants(block, "r", "fld", "br", "oMath")
        ):
            depth = next((int(settings.get("lvl", 0)) for settings in block.iterfind("{*}pPr")), 0)
            yield "  " * min(depth, 8) + text


def _cell(cell: Element, package: Package, part: str) -> str:
    return "[as above]" if cell.get("vMerge") in ("1", "true") else "\n".join(_blocks(cell, package, part))


def _run(run: Element, package: Package, part: str) -> str:
    if tag(run) in ("br", "oMath"):
        return "\n" if tag(run) == "br" else read_object(run, package, part)
    text = plain_text(run)
    for settings in run.iterfind("{*}rPr"):
        if settings.get("strike", "noStrike") != "noStrike":
            text = f"~~{text}~~"
        if float(settings.get("baseline", "0").rstrip("%")) > 0:
            text = f"^{text}"
        for link in settings.iterfind("{*}hlinkClick"):
            text = package.linked(part, attribute(link, "id"), text)
    return text
