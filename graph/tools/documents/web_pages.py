"""HTML as Markdown: web pages, and Slack's canvases and emails."""

import re
from copy import copy

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from graph.tools.documents.document import EMBEDDED, PICTURE

# A browser shows what comes after these, and lxml does not.
_PAGE_END = re.compile(r"(?i)</(body|html)\s*>")
_HIDDEN = "[hidden], [style*='display:none'], [style*='display: none']"
_MAX_SPAN = 1_000


def html_as_markdown(html: str) -> str:
    """Nothing that the page refers to is fetched."""
    # Python's own parser takes a cell without an end tag to hold the rest of its table.
    page = BeautifulSoup(f"<!doctype html>{_PAGE_END.sub('', html)}", "lxml")
    for unseen in page.select("script, style, template, svg"):
        unseen.extract()
    for hidden in page.select(_HIDDEN):
        hidden.insert(0, "[hidden] ")
    for formula in page.select("math"):
        formula.replace_with(str(formula.get("alttext") or EMBEDDED))
    for frame in page.select("iframe, object, embed, canvas, video, audio"):
        frame.insert_before(EMBEDDED)
    for cell_text in page.find_all(string=re.compile(r"\|")):
        if cell_text.find_parent(["td", "th"]):
            cell_text.replace_with(cell_text.get_text().replace("|", "\\|"))
    for table in page.select("table:has([rowspan])"):
        _repeat_tall_cells(table)
    for title in page.select("title"):
        title.name = "h1"
    for picture in page.select("img"):
        picture.replace_with(f"[picture: {alt}]" if (alt := picture.get("alt")) else PICTURE)
    # This is how a canvas marks what is done on a checklist.
    for item in page.select("li.checked"):
        item.insert(0, "☒ ")
    for option in page.select("option:not([selected])"):
        option.extract()
    for field in page.select("input:not([type=hidden], [type=password])"):
        tick = "☒" if field.has_attr("checked") else "☐"
        is_box = field.get("type") in ("checkbox", "radio")
        field.replace_with(f"{tick} " if is_box else f"[{field.get('value') or 'not filled in'}]")
    for raised in page.select("sup"):
        raised.insert(0, "^")
    converter = MarkdownConverter(
        heading_style="atx",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
    return re.sub(r"\n\s*\n", "\n\n", converter.convert_soup(page).replace("\xa0", " ")).strip()


def _repeat_tall_cells(table: Tag) -> None:
    """Markdown has no cell that spans rows, and without one the cells beside it would slide left."""
    above: list[tuple[int, Tag]] = []
    for row in table.select(":scope > tr, :scope > * > tr"):
        cells, placed, column = row.select(":scope > td, :scope > th"), [], 0
        while cells or above:
            cell = above.pop(0)[1] if above and (above[0][0] <= column or not cells) else cells.pop(0)
            placed.append((column, cell))
            row.append(cell)
            column += _span(cell, "colspan")
        above = [(column, copy(cell)) for column, cell in placed if _span(cell, "rowspan") > 1]
        for _, cell in above:
            cell["rowspan"] = str(_span(cell, "rowspan") - 1)


def _span(cell: Tag, name: str) -> int:
    count = str(cell.get(name, "")).strip()
    return min(int(count), _MAX_SPAN) if count.isdecimal() else 1
