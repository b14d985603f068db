"""Turn a download into text. This runs in a worker."""

import re
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urljoin

from graph.tools.documents.formats import parse
from graph.tools.documents.page_search import search

_LINK_TARGET = re.compile(r"(?<=\]\()[^\s)]+")


def read_download(content: bytearray, name: str, address: str, page: int, query: str) -> tuple[str, str]:
    """What to show the agent, and the document's own text, in which nothing of the query is repeated."""

    def absolute(target: re.Match[str]) -> str:
        with suppress(ValueError):
            return urljoin(address, target[0])
        return target[0]

    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        document = parse(Path(file.name), name)
    pages = document.pages
    if name.endswith((".html", ".md")):
        pages = [_LINK_TARGET.sub(absolute, text) for text in pages]
    document = replace(document, name=address, pages=pages)
    shown = search(document, query, page) if query else document.read_from(page)
    return shown, "".join(pages)
