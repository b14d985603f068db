"""Where a configured model is, with which key, and the LangChain client that reaches it."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

import openai
from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel

from graph.config.schema import ModelConfig
from graph.environment import Environment
from graph.errors import SetupError
from graph.models.dialect import Dialect, Quirk, uses_responses
from graph.models.openai_client import OpenAIClient
from graph.text.secrets import conceal

_OPENAI_URL = "https://api.openai.com/v1"
_RESPONSES_HOSTS = re.compile(r"(^|\.)(api\.openai|(openai|cognitiveservices|services\.ai)\.azure)\.com$")
_NATIVE_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "google_genai": "GOOGLE_API_KEY"}
_EPHEMERAL = {"cache_control": {"type": "ephemeral"}}


class Endpoint:
    def __init__(
        self, config: ModelConfig, environment: Environment, http: openai.DefaultAioHttpClient
    ) -> None:
        self._config, self._http = config, http
        self._url = config.base_url or (None if config.provider else environment.base_url)
        self.url_source = "the model's base_url" if config.base_url or config.provider else "OPENAI_BASE_URL"
        if self._url and not self._url.startswith(("http://", "https://")):
            setting = "A model's base_url" if config.base_url else "OPENAI_BASE_URL"
            raise SetupError(
                f"{setting} must start with http:// or https://, as in http://localhost:11434/v1."
            )
        conceal(self._url if self._url and "@" in self._url else None)
        self.host = config.provider or urlsplit(self._url or _OPENAI_URL).hostname or ""
        self.key_source = config.api_key_env or _NATIVE_KEYS.get(config.provider or "")
        self._key = self._secret(self.key_source, "the key") if self.key_source else None
        # OPENAI_API_KEY belongs to one server, and is sent to no other.
        if not (self._key or config.provider) and self._url == environment.base_url:
            if not (environment.api_key or environment.base_url):
                raise SetupError("Set OPENAI_API_KEY, or set OPENAI_BASE_URL to an OpenAI-compatible server.")
            self.key_source, self._key = "OPENAI_API_KEY", environment.api_key
            conceal(self._key)
        secret_headers = {name: self._secret(source, name) for name, source in config.headers_env.items()}
        self._headers = config.headers | secret_headers

    def first_dialect(self) -> Dialect:
        api = self._config.api or ("responses" if _RESPONSES_HOSTS.search(self.host) else "chat")
        return frozenset({Quirk.RESPONSES} if api == "responses" else ())

    def breakpoint(self, dialect: Dialect) -> dict[str, Any]:
        """What marks the end of a cached prefix. Other servers cache any prefix, or none."""
        config = self._config
        if Quirk.NO_BREAKPOINTS in dialect:
            return {}
        if config.provider:
            return _EPHEMERAL if config.provider == "anthropic" else {}
        if uses_responses(dialect) or re.match(r"(openai/)?gpt-(5\.[6-9]|[6-9])", config.name):
            return {"prompt_cache_breakpoint": {"mode": "explicit"}}
        return _EPHEMERAL if config.name.startswith("anthropic/") else {}

    def forbid_calls(self, dialect: Dialect) -> str | dict[str, str] | None:
        """The `tool_choice` that allows no call."""
        if Quirk.NO_TOOL_CHOICE in dialect:
            return None
        # Anthropic's client would take the string for the name of a tool.
        return {"type": "none"} if self._config.provider == "anthropic" else "none"

    def client(self, dialect: Dialect) -> BaseChatModel:
        """Without retries or a time limit of its own: `Model` has both."""
        temperature = None if Quirk.NO_TEMPERATURE in dialect else self._config.temperature
        build = self._native_client if self._config.provider else self._openai_client
        return build(dialect, temperature)

    def _openai_client(self, dialect: Dialect, temperature: float | None) -> BaseChatModel:
        config, extra = self._config, dict[str, Any]()
        if responses := uses_responses(dialect):
            extra["store"] = False  # Otherwise the provider keeps every reply.
            if Quirk.NO_ENCRYPTED_REASONING not in dialect:
                extra["include"] = ["reasoning.encrypted_content"]
        if config.max_output_tokens:
            # OpenAI's models refuse the older name, and several other servers ignore the newer one.
            is_newer = bool(re.match(r"gpt-\d|o\d", config.name)) != (Quirk.OTHER_LIMIT_NAME in dialect)
            name = "max_output_tokens" if responses else "max_completion_tokens" if is_newer else "max_tokens"
            extra[name] = config.max_output_tokens
        if Quirk.NO_THINKING in dialect:
            extra["enable_thinking"] = False

        # Given a coroutine for the key, ChatOpenAI does not build the sync client that we never use.
        async def api_key() -> str:
            return self._key or "none"

        return OpenAIClient(
            model=config.name,
            # Given none, the client reads OPENAI_BASE_URL itself, and takes an empty value for an address.
            base_url=self._url or _OPENAI_URL,
            api_key=api_key,
            default_headers=self._headers,
            temperature=temperature,
            reasoning_effort="none" if Quirk.NO_REASONING in dialect else config.reasoning_effort,
            use_responses_api=responses,
            store=extra.pop("store", None),
            extra_body=extra | config.extra_body,
            dialect=dialect,
            max_retries=0,
            stream_chunk_timeout=None,
            http_async_client=self._http,
        )

    def _native_client(self, dialect: Dialect, temperature: float | None) -> BaseChatModel:
        config = self._config
        options: dict[str, Any] = {
            "base_url": self._url,
            "api_key": self._key,
            "temperature": temperature,
            "max_tokens": config.max_output_tokens,
            "reasoning_effort": config.reasoning_effort,
            "additional_headers" if config.provider == "google_genai" else "default_headers": self._headers
            or None,
        }
        if config.provider == "anthropic":
            # A breakpoint at the top level moves along with the tool loop.
            extra = {"extra_body": self.breakpoint(dialect) | config.extra_body}
            options |= {"model_kwargs": extra, "http_async_client": self._http}
        else:
            options |= config.extra_body
        options = {key: value for key, value in options.items() if value is not None}
        try:
            chat: BaseChatModel = init_chat_model(
                config.name, model_provider=config.provider, max_retries=0, **options
            )
        except ImportError as error:
            extra_name = str(config.provider).replace("_", "-")
            fix = f"Install threadtower[{extra_name}]." if config.provider in _NATIVE_KEYS else error
            raise SetupError(f'The client for provider = "{config.provider}" is missing. {fix}') from None
        except ValueError as error:
            raise SetupError(
                f'The model {config.name} with provider = "{config.provider}": {error}'
            ) from None
        return chat

    def _secret(self, variable: str, purpose: str) -> str:
        if not (value := os.environ.get(variable, "").strip()):
            raise SetupError(f"Set {variable}: it is needed as {purpose} for {self._config.name}.")
        conceal(value)
        return value
