"""Call a model within the run's time and allowance."""

from collections.abc import Callable

from langchain_core.messages import AIMessage

from graph.errors import TurnFailed
from graph.models.chat import Send, send_directly
from graph.models.pricing import priced
from graph.models.prompt import Prompt
from graph.models.replies import correction_for, tokens_used
from graph.run.asking import wait_for_allowance
from graph.run.context import AgentContext
from graph.run.keeping import with_restored_results
from graph.turn import Follow


class NoUsableReply(TurnFailed):
    """The model was corrected once, and its second reply made no sense either."""


async def call_model(
    agent: AgentContext,
    prompt: Prompt,
    send: Send = send_directly,
    check: Callable[[AIMessage], str | None] = correction_for,
    follow: Follow | None = None,
) -> AIMessage:
    """The reply, as it came. If `check` finds fault with it, the model is told so and called once more."""
    run, prompt = agent.run, with_restored_results(agent.run, prompt)

    for _ in range(2):
        run.check_time()
        if follow:
            follow(None)  # Since the work goes on, what was written before is not the answer.
        await wait_for_allowance(run)
        async with run.in_time():
            reply = await agent.model.call(prompt, send, follow)
        author = agent.model.author_of(reply)
        await run.count(priced(agent.name, author.name, author.price, reply, tokens_used(prompt, reply)))
        if (correction := check(reply)) is None:
            return reply
        prompt = prompt.with_correction(correction)
    raise NoUsableReply(f"The model {agent.model.config.name} gave no usable reply. Please try again.")
