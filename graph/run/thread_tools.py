"""The tools that come with a thread: its notes, its history and its channel's memories."""

from typing import Any

from graph.errors import ToolError
from graph.run.context import current_agent
from graph.thread.notes import Found, search_words
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments

NOTE_PAGE_CHARS = 50_000
_SEARCH_RESULTS = 20
_EXCERPT_CHARS = 600


async def _read_note(arguments: Arguments, context: ToolContext) -> str:
    text, page = await current_agent().run.notes.read(arguments["name"]), int(arguments.get("page", 1))
    pages = -(-len(text) // NOTE_PAGE_CHARS)
    if page > pages:
        raise ToolError(f"The note ends at page {pages}.")
    part = text[(page - 1) * NOTE_PAGE_CHARS : page * NOTE_PAGE_CHARS]
    return part if pages == 1 else f"{part}\n[Page {page} of {pages}.]"


async def _search_history(arguments: Arguments, context: ToolContext) -> str:
    run, query = current_agent().run, arguments["query"]
    found = await run.notes.search(query, limit=_SEARCH_RESULTS, skip_refs=run.turn.request_refs)
    in_order = found if search_words(query) else found[::-1]
    return "\n".join(_excerpt(text, query) for text in in_order) or "Nothing in this thread matches."


async def _remember(arguments: Arguments, context: ToolContext) -> str:
    run, text = current_agent().run, " ".join(arguments["quote"].split())
    key = await run.memories.save(text)
    await context.tell(f"remember:{run.turn.id}:{key}", f"Remembered for this channel: “{text}”")
    return "Saved."


async def _forget(arguments: Arguments, context: ToolContext) -> str:
    run, key = current_agent().run, arguments["id"]
    text = await run.memories.text_of(key)
    # Told first: after a crash in between, the memory is still there to be removed.
    await context.tell(f"forget:{run.turn.id}:{key}", f"No longer remembered: “{text}”")
    await run.memories.remove(key)
    return "Removed."


def _schema(required: str, **optional: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {required: {"type": "string"}, **optional},
        "required": [required],
    }


def _excerpt(found: Found, query: str) -> str:
    """One line each, so that a message cannot pass for the next speaker's."""
    text = " ".join(found.text.split())
    if len(text) <= _EXCERPT_CHARS:
        return f"- {found.speaker}: {text}"
    places = [place for word in search_words(query) if (place := text.lower().find(word.lower())) >= 0]
    start = max(0, min(places, default=0) - _EXCERPT_CHARS // 3)
    return f"- {found.speaker}, part of the note {found.name}: {text[start : start + _EXCERPT_CHARS]}"


READ_NOTE = Tool(
    "read_note",
    "Read a note of this thread in full.",
    _schema("name", page={"type": "integer", "minimum": 1}),
    _read_note,
    evidence="name",
)
SEARCH_HISTORY = Tool(
    "search_history",
    "Find what was said in this thread, by keywords. An empty query gives the latest messages.",
    _schema("query"),
    _search_history,
    evidence="query",
)
REMEMBER = Tool(
    "remember",
    "Only when the asker says to remember something: save their exact words for this channel.",
    _schema("quote"),
    _remember,
    evidence="quote",
)
FORGET = Tool("forget", "Only when the asker says to: remove a memory, by its id.", _schema("id"), _forget)
