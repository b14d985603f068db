"""A configured model, with its fallback. It retries, and adapts to what the server turns out to refuse."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache
from typing import Self

import openai
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from graph.config.schema import ModelConfig
from graph.environment import Environment
from graph.errors import TurnFailed
from graph.models.dialect import Dialect, Quirk, quirk_behind, uses_responses
from graph.models.draft_listener import DraftListener, may_begin_in_reasoning
from graph.models.endpoint import Endpoint
from graph.models.failures import Failure, failure_of
from graph.models.prompt import Prompt
from graph.models.replay import replayed, storable_reply
from graph.models.replies import began_in_reasoning
from graph.models.schemas import flattened
from graph.turn import Follow

logger = logging.getLogger(__name__)

_MAX_HALVINGS = 4
_LONGEST_WAIT_SECONDS = 120

Send = Callable[[BaseChatModel, Prompt], Awaitable[AIMessage]]


async def send_directly(chat: BaseChatModel, prompt: Prompt) -> AIMessage:
    bound = chat.bind_tools(prompt.tools, **prompt.settings) if prompt.tools else chat
    return await bound.ainvoke(prompt.messages())


class Model:
    def __init__(self, config: ModelConfig, endpoint: Endpoint, fallback: "Model | None") -> None:
        self.config = config
        self._endpoint = endpoint
        self._fallback = fallback
        self._client = cache(endpoint.client)
        self._dialect = endpoint.first_dialect()
        self.chat = self._client(self._dialect)
        self._begins_in_reasoning: bool | None = None
        """Unknown until a reply has shown it."""

    async def call(
        self, prompt: Prompt, send: Send = send_directly, follow: Follow | None = None
    ) -> AIMessage:
        """Each attempt goes through `send`, and is streamed if there is anyone to `follow` it.

        Raises `TurnFailed` once retries and fallback are spent.
        """
        try:
            return await self._call_until_answered(prompt, send, follow)
        except Failure as failure:
            reason = failure.explain(self.config.name, self._endpoint.key_source, self._endpoint.url_source)
            # The reason may hold the server's own words, and those may quote the prompt.
            logger.warning("%s failed: %s", self.config.name, failure.status or failure.message)
            logger.debug(reason)
            if not self._fallback:
                raise TurnFailed(reason) from None
        reply = await self._fallback.call(prompt, send, follow)
        reply.response_metadata["by_fallback"] = True
        return reply

    def author_of(self, reply: AIMessage) -> ModelConfig:
        is_fallback = reply.response_metadata.get("by_fallback")
        return self._fallback.config if self._fallback and is_fallback else self.config

    async def _call_until_answered(self, prompt: Prompt, send: Send, follow: Follow | None) -> AIMessage:
        dialect = first_dialect = self._dialect
        halvings = retries = 0
        while True:
            try:
                with self._followed(None if Quirk.NO_STREAMING in dialect else follow):
                    reply = await self._attempt(prompt, dialect, send)
                break
            except Failure as failure:
                wait = failure.retry_after or min(8, 0.5 * 2**retries) * random.uniform(0.75, 1)
                has_images = prompt.images and self.config.images and Quirk.NO_IMAGES not in dialect
                if failure.is_too_long:
                    shorter = prompt.halved()
                    if halvings == _MAX_HALVINGS or shorter == prompt:
                        raise
                    prompt, halvings = shorter, halvings + 1
                elif has_images and failure.is_lack_of_vision:
                    dialect |= {Quirk.NO_IMAGES}
                elif quirk := quirk_behind(failure, dialect, has_replies=bool(prompt.exchange)):
                    dialect |= {quirk}
                elif has_images and (failure.status in (400, 415, 422) or failure.mentions("image")):
                    prompt = prompt.without_images()  # One corrupt picture must not turn images off for good.
                elif failure.may_pass and retries < self.config.retries and wait <= _LONGEST_WAIT_SECONDS:
                    retries += 1
                    await asyncio.sleep(wait)
                else:
                    raise
        # Only a change that led to an answer is kept for later calls.
        if learned := dialect - first_dialect - {Quirk.STALE_REPLIES}:
            logger.info("%s needs %s", self.config.name, ", ".join(sorted(q.name.lower() for q in learned)))
            self._dialect |= learned
            self.chat = self._client(self._dialect)
        if not self._begins_in_reasoning and (began := began_in_reasoning(reply)) is not None:
            self._begins_in_reasoning = began
        return reply

    def _followed(self, follow: Follow | None) -> AbstractContextManager[None]:
        if follow is None:
            return nullcontext()
        known = self._begins_in_reasoning
        waits = may_begin_in_reasoning(self.config.name) if known is None else known
        return DraftListener(follow, begins_in_reasoning=waits).listening()

    async def _attempt(self, prompt: Prompt, dialect: Dialect, send: Send) -> AIMessage:
        author = f"{self.config.name} at {self._endpoint.host}{' (responses)' * uses_responses(dialect)}"
        takes_own_fields = dialect.isdisjoint({Quirk.NO_OPAQUE_FIELDS, Quirk.STALE_REPLIES})
        prompt = replace(
            prompt if self.config.images and Quirk.NO_IMAGES not in dialect else prompt.without_images(),
            exchange=replayed(prompt.exchange, author if takes_own_fields else None),
            tools=[flattened(tool) for tool in prompt.tools],
            breakpoint=self._endpoint.breakpoint(dialect),
            forbid_calls=self._endpoint.forbid_calls(dialect),
            has_system_role=Quirk.NO_SYSTEM_ROLE not in dialect,
            user_may_follow_tool=Quirk.NO_USER_AFTER_TOOL not in dialect,
        )
        chat = self._client(dialect)
        try:
            # A client's own time limit starts again with every byte, and some servers send blank lines.
            async with asyncio.timeout(self.config.timeout.total_seconds()) as limit:
                reply = await send(chat, prompt)
        except Exception as error:
            failure = Failure(408, "timed out") if limit.expired() else failure_of(error)
            if failure is None or failure is error:
                raise
            raise failure from error
        if self.config.provider == "anthropic" and not reply.response_metadata.get("stop_reason"):
            raise Failure(None, "broke off its reply")  # Its client takes any end of a stream for the end.
        return storable_reply(reply, author)


class Models:
    """Builds each distinct model once. All of them share one pool of HTTP connections."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._models: dict[ModelConfig, Model] = {}
        # This takes less CPU for each call than the default client.
        self._http = openai.DefaultAioHttpClient(timeout=None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._http.aclose()

    def get(self, config: ModelConfig) -> Model:
        if config not in self._models:
            fallback = self.get(config.at(config.fallback)) if config.fallback else None
            self._models[config] = Model(config, Endpoint(config, self._environment, self._http), fallback)
        return self._models[config]
