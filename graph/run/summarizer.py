"""Write the running summary of a thread. A run goes on without one if it cannot be had."""

import asyncio
from dataclasses import replace

from graph.config.roster import build_roster, calls_a_model
from graph.errors import TurnFailed
from graph.models.prompt import Prompt
from graph.models.replies import answer_text
from graph.prompts import prompt
from graph.run.context import AgentContext, LimitReached
from graph.run.model_calls import call_model
from graph.text.framing import Quote


async def summarize(root: AgentContext, quotes: list[Quote], words: int) -> str | None:
    config = root.run.config
    if not calls_a_model(build_roster(config)[config.channel(root.run.turn.channel).team]):
        return None
    # If the host says to wait or to stop, the supervisor will get the same answer next, and act on it.
    if await root.run.hooks.may_spend() != "go":
        return None
    asked = Prompt(prompt("summarizer").format(words=words), quotes, "Write the summary.")
    time_left = root.run.deadline - asyncio.get_running_loop().time()
    try:
        async with asyncio.timeout(min(time_left / 5, root.model.config.timeout.total_seconds())):
            return answer_text(
                await call_model(replace(root, name="summarizer"), asked, check=lambda _: None)
            )
    except (TurnFailed, LimitReached, TimeoutError):
        return None
