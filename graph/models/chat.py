"""A configured model, with its fallback. It adapts to what the server turns out to refuse."""

import logging
import os
from collections.abc import Awaitable, Callable
from typing import Self

import openai
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from pydantic import ValidationError

from graph.config.schema import ModelAddress, ModelConfig
from graph.environment import Environment
from graph.errors import SetupError, TurnFailed
from graph.models.failures import explain, is_refusal, is_too_long, mentions
from graph.models.prompt import Prompt
from graph.models.replies import made_safe
from graph.text.secrets import conceal

logger = logging.getLogger(__name__)

_OPENAI_URL = "https://api.openai.com/v1"
_MAX_HALVINGS = 4
# The client raises the built-in ones for a body that is not a completion, such as a proxy's HTML page.
_FAILURES = (openai.OpenAIError, ValueError, TypeError, LookupError, AttributeError)

Send = Callable[[BaseChatModel, Prompt], Awaitable[AIMessage]]


async def send_directly(chat: BaseChatModel, prompt: Prompt) -> AIMessage:
    bound = chat.bind_tools(prompt.tools, **prompt.settings) if prompt.tools else chat
    return await bound.ainvoke(prompt.messages())


class Model:
    def __init__(
        self, config: ModelConfig, chat: ChatOpenAI, key_source: str | None, fallback: "Model | None"
    ) -> None:
        self.config = config
        self.chat = chat
        self._key_source = key_source
        self._fallback = fallback
        self._takes_images = config.images

    async def call(self, prompt: Prompt, send: Send = send_directly) -> AIMessage:
        """Raises `TurnFailed` once the client's own retries and the fallback are spent."""
        try:
            return made_safe(await self._call_adapting(prompt, send))
        except _FAILURES as error:
            reason = explain(error, self.chat.model_name, self._key_source)
            # The reason may hold the server's own words, and those may quote the prompt.
            status = getattr(error, "status_code", "none")
            logger.warning("%s failed with %s, status %s", self.chat.model_name, type(error).__name__, status)
            logger.debug(reason)
            if self._fallback:
                return await self._fallback.call(prompt, send)
            raise TurnFailed(reason) from error

    async def _call_adapting(self, prompt: Prompt, send: Send) -> AIMessage:
        halvings = 0
        if not self._takes_images:
            prompt = prompt.without_images()
        while True:
            chat = self.chat
            try:
                return await send(chat, prompt)
            except ValidationError:
                # Arguments that are valid JSON but not an object are a malformed call like any other.
                return AIMessage(
                    "", invalid_tool_calls=[{"name": None, "args": None, "id": None, "error": None}]
                )
            except openai.APIStatusError as error:
                if is_too_long(error):
                    shorter = prompt.halved()
                    if halvings == _MAX_HALVINGS or shorter == prompt:
                        raise
                    prompt, halvings = shorter, halvings + 1
                elif chat.temperature is not None and is_refusal(error) and mentions(error, "temperature"):
                    self.chat = chat.model_copy(update={"temperature": None})
                elif prompt.images and (is_refusal(error) or mentions(error, "image|multimodal")):
                    # One corrupt picture must not blind the model for good.
                    if mentions(error, "not support|only supported|multimodal"):
                        self._takes_images = False
                    prompt = prompt.without_images()
                else:
                    raise


class Models:
    """Builds each distinct model once. All of them share one pool of HTTP connections."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._models: dict[ModelConfig, Model] = {}
        self._http = openai.DefaultAioHttpClient()  # takes less CPU for each call than the default

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._http.aclose()

    def get(self, config: ModelConfig) -> Model:
        if config not in self._models:
            fallback = self._model(config, config.fallback, None) if config.fallback else None
            self._models[config] = self._model(config, config, fallback)
        return self._models[config]

    def _model(self, config: ModelConfig, address: ModelAddress, fallback: Model | None) -> Model:
        return Model(config, self._chat(config, address), self._key_source(address), fallback)

    def _chat(self, config: ModelConfig, address: ModelAddress) -> ChatOpenAI:
        base_url = address.base_url or self._environment.base_url
        if base_url and not base_url.startswith(("http://", "https://")):
            setting = "A model's base_url" if address.base_url else "OPENAI_BASE_URL"
            raise SetupError(
                f"{setting} must start with http:// or https://, as in http://localhost:11434/v1."
            )
        key = self._key(address)
        conceal(key)
        conceal(base_url if base_url and "@" in base_url else None)

        # Given a coroutine for the key, ChatOpenAI does not build the sync client that we never use.
        async def api_key() -> str:
            return key

        return ChatOpenAI(
            model=address.name,
            # Given none, the client reads OPENAI_BASE_URL itself, and takes an empty value for an address.
            base_url=base_url or _OPENAI_URL,
            api_key=api_key,
            temperature=config.temperature,
            max_completion_tokens=config.max_output_tokens,
            timeout=config.timeout.total_seconds(),
            max_retries=config.retries,
            # OpenAI's current models call tools only over Responses, which keeps replies unless told not to.
            use_responses_api=not base_url,
            store=None if base_url else False,
            disable_streaming=True,
            http_async_client=self._http,
        )

    def _key_source(self, address: ModelAddress) -> str | None:
        if address.api_key_env:
            return address.api_key_env
        is_elsewhere = address.base_url and address.base_url != self._environment.base_url
        return None if is_elsewhere else "OPENAI_API_KEY"

    def _key(self, address: ModelAddress) -> str:
        if address.api_key_env:
            if not (key := os.environ.get(address.api_key_env, "").strip()):
                raise SetupError(
                    f"Set {address.api_key_env}: the config names it as the key for {address.name}."
                )
            return key
        environment = self._environment
        if not self._key_source(address):
            return "none"  # OPENAI_API_KEY belongs to another server.
        if not (environment.api_key or environment.base_url):
            raise SetupError("Set OPENAI_API_KEY, or set OPENAI_BASE_URL to an OpenAI-compatible server.")
        return environment.api_key or "none"
