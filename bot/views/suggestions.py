"""The prompts that Slack's agent view suggests. A click sends one as it is, so each needs no file."""

from collections.abc import Mapping

from graph.text import shorten

_MOST_PROMPTS = 4
_TITLE_CHARS = 75
_BUILT_IN = {
    "data_agent": ("Explore data", "What data can you query for me, and what can you do with a spreadsheet?"),
    "doc_agent": ("Draft a document", "Help me draft a document. Ask me what you need to know first."),
    "code_agent": ("Write and test code", "Write a function that checks ISBNs, and test it."),
    "workspace_agent": ("Catch up on a channel", "Catch me up on the channel that I am viewing."),
}


def suggested_prompts(members: Mapping[str, str]) -> list[dict[str, str]]:
    """`members` are descriptions by name. The operator's own come first, since nobody would guess at them."""
    own = [
        (" ".join(description.split()).rstrip(".") or name, f"What can {name} do for me? Give examples.")
        for name, description in members.items()
        if name not in _BUILT_IN
    ]
    prompts = own + [prompt for name, prompt in _BUILT_IN.items() if name in members]
    return [
        {"title": shorten(title, _TITLE_CHARS), "message": text} for title, text in prompts[:_MOST_PROMPTS]
    ]
