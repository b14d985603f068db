"""The tools that come with a thread: its notes, its history and its channel's memories."""

from typing import Any

from graph.agents.assignment import Take
from graph.errors import ToolError
from graph.thread.notes import Found, search_words
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments

NOTE_PAGE_CHARS = 50_000
_SEARCH_RESULTS = 20
_EXCERPT_CHARS = 600


def read_note(take: Take) -> Tool:
    async def run(arguments: Arguments, desk: ToolContext) -> str:
        text, page = await take.notes.read(arguments["name"]), int(arguments.get("page", 1))
        pages = -(-len(text) // NOTE_PAGE_CHARS)
        if page > pages:
            raise ToolError(f"The note ends at page {pages}.")
        part = text[(page - 1) * NOTE_PAGE_CHARS : page * NOTE_PAGE_CHARS]
        return part if pages == 1 else f"{part}\n[Page {page} of {pages}.]"

    schema = _schema("name", page={"type": "integer", "minimum": 1})
    return Tool("read_note", "Read a note of this thread in full.", schema, run, evidence="name")


def search_history(take: Take) -> Tool:
    async def run(arguments: Arguments, desk: ToolContext) -> str:
        query = arguments["query"]
        found = await take.notes.search(query, limit=_SEARCH_RESULTS, skip_refs=take.turn.request_refs)
        in_order = found if search_words(query) else found[::-1]
        return "\n".join(_excerpt(text, query) for text in in_order) or "Nothing in this thread matches."

    description = "Find what was said in this thread, by keywords. An empty query gives the latest messages."
    return Tool("search_history", description, _schema("query"), run, evidence="query")


def remember(take: Take) -> Tool:
    async def run(arguments: Arguments, desk: ToolContext) -> str:
        text = " ".join(arguments["quote"].split())
        key = await take.memories.save(text)
        await desk.tell(f"remember:{take.turn.id}:{key}", f"Remembered for this channel: “{text}”")
        return "Saved."

    description = "Only when the asker says to remember something: save their exact words for this channel."
    return Tool("remember", description, _schema("quote"), run, evidence="quote")


def forget(take: Take) -> Tool:
    async def run(arguments: Arguments, desk: ToolContext) -> str:
        key = arguments["id"]
        text = await take.memories.text_of(key)
        # Told first: after a crash in between, the memory is still there to be removed.
        await desk.tell(f"forget:{take.turn.id}:{key}", f"No longer remembered: “{text}”")
        await take.memories.remove(key)
        return "Removed."

    return Tool("forget", "Only when the asker says to: remove a memory, by its id.", _schema("id"), run)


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
