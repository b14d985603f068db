"""An answer shows a Slack link only if a tool returned it, or a person or the operator wrote it."""

import json

from graph.config.roster import THREAD_TOOLS
from graph.run.context import RunContext
from graph.run.keeping import restored
from graph.text.slack_links import slack_links_in, vouched_for_by, without_unknown
from graph.turn import Arguments


async def note_returned(run: RunContext, tool: str, arguments: Arguments, result: str) -> None:
    """A link that the call itself held proves nothing, nor does one in a note, which a model wrote."""
    if tool in THREAD_TOOLS:
        return
    if new := vouched_for_by(restored(run, result)) - vouched_for_by(json.dumps(arguments)) - run.known_links:
        run.known_links |= new
        if run.links:
            await run.links.note_returned(new)


async def with_known_links(run: RunContext, answer: str) -> str:
    if not (unknown := slack_links_in(answer) - run.known_links):
        return answer
    memories = [memory["text"] for memory in run.background["memories"]]
    known = run.known_links | vouched_for_by(" ".join([*memories, run.config.model_dump_json()]))
    if run.links:
        returned, said = await run.links.returned_among(unknown)
        known |= returned | vouched_for_by(said)
    return without_unknown(answer, known)
