"""`search_knowledge`: passages from the sources that are offered where the request was made."""

from mimetypes import guess_type

from bot.workspace.knowledge.index import Findings, KnowledgeIndex
from graph.config.schema import Config
from graph.config.sources import knowledge_for
from graph.text import shorten
from graph.text.framing import material, render
from graph.tools.tool import Tool, ToolContext
from graph.turn import Arguments

_PASSAGES = 8
_DESCRIPTION = (
    "Search the company's own documents. It matches words, not meanings, so use the words and the language "
    "that the documents would use, and try others if nothing fits. Cite the file and page of what you use."
)
_SCHEMA = {
    "type": "object",
    "properties": {"query": {"type": "string", "maxLength": 500, "description": "A few telling words."}},
    "required": ["query"],
    "additionalProperties": False,
}


def knowledge_tools(config: Config, index: KnowledgeIndex) -> list[Tool]:
    def sources(desk: ToolContext) -> dict[str, str]:
        return knowledge_for(config, desk.turn) if desk.turn else {}

    async def run(arguments: Arguments, desk: ToolContext) -> str:
        findings = await index.search(arguments["query"], sources(desk), _PASSAGES)
        await desk.note_links("\n".join(found.text for found in findings.excerpts))
        quotes = [
            render(
                material("passage", found.text, source=found.source, at=f"{found.file}, page {found.page}")
            )
            for found in findings.excerpts
        ]
        return "\n\n".join([*(quotes or ["No passage has these words. Try others."]), *_gaps(findings)])

    async def brief(desk: ToolContext) -> str:
        lines = [f"- {name} {description}".strip() for name, description in sources(desk).items()]
        return "\n".join(["search_knowledge covers:", *lines])

    tool = Tool(
        "search_knowledge",
        _DESCRIPTION,
        _SCHEMA,
        run,
        brief=brief,
        evidence="query",
        is_offered=lambda turn: bool(knowledge_for(config, turn)),
        kept_for="run",  # A guest in the thread can open its notes and records, but not the source.
    )
    return [tool] if config.knowledge else []


def _gaps(findings: Findings) -> list[str]:
    # Otherwise every answer from an exported wiki would apologise for its pictures.
    unreadable = [name for name in findings.unreadable if not (guess_type(name)[0] or "").startswith("image")]
    gaps = {
        "Files not searched, as they are still being indexed": findings.waiting,
        "Files not searched, as they cannot be read": shorten(", ".join(unreadable), 300),
        "Sources not searched, as their folders are not available": ", ".join(findings.unavailable),
    }
    return [f"{gap}: {which}." for gap, which in gaps.items() if which]
