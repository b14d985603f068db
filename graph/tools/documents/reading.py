"""`read_document`: a file is parsed once, in a separate process, then read by page or searched."""

import fcntl
from pathlib import Path

from graph.errors import ToolError
from graph.tools.documents.document import Document
from graph.tools.documents.search import search
from graph.tools.files.cache import cached_path
from graph.tools.tool import Tool, ToolContext
from graph.tools.workers.isolation import Caps, run_isolated
from graph.turn import Arguments

# Raise the number when a parser changes, so that cached results are not reused.
_PARSED = "document-2.json"
_LOOK_UP = Caps(seconds=60, heavy=False)
_DESCRIPTION = (
    "Read a file shared in this thread: PDF, Word, slides, HTML, an email, text, source code or a ZIP. "
    "A long one comes a few pages at a time; use `search` to find the pages that matter."
)
_SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "The file's name."},
        "page": {"type": "integer", "minimum": 1, "description": "Where to start. 1 by default."},
        "search": {"type": "string", "maxLength": 500, "description": "A phrase or some words to find."},
    },
    "required": ["name"],
    "additionalProperties": False,
}


async def load_document(path: Path, name: str) -> Document:
    """The text of a file in any format that we read, by page, parsed in a worker.

    `name` is what messages call the file, and its suffix settles a doubt about the format.
    Raises a `ToolError` that says why the file cannot be read.
    """
    return await run_isolated(_parse, path, name, what=f"Reading {name}")


def read_tool(cache_dir: Path) -> Tool:
    async def run(arguments: Arguments, desk: ToolContext) -> str:
        file = await desk.files.named(arguments["name"])
        what = f"Reading {file.name}"
        try:
            path = await cached_path(cache_dir, desk.files, file)
            parsed = path.with_name(_PARSED)
            if not parsed.exists():
                await run_isolated(_parse_once, path, file.name, parsed, what=what)
        except ToolError as error:
            await desk.tell(f"document:{file.id}", str(error))
            raise
        page, query = int(arguments.get("page") or 1), (arguments.get("search") or "").strip()
        text, gap = await run_isolated(_look_up, parsed, page, query, what=what, caps=_LOOK_UP)
        if gap:
            await desk.tell(f"document-gap:{file.id}", gap)
        return text

    return Tool("read_document", _DESCRIPTION, _SCHEMA, run, evidence="name")


def _parse(path: Path, name: str) -> Document:
    # The parsers are loaded only in the worker.
    from graph.tools.documents.formats import parse

    return parse(path, name)


def _parse_once(path: Path, name: str, parsed: Path) -> None:
    with path.open("rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Parallel agents often open the same file.
        if not parsed.exists():
            _parse(path, name).save(parsed)


def _look_up(parsed: Path, page: int, query: str) -> tuple[str, str]:
    document = Document.load(parsed)
    return search(document, query, page) if query else document.read_from(page), document.gap
