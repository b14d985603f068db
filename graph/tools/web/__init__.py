"""`read_url`: read a page or document at an address that a person or a source gave."""

from dataclasses import replace

from graph.config.schema import Config
from graph.config.sources import is_internal
from graph.errors import ToolError
from graph.text.framing import material, render
from graph.text.urls import canonical
from graph.tools.tool import Tool, ToolContext
from graph.tools.web.fetching import Download, download
from graph.tools.web.hosts import HostRule
from graph.tools.workers.isolation import run_isolated
from graph.turn import Arguments

_DESCRIPTION = (
    "Read the web page or document at an address that a person wrote, or that stands in a source which was "
    "read. Copy the address exactly: one that you made up or changed is refused. Cite the address. "
    "A long text comes a few pages at a time; use `search` to find the pages that matter."
)
_SCHEMA = {
    "type": "object",
    "properties": {
        "url": {"type": "string", "maxLength": 4000},
        "page": {"type": "integer", "minimum": 1, "description": "Where to start. 1 by default."},
        "search": {"type": "string", "maxLength": 500, "description": "A phrase or some words to find."},
    },
    "required": ["url"],
    "additionalProperties": False,
}
_NOT_GIVEN = (
    "I fetch only an address that a person wrote in this thread or that stands in a source I have read, "
    "exactly as it stands there. Copy it unchanged, or ask the person to paste the link."
)


def web_tools(config: Config) -> list[Tool]:
    if (web := config.web) is None:
        return []

    async def run(arguments: Arguments, context: ToolContext) -> str:
        turn, links = context.turn, context.links
        given = arguments["url"].strip(" <>")
        if not (address := canonical(given if "://" in given else f"https://{given}")):
            raise ToolError("This is no web address. I read those that begin with https:// or http://.")
        if not (turn and links and await links.has(address, turn.request)):
            raise ToolError(_NOT_GIVEN)
        fetched = await download(address, HostRule(web.hosts, is_internal(turn)))
        page, query = int(arguments.get("page") or 1), (arguments.get("search") or "").strip()
        shown, text = await run_isolated(
            _read, fetched.content, _name(fetched), str(fetched.url), page, query, what=f"Reading {address}"
        )
        await links.note(f"{fetched.url} {text}")
        return render(material("web page", shown, address=address))

    tool = Tool("read_url", _DESCRIPTION, _SCHEMA, run, evidence="url")
    # A guest in the thread can open its notes and records, but not a page on a private host.
    reaches_private_hosts = any("*" not in host for host in web.hosts)
    return [replace(tool, kept_for="run") if reaches_private_hosts else tool]


def _name(fetched: Download) -> str:
    """The server knows best what a page is: one about README.md is still HTML."""
    is_page = fetched.content_type in ("text/html", "application/xhtml+xml")
    name = fetched.url.name or fetched.url.host or ""
    return f"{name.removesuffix('.html')}.html" if is_page else name


def _read(content: bytearray, name: str, address: str, page: int, query: str) -> tuple[str, str]:
    # The parsers are loaded only in the worker.
    from graph.tools.web.pages import read_download

    return read_download(content, name, address, page, query)
