"""Make the result of an MCP tool or an operator's tool fit for a prompt."""

from graph.text import storable
from graph.text.secrets import hide_secrets

MAX_RESULT_CHARS = 50_000


def bounded_result(text: str) -> str:
    text = storable(hide_secrets(text))
    if len(text) > MAX_RESULT_CHARS:
        notice = f"[Cut: these are the first {MAX_RESULT_CHARS:,} of {len(text):,} characters. Ask for less.]"
        return f"{text[:MAX_RESULT_CHARS]}\n{notice}"
    return text if text.strip() else "The tool finished and returned nothing."
