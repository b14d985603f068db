"""`write_document`: turn the agent's Markdown into a file in the thread."""

from pathlib import PurePosixPath

from graph.errors import InvalidArguments
from graph.text import storable
from graph.thread.files import ThreadFiles
from graph.tools.files.sizes import MB, readable_size
from graph.tools.tool import Tool, ToolContext
from graph.tools.workers.isolation import Caps, run_isolated
from graph.turn import Arguments

MAX_CONTENT_CHARS = 1_000_000
MAX_PICTURE_BYTES = 50 * MB

_TEXT_SUFFIXES = (".md", ".markdown", ".txt")
_DESCRIPTION = (
    "Write a document and share it in this thread, as Word (.docx) or Markdown (.md). "
    "In a Word document, ![caption](chart.png) places a chart or picture from this thread."
)
_SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 200, "description": "Such as report.docx or notes.md."},
        "content": {"type": "string", "description": "The whole document, in Markdown."},
    },
    "required": ["name", "content"],
    "additionalProperties": False,
}


def write_tool() -> Tool:
    return Tool("write_document", _DESCRIPTION, _SCHEMA, _write, evidence="name")


async def _write(arguments: Arguments, desk: ToolContext) -> str:
    name, markdown = arguments["name"].strip(), storable(arguments["content"])
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in (".docx", *_TEXT_SUFFIXES):
        raise InvalidArguments({"name": "End it in .docx for Word or .md for Markdown."})
    if not markdown.strip():
        raise InvalidArguments({"content": "It is empty. Give the whole document."})
    if len(markdown) > MAX_CONTENT_CHARS:
        raise InvalidArguments({"content": f"Keep it within {MAX_CONTENT_CHARS:,} characters."})
    content = markdown.encode() if suffix in _TEXT_SUFFIXES else await _as_docx(name, markdown, desk.files)
    file = await desk.files.add(name, content)
    await desk.upload(file)
    return f"{file.name} ({readable_size(file.size)}) is now shared in the thread."


async def _as_docx(name: str, markdown: str, files: ThreadFiles) -> bytes:
    what, caps = f"Writing {name}", Caps(heavy=False)
    known = [file.name for file in await files.all()]
    wanted = (
        await run_isolated(_picture_names, markdown, known, what=what, caps=caps) if "![" in markdown else []
    )
    chosen = [await files.named(picture) for picture in wanted]
    if sum(file.size for file in chosen) > MAX_PICTURE_BYTES:
        raise InvalidArguments({"content": f"Its pictures may come to {readable_size(MAX_PICTURE_BYTES)}."})
    pictures = {file.name: await files.read(file) for file in chosen}
    return await run_isolated(_render, markdown, pictures, what=what, caps=caps)


def _picture_names(markdown: str, known: list[str]) -> list[str]:
    from graph.tools.documents.markdown_parser import parse_markdown, picture_names

    return picture_names(parse_markdown(markdown, known))


def _render(markdown: str, pictures: dict[str, bytes]) -> bytes:
    from graph.tools.documents.docx_writer import write_docx

    return write_docx(markdown, pictures)
