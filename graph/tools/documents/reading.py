"""`read_document`: a file is parsed once, in a worker, and then paged, searched or read whole."""

import fcntl
from dataclasses import dataclass
from pathlib import Path

from graph.errors import ToolError
from graph.tools.documents.document import MAX_READ_CHARS, Document
from graph.tools.documents.page_search import search
from graph.tools.files.cache import cached_path
from graph.tools.pieces import check_length, read_in_pieces
from graph.tools.tool import Tool, ToolContext
from graph.tools.workers.isolation import Caps, run_isolated
from graph.turn import Arguments

# Raise the number when a parser changes, so that cached results are not reused.
_PARSED = "document-2.json"
_LOOK_UP = Caps(seconds=60, heavy=False)
_DESCRIPTION = (
    "Read a file shared in this thread: PDF, Word, slides, HTML, an email, text, source code or a ZIP. "
    "A long one comes a few pages at a time. Don't page through it: use `search` to find a passage, "
    "or `task` for anything that needs all of it, such as a summary or a full list."
)
_SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "The file's name."},
        "page": {"type": "integer", "minimum": 1, "description": "Where to start. 1 by default."},
        "last_page": {"type": "integer", "minimum": 1},
        "task": {"type": "string", "maxLength": 2000, "description": "What to collect from every page."},
        "search": {"type": "string", "maxLength": 500, "description": "A phrase or some words to find."},
    },
    "required": ["name"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class _Excerpt:
    text: str
    gap: str
    pages_for_task: list[str] | None = None
    is_search: bool = False

    @property
    def source_text(self) -> str:
        """The results of a search are left out, as they repeat the model's query."""
        return "" if self.is_search else "\n".join(self.pages_for_task or [self.text])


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
        found = await run_isolated(_look_up, parsed, arguments, what=what, caps=_LOOK_UP)
        if found.gap:
            await desk.tell(f"document-gap:{file.id}", found.gap)
        await desk.note_links(found.source_text, file)
        if not found.pages_for_task:
            return found.text
        return f"{found.text}\n\n{await read_in_pieces(desk, arguments['task'], found.pages_for_task)}"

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


def _look_up(parsed: Path, arguments: Arguments) -> _Excerpt:
    document = Document.load(parsed)
    first, last = int(arguments.get("page") or 1), int(arguments.get("last_page") or 0) or None
    if (arguments.get("task") or "").strip():
        pages = document.labelled(first, last)
        # What fits in one reply is better read by the agent itself.
        if sum(map(len, pages)) > MAX_READ_CHARS:
            check_length(pages)
            scope = f"Findings from reading all of pages {first} to {first + len(pages) - 1}:"
            return _Excerpt(f"{document.heading} {scope}", document.gap, pages)
    elif query := (arguments.get("search") or "").strip():
        return _Excerpt(search(document, query, first, last), document.gap, is_search=True)
    return _Excerpt(document.read_from(first, last), document.gap)
