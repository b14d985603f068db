"""Doctor's question for each model: can it do what the team will ask of it?"""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import openai
from langchain_core.messages import AIMessage, ToolMessage

from graph.config.roster import WORKSPACE_TOOLS, AgentRole, Role, TeamRole, build_roster, calls_a_model
from graph.config.schema import Config, ModelAddress, ModelConfig
from graph.environment import Environment
from graph.errors import SetupError, TurnFailed
from graph.models.chat import Model, Models
from graph.models.openai_client import OpenAIClient
from graph.models.prompt import Prompt
from graph.models.replies import answer_text
from graph.text.framing import quote
from graph.tools.toolbox import offer

_TOOL = "get_weather"
_CITY = {"properties": {"city": {"type": "string"}}, "required": ["city"]}
# A gateway seldom passes on what OpenAI's list of models says.
_SHUTDOWNS = dict.fromkeys(["gpt-4o", "gpt-4o-mini", "gpt-4.1", "gpt-4.1-mini"], "2027-01-14")


def distinct_models(config: Config, environment: Environment) -> list[ModelConfig]:
    """Each fallback stands alone, or it would cover for the model that it backs up."""
    models: dict[object, ModelConfig] = {}
    for team in build_roster(config, environment, WORKSPACE_TOOLS).values():
        for role in _roles(team):
            for address in filter(None, [role.model, role.model.fallback]):
                model = role.model.at(address).model_copy(update={"retries": 0})
                models.setdefault(
                    (model.model_dump_json(include=set(ModelAddress.model_fields)), model.routing), model
                )
    return list(models.values())


async def check_model(config: ModelConfig, environment: Environment) -> str:
    async with Models(environment) as models:
        model = models.get(config)
        found = await _try_out(model)
        if date := await _shutdown_date(model):
            return f"{found}. Warning: its provider shuts it down on {date}, so name another model"
        return found


async def _try_out(model: Model) -> str:
    name, with_tools = model.config.name, model.config.routing == "tools"
    prompt = Prompt(
        "You are a helpful assistant.",
        [quote("request", f"Use {_TOOL} to get the weather in Paris." if with_tools else "Say hello.")],
        tools=[offer(_TOOL, "Get the current weather in a city.", _CITY)] if with_tools else [],
    )
    reply = await _call(model, prompt)
    if not with_tools:
        if not answer_text(reply):
            raise SetupError(f"{name} gave an empty reply: raise max_output_tokens, or choose another.")
        return f"{name} answers"
    if not any(call["name"] == _TOOL for call in reply.tool_calls):
        raise SetupError(
            f"{name} answers, but did not call a tool when asked to: turn tool calling on in its "
            'server, choose another model, or set routing = "json".'
        )
    # Some servers make a call, and refuse only the request that carries its result.
    exchange = [reply, *(ToolMessage("Sunny.", tool_call_id=call["id"]) for call in reply.tool_calls)]
    try:
        await _call(model, replace(prompt, exchange=exchange))
    except SetupError as error:
        raise SetupError(f"{name} calls tools, but failed when sent a tool's result. {error}") from None
    return f"{name} answers, calls tools and takes their results"


async def _call(model: Model, prompt: Prompt) -> AIMessage:
    try:
        return await model.call(prompt)
    except TurnFailed as failure:
        advice = str(failure).replace("Please try again. If this goes on, an", "An")
        raise SetupError(advice.replace("An operator should check", "Check")) from None


async def _shutdown_date(model: Model) -> str | None:
    name = model.config.name
    if isinstance(model.chat, OpenAIClient):
        # Many servers have no list of models, or one of another shape.
        with suppress(openai.OpenAIError, TimeoutError, ValueError, TypeError, AttributeError):
            async with asyncio.timeout(10):
                for listed in (await model.chat.root_async_client.models.list()).data:
                    if listed.id == name and listed.shutdown_date:
                        return str(listed.shutdown_date)
    return _SHUTDOWNS.get(name.removeprefix("openai/"))


def _roles(role: AgentRole | TeamRole) -> Iterator[Role]:
    if calls_a_model(role):
        yield role
    if isinstance(role, TeamRole):
        for member in role.members:
            yield from _roles(member)
