"""What the scripted model makes of a channel or the handbook. It only picks from what the tools return."""

import re

CHANNEL_QUESTION = "what did we decide in #launch?"
HANDBOOK_QUESTION = "what does our handbook say about leave?"

_ABOUT_A_CHANNEL = re.compile(r"what did we decide in #([\w-]+)", re.IGNORECASE)
_ABOUT_THE_HANDBOOK = re.compile(r"what does (?:our|the) handbook say about ([^?\n]+)", re.IGNORECASE)
_DECISION = re.compile(r"(http\S+) \w+ (\S+) \S+, ([^:\n]+): Decided: (.+)")
_PASSAGE = re.compile(r'material kind="passage"[^\n]* at="([^"]+)">\n(.*?)\n\S+/material>', re.DOTALL)


def look_up_for(request: str) -> tuple[str, dict[str, object]] | None:
    """The tool and arguments that answer the request, if it is one of the two kinds that the script knows."""
    if channel := _ABOUT_A_CHANNEL.search(request):
        return "read_channel", {"channel": channel[1]}
    if subject := _ABOUT_THE_HANDBOOK.search(request):
        return "search_knowledge", {"query": subject[1]}
    return None


def cited_answer(result: str) -> str:
    if result.startswith("Error: "):
        return result.removeprefix("Error: ")
    if passage := _PASSAGE.search(result):
        lines = [line for line in passage[2].splitlines() if line and not line.startswith("#")]
        return f"> {' '.join(lines)}\n\nSource: `{passage[1]}`"
    decisions = [
        f"- {what[0].upper()}{what[1:]} ([{who}, {day}]({link}))"
        for link, day, who, what in _DECISION.findall(result)
    ]
    return "\n".join(decisions) or "I found nothing about that."
