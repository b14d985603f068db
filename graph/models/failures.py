"""Read a model server's errors, and put them in words that can be posted in a thread."""

import re

import openai

from graph.text import shorten
from graph.text.framing import clean
from graph.text.secrets import redact

# OpenAI, Anthropic, vLLM, llama.cpp and gateways each have their own words for it.
_TOO_LONG = re.compile(
    r"context[ _]?(length|size|window)|prompt is too long|too many tokens|tokens exceed|maximum.{0,30}tokens",
    re.I,
)


def is_too_long(error: openai.APIStatusError) -> bool:
    return error.status_code == 413 or (
        error.status_code != 429 and bool(_TOO_LONG.search(f"{error.code} {error.message}"))
    )


def is_refusal(error: openai.APIStatusError) -> bool:
    return error.status_code in (400, 415, 422)


def mentions(error: openai.APIStatusError, pattern: str) -> bool:
    return bool(re.search(pattern, f"{error.param} {error.message}", re.I))


def explain(error: Exception, model: str, key_source: str | None) -> str:
    """`key_source` is the variable that the key came from, if one was sent."""
    if isinstance(error, openai.APITimeoutError):
        return f"The model {model} did not answer in time. Please try again."
    if isinstance(error, openai.APIConnectionError):
        return f"The server of the model {model} could not be reached, or broke off. Please try again."
    if not isinstance(error, openai.APIStatusError):
        return (
            f"The server of the model {model} sent a reply that could not be read. "
            "If this goes on, an operator should check OPENAI_BASE_URL."
        )
    if error.status_code in (401, 403):
        if key_source:
            return (
                f"The server of the model {model} refused the API key. An operator should check {key_source}."
            )
        return (
            f"The server of the model {model} wants an API key, and none was sent. An operator should check "
            "the model's api_key_env: OPENAI_API_KEY is not sent to a model's own base_url."
        )
    if error.status_code == 404:
        return f"The model {model} was not found. An operator should check TOWER_MODEL and OPENAI_BASE_URL."
    if error.code == "insufficient_quota" or error.status_code == 402:
        return f"The account for the model {model} is out of credit. An operator should check its billing."
    if error.status_code == 429:
        return f"The model {model} is over its rate limit. Please try again in a minute."
    if is_too_long(error):
        return f"This is too long for the model {model}. Please shorten it, or share the text as a file."
    if mentions(error, r"not support\w* (tool|function)|tool.{0,40}(not supported|requires --)"):
        return f'The model {model} cannot call tools. Choose another, or set routing = "json".'
    if error.status_code >= 500:
        return f"The server of the model {model} failed (HTTP {error.status_code}). Please try again."
    reason = error.body.get("message") if isinstance(error.body, dict) else None
    return (
        f"The model {model} refused the request: {shorten(clean(redact(str(reason or error.message))), 200)}"
    )
