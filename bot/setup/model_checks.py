"""Doctor's question for each model: can it do what the team will ask of it?"""

from collections.abc import Iterator
from dataclasses import replace

import openai
from langchain_core.messages import AIMessage

from graph.agents.transcript import Result, answering, calling
from graph.config.roster import AgentRole, Role, TeamRole, build_roster
from graph.config.schema import Config, ModelConfig
from graph.environment import Environment
from graph.errors import SetupError, TurnFailed
from graph.models.chat import Models
from graph.models.prompt import Prompt
from graph.text.framing import quote
from graph.tools.toolbox import offer

_TOOL = "get_weather"
_CITY = {"properties": {"city": {"type": "string"}}, "required": ["city"]}


def distinct_models(config: Config, environment: Environment) -> list[ModelConfig]:
    """Each fallback stands alone, or it would cover for the model that it backs up."""
    models: dict[object, ModelConfig] = {}
    for team in build_roster(config, environment).values():
        for role in _roles(team):
            for address in filter(None, [role.model, role.model.fallback]):
                where = address.model_dump(include={"name", "base_url", "api_key_env"})
                model = role.model.model_copy(update={**where, "fallback": None, "retries": 0})
                models.setdefault((*where.values(), model.routing), model)
    return list(models.values())


async def check_model(model: ModelConfig, environment: Environment) -> str:
    with_tools = model.routing == "tools"
    prompt = Prompt(
        "You are a helpful assistant.",
        [quote("request", f"Use {_TOOL} to get the weather in Paris." if with_tools else "Say hello.")],
        tools=[offer(_TOOL, "Get the current weather in a city.", _CITY)] if with_tools else [],
    )
    reply = await _ask(model, environment, prompt)
    if not with_tools:
        if not reply.text.strip():
            raise SetupError(f"{model.name} gave an empty reply: raise max_output_tokens, or choose another.")
        return f"{model.name} answers"
    if not any(call["name"] == _TOOL for call in reply.tool_calls):
        raise SetupError(
            f"{model.name} answers, but did not call a tool when asked to: turn tool calling on in its "
            'server, choose another model, or set routing = "json".'
        )
    # Some servers make a call, and refuse only the request that carries its result.
    asked = calling([(_TOOL, {"city": "Paris"})], place="doctor")
    exchange = [asked, answering(asked.tool_calls[0], Result("Sunny."))]
    try:
        await _ask(model, environment, replace(prompt, exchange=exchange))
    except SetupError as error:
        raise SetupError(f"{model.name} calls tools, but failed when sent a tool's result. {error}") from None
    return f"{model.name} answers, calls tools and takes their results"


async def _ask(model: ModelConfig, environment: Environment, prompt: Prompt) -> AIMessage:
    try:
        async with Models(environment) as models:
            return await models.get(model).call(prompt)
    except TurnFailed as failure:
        if isinstance(failure.__cause__, openai.APIConnectionError):
            setting = "its base_url" if model.base_url else "OPENAI_BASE_URL"
            raise SetupError(
                f"The server of {model.name} does not answer: check that it runs, the network, and {setting}."
            ) from None
        raise SetupError(str(failure).replace("An operator should check", "Check")) from None


def _roles(role: AgentRole | TeamRole) -> Iterator[Role]:
    yield role
    if isinstance(role, TeamRole):
        for member in role.members:
            yield from _roles(member)
