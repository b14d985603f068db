"""HTML as Markdown: web pages, and Slack's canvases and emails."""

import re

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

from graph.tools.documents.document import PICTURE

_START = re.compile(
    r"(?is)\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)*+<(!doctype html|html|head|body|meta|div|table|h1|p)[\s>]"
)


def looks_like_html(text: str) -> bool:
    return bool(_START.match(text, 0, 4_096))


def html_as_markdown(html: str) -> str:
    """Nothing that the page refers to is fetched."""
    page = BeautifulSoup(html, "html.parser")
    for unseen in page.select("script, style, template, svg"):
        unseen.extract()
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
