"""Give a specialist's model its context: the task, what it needs of the thread, and its tools."""

import json
from dataclasses import replace
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage
from langgraph.types import Command

from graph.config.roster import AgentRole
from graph.errors import ToolError, TurnFailed
from graph.middleware.budget import ModelHandler
from graph.models.prompt import Prompt
from graph.prompts import paragraphs, prompt
from graph.run.agent_tool import tool_context
from graph.run.context import AgentContext
from graph.run.graph_state import MemberState
from graph.run.model_calls import call_model
from graph.run.opening import Opening, write_opening
from graph.run.tool_lists import held_tools, listed_for_specialist
from graph.run.transcript import Exchange, exchanges
from graph.text.framing import Quote, material
from graph.tools.files.images import image_parts
from graph.tools.mcp.accounts import CONNECTED
from graph.tools.tool import Tool
from graph.tools.toolbox import offer, too_many_tools

_IMAGES_UNSEEN = "My model could not look at this thread's images. If one matters, please say what it shows."


class PromptingMiddleware(AgentMiddleware[MemberState, AgentContext, None]):
    def __init__(self, role: AgentRole) -> None:
        self._role = role

    async def awrap_model_call(
        self, request: ModelRequest[AgentContext], handler: ModelHandler
    ) -> ExtendedModelResponse[None]:
        agent, state = request.runtime.context, cast(MemberState, request.state)
        stored, opened_at = state.get("opening"), state.get("opened_at", 0)
        earlier: list[Exchange] = []
        # Providers need the tools unchanged for a whole exchange, so more tools begin a new one.
        if any(done.result.text == CONNECTED for done in exchanges(request.messages[opened_at:])):
            stored, opened_at, earlier = None, len(request.messages), exchanges(request.messages)
        async with agent.run.in_time():
            opening = stored or await self._opening(agent, earlier)
            if agent.images is None:
                async with tool_context(agent, "read_document") as context:
                    agent.images = await image_parts(context, agent.task)
        asked = Prompt(**opening, images=agent.images, exchange=request.messages[opened_at:])
        if request.tool_choice == "none":
            asked = replace(asked, may_call_tools=False).with_correction(prompt("last_step"))

        sent: list[Prompt] = []

        async def send(chat: BaseChatModel, attempt: Prompt) -> AIMessage:
            settings: dict[str, Any] = dict(attempt.settings)
            changed = request.override(
                model=chat,
                messages=cast(list[AnyMessage], attempt.messages()),
                tools=list(attempt.tools),
                tool_choice=settings.pop("tool_choice", None),
                model_settings=request.model_settings | settings,
            )
            sent.append(attempt)
            return cast(AIMessage, (await handler(changed)).result[-1])

        reply = await call_model(agent, asked, send, follow=agent.follow)
        if asked.images and not sent[-1].images:
            await agent.run.hooks.tell("images:unseen", _IMAGES_UNSEEN)
        # The opening is stored only if the task goes on, since no later call would read it otherwise.
        is_needed_again = reply.tool_calls and not stored
        update = {"opening": opening} | ({"opened_at": opened_at} if opened_at else {})
        return ExtendedModelResponse(
            ModelResponse([reply]), Command(update=update) if is_needed_again else None
        )

    async def _opening(self, agent: AgentContext, earlier: list[Exchange]) -> Opening:
        run, role = agent.run, self._role
        files, notes = await run.notes.contents()
        if not files:
            agent.images = []
        held = await held_tools(run, role.tools)
        if problem := too_many_tools(role.name, held):  # A server may have listed them only after start-up.
            raise TurnFailed(problem)
        briefs = await _briefs(agent, held) + [
            _recalled(done) for done in earlier if done.result.text != CONNECTED
        ]
        tools = listed_for_specialist(role, run, held, has_notes=bool(notes))
        instructions = prompt("specialist").format(
            name=role.name,
            instructions=(role.prompt or role.description).strip(),
            steps=run.config.limits.max_steps,
        )
        offers = [offer(tool.name, tool.description, tool.schema) for tool in tools]
        system = paragraphs(instructions, prompt("ground_rules"))
        return await write_opening(agent, system, (files, notes), briefs, offers)


def _recalled(done: Exchange) -> Quote:
    arguments = json.dumps(done.call["args"], ensure_ascii=False)
    return material(
        "a call that you have made", done.result.text, tool=done.call["name"], arguments=arguments
    )


async def _briefs(agent: AgentContext, tools: list[Tool]) -> list[Quote]:
    texts = []
    for brief, name in {tool.brief: tool.name for tool in tools if tool.brief}.items():
        try:
            async with tool_context(agent, name) as context:
                texts.append(await brief(context))
        except ToolError as error:
            texts.append(str(error))
    return [material("about your tools", text) for text in dict.fromkeys(texts) if text]
