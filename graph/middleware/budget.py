"""Keep an agent within its limits, and conclude its task with the best result so far when it reaches one."""

from collections.abc import Awaitable, Callable
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from graph.models.replies import answer_text, is_cut_off
from graph.run.context import AgentContext, LimitReached
from graph.run.graph_state import MemberState
from graph.run.model_calls import NoUsableReply
from graph.run.transcript import (
    Transcript,
    concluding,
    conclusion,
    exchanges,
    refusing,
    rounds,
    skipping,
    unanswered,
)
from graph.text.framing import abridge

ModelHandler = Callable[[ModelRequest[AgentContext]], Awaitable[ModelResponse[None]]]


class BudgetMiddleware(AgentMiddleware[MemberState, AgentContext, None]):
    async def awrap_model_call(
        self, request: ModelRequest[AgentContext], handler: ModelHandler
    ) -> ModelResponse[None]:
        agent, transcript = request.runtime.context, request.messages
        limit = agent.run.config.limits.max_steps

        async def next_reply() -> AIMessage:
            reply = (await handler(request)).result[-1]
            assert isinstance(reply, AIMessage)
            if not reply.tool_calls or len(rounds(transcript)) < limit:
                return reply
            reason = f"{agent.name} reached its limit of {limit} steps"
            last = (await handler(request.override(tool_choice="none"))).result[-1]
            if not isinstance(last, AIMessage) or last.tool_calls:
                raise LimitReached(reason)
            return concluding(answer_text(last), transcript, reason)

        return ModelResponse(await next_messages(agent, transcript, next_reply, _last_result))


async def next_messages(
    agent: AgentContext,
    transcript: Transcript,
    next_reply: Callable[[], Awaitable[AIMessage]],
    best_result: Callable[[Transcript], str],
) -> list[BaseMessage]:
    """What a member's step adds: a reply with calls, or the conclusion. Supervisors share this."""
    if unanswered(transcript) or conclusion(transcript):
        return []  # The transcript that the graph was given ends in open calls, or in a conclusion.
    if any(exchange.ends_task for exchange in exchanges(transcript)):
        return [concluding(best_result(transcript), transcript)]
    try:
        reply = await next_reply()
    except LimitReached as limit:
        return [concluding(best_result(transcript), transcript, str(limit))]
    except NoUsableReply:
        if not best_result(transcript):
            raise
        return [concluding(best_result(transcript), transcript, "the model gave no usable reply")]
    if not reply.tool_calls:
        return [reply if "caps" in reply.response_metadata else as_conclusion(reply, transcript)]
    if any(reply.id == message.id for message in transcript):
        reply.id = str(uuid4())  # Some servers give every reply one id, and it would replace the earlier one.
    return [reply, *_results_for_extra_calls(reply, agent.run.config.limits.max_calls_per_reply)]


def as_conclusion(reply: AIMessage, transcript: Transcript, text: str | None = None) -> AIMessage:
    stop_reasons = ["the reply reached the model's output limit"] if is_cut_off(reply) else []
    return concluding(text or answer_text(reply), transcript, *stop_reasons)


def _results_for_extra_calls(reply: AIMessage, limit: int) -> list[ToolMessage]:
    """Results for the calls that will not run, since providers want one for every call."""
    distinct: list[object] = []
    results = []
    for call in reply.tool_calls:
        if (made := (call["name"], call["args"])) in distinct:
            results.append(skipping(call, "You made this very call twice. It ran once.", "repeat"))
        elif len(distinct) >= limit:
            results.append(refusing(call, f"Error: not run. One reply can make at most {limit} calls."))
        else:
            distinct.append(made)
    return results


def _last_result(transcript: Transcript) -> str:
    if not (done := [exchange for exchange in exchanges(transcript) if exchange.succeeded]):
        return ""
    text = abridge(done[-1].result.text, 1000).replace("```", "'''")
    return f"I did not reach an answer. The last result of `{done[-1].call['name']}` was:\n\n```\n{text}\n```"
