"""Write the running summary of a thread. A turn goes on without one if it cannot be had."""

import asyncio

from graph.agents.assignment import Take
from graph.agents.member import text_of, tokens_used
from graph.errors import TurnFailed
from graph.models.chat import Model
from graph.models.prompt import Prompt
from graph.prompts import prompt
from graph.text.framing import Quote


async def summarize(take: Take, model: Model, quotes: list[Quote], words: int) -> str | None:
    # If the host says to wait or to stop, the supervisor is about to hear the same, and acts on it.
    if await take.host.may_spend() != "go":
        return None
    asked = Prompt(prompt("summarizer").format(words=words), quotes, "Write the summary.")
    time_left = take.deadline - asyncio.get_running_loop().time()
    try:
        async with asyncio.timeout(min(time_left / 5, model.config.timeout.total_seconds())):
            reply = await model.call(asked)
    except (TurnFailed, TimeoutError):
        return None
    await take.host.spent("summarizer", *tokens_used(asked, reply))
    return text_of(reply)
