"""Do a task over more text than one prompt should hold: read it in pieces, side by side, and merge."""

import asyncio
from collections.abc import Iterator

from graph.errors import ToolError
from graph.prompts import prompt
from graph.text.framing import estimate_tokens
from graph.tools.tool import ToolContext

PIECE_TOKENS = 6_000
MAX_TOKENS = 600_000
"""The most text that one task takes."""
FINDINGS_TOKENS = 6_000
"""Findings up to this size are joined as they are, since each rewriting can lose some."""
_NOTHING = "NOTHING"


async def read_in_pieces(context: ToolContext, task: str, passages: list[str]) -> str:
    """What the agent's model finds for `task` in the passages, such as pages or messages, in their order.

    Each passage should begin with a label to cite it by. Each is sent to the model once.
    """
    check_length(passages)
    findings = await _ask_each(context, prompt("read_piece").format(task=task, nothing=_NOTHING), passages)
    merged = "\n\n".join(findings)
    if estimate_tokens(merged) > FINDINGS_TOKENS:
        instructions = prompt("merge_findings").format(task=task)
        merged = "\n\n".join(await _ask_each(context, instructions, findings))
    return merged or "Nothing in it bears on the task."


def check_length(passages: list[str]) -> None:
    if (size := sum(map(estimate_tokens, passages))) > MAX_TOKENS:
        raise ToolError(
            f"That is about {size:,} tokens, and one task reads up to {MAX_TOKENS:,}. Take a part."
        )


async def _ask_each(context: ToolContext, instructions: str, passages: list[str]) -> list[str]:
    """The host limits how many calls run at once. If one fails, the rest stop: a part is not the whole."""
    calls = [asyncio.ensure_future(context.ask_model(instructions, piece)) for piece in _pack(passages)]
    try:
        replies = await asyncio.gather(*calls)
    finally:
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
    return [reply.strip() for reply in replies if reply.strip(" \n.*") not in ("", _NOTHING)]


def _pack(passages: list[str]) -> Iterator[str]:
    piece, room = list[str](), PIECE_TOKENS
    for passage in passages:
        for part in _parts(passage):
            if (size := estimate_tokens(part)) > room and piece:
                yield "\n\n".join(piece)
                piece, room = [], PIECE_TOKENS
            piece.append(part)
            room -= size
    if piece:
        yield "\n\n".join(piece)


def _parts(passage: str) -> list[str]:
    """Halve a passage that is larger than a piece, between lines or words if it has any."""
    if estimate_tokens(passage) <= PIECE_TOKENS:
        return [passage]
    middle = len(passage) // 2
    breaks = (passage.rfind(boundary, middle // 2, middle) for boundary in "\n ")
    cut = next((found for found in breaks if found > 0), middle)
    return _parts(passage[:cut]) + _parts(passage[cut:])
