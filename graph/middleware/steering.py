"""Give an agent the messages that the asker has sent since the run began, before its next model call."""

import asyncio

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import HumanMessage

from graph.middleware.budget import ModelHandler
from graph.prompts import prompt
from graph.run.context import AgentContext
from graph.run.graph_state import MemberState
from graph.run.transcript import Transcript, conclusion, exchanges, unanswered
from graph.text.framing import quote, render


class SteeringMiddleware(AgentMiddleware[MemberState, AgentContext, None]):
    """The messages and the reply to them are one write, so a step that is replayed holds each once."""

    async def awrap_model_call(
        self, request: ModelRequest[AgentContext], handler: ModelHandler
    ) -> ModelResponse[None]:
        if not (new := await new_messages(request.runtime.context, request.messages)):
            return await handler(request)
        response = await handler(request.override(messages=[*request.messages, *new]))
        return ModelResponse([*new, *response.result])


async def new_messages(agent: AgentContext, transcript: Transcript) -> list[HumanMessage]:
    """Take what the asker has added from the host, and return what this agent has not read.

    Supervisors use this too. A step that will call no model takes nothing, since nobody would read it.
    """
    ends_task = any(exchange.ends_task for exchange in exchanges(transcript))
    steering = agent.run.optional_hooks.steering
    if not steering or ends_task or unanswered(transcript) or conclusion(transcript):
        return []
    taken_before = len(steering.taken)
    if asyncio.get_running_loop().time() < agent.run.deadline:
        await steering.take()
    if unread := unread_messages(agent, transcript):
        agent.images = None  # They may have come with a picture.
        if not agent.is_root and (transcript or len(steering.taken) > taken_before):
            agent.may_answer = False  # Its supervisor has yet to read them, so its result is not streamed.
    return unread


def unread_messages(agent: AgentContext, transcript: Transcript) -> list[HumanMessage]:
    """Those that the run has taken, and this agent has not read. Each agent reads each of them once."""
    steering, read = agent.run.optional_hooks.steering, {message.id for message in transcript}
    return [
        HumanMessage(f"{prompt('steering')}\n{render(quote('request', text))}", id=f"added-{ref}")
        for ref, text in (steering.taken.items() if steering else ())
        if f"added-{ref}" not in read
    ]
