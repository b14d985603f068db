"""What a step's record holds of its result."""

import re

from graph.run.keeping import links_only
from graph.text.framing import clean

MOST_CHARS = 2000
_MOST_SOURCES = 20
# Quoted text cannot forge such a line, since `render` escapes it.
_SOURCE = re.compile(
    r'^<material kind="[^"\n]*"(?: source="[^"\n]*")? (?:at|address)="([^"\n]{1,500})">$', re.M
)


def excerpt(result: str, *, may_keep: bool) -> str:
    """The start, followed by the pages and addresses that the whole of it was taken from."""
    if not may_keep:
        result = links_only(result)
    # A secret that is cut in two would no longer be recognised.
    text = clean(result)
    lines = [text[:MOST_CHARS]]
    if len(text) > MOST_CHARS:
        lines.append(f"[{len(text) - MOST_CHARS:,} more characters were not kept.]")
    sources = [*dict.fromkeys(_SOURCE.findall(text))][:_MOST_SOURCES]
    return "\n".join([*lines, *(f"Source: {source}" for source in sources)])
