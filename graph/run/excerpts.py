"""What a step's record holds of its result."""

import re

from graph.run.keeping import links_only
from graph.text.framing import clean

MOST_CHARS = 2000
_MOST_SOURCES = 20
_NOT_KEPT = "Not kept, since it may quote what was read elsewhere."
# Quoted text cannot forge such a line, since `render` escapes it.
_SOURCE = re.compile(
    r'^<material kind="[^"\n]*"(?: source="[^"\n]*")? (?:at|address)="([^"\n]{1,500})">$', re.M
)


def excerpt(result: str, *, may_keep: bool) -> str:
    """The start, followed by the pages and addresses that the whole of it was taken from."""
    # Secrets are hidden first, since one that is cut in two would no longer be recognised.
    text = clean(result)
    sources = [*dict.fromkeys(_SOURCE.findall(text))][:_MOST_SOURCES]
    if not may_keep:
        # The sources are listed below, so the links in the text are needed only if there are none.
        text = _NOT_KEPT if sources else f"{_NOT_KEPT}\n{links_only(text)}".strip()
    lines = [text[:MOST_CHARS]]
    if len(text) > MOST_CHARS:
        lines.append(f"[{len(text) - MOST_CHARS:,} more characters were not kept.]")
    return "\n".join([*lines, *(f"Source: {source}" for source in sources)])
