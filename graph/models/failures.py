"""Read a model server's errors, and put them in words that can be posted in a thread."""

import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time

import aiohttp
from langchain_core.exceptions import ModelError

from graph.text import shorten
from graph.text.framing import clean
from graph.text.secrets import redact

_CLIENT_PACKAGES = {"openai", "anthropic", "google", "langchain_google_genai", "httpx", "httpx2", "aiohttp"}
# Each provider has its own words for these.
_TOO_LONG = (
    r"context[ _]?(length|size|window)|(prompt|input) is too long|too many tokens|tokens exceed"
    r"|maximum.{0,30}(tokens|length)|range of input length"
)
_NO_CREDIT = r"insufficient.(quota|balance|credits)|credit.balance|billing_(hard_limit|not_active)|arrearage"
_NO_TOOLS = r"(not|that) support\w* (tool|function)|tool.{0,40}(not supported|requires --)"
_NO_VISION = (
    r"(not|n't|that) support\w* (\w+ )?(image|vision|multi.?modal)|not a multi.?modal|variant .image_url"
    r"|(image|vision|multi.?modal).{0,30}(not supported|only supported|unsupported|not enabled)"
)
_ONE_BAD_IMAGE = (
    r"format|\bsize|too (large|small)|dimension|corrupt|decod|media.type|mime|animated|image type"
)
_STATUS_BY_WORDS = {r"rate.?limit|resource_exhausted": 429, r"invalid|context_length": 400}


class Failure(Exception):
    """An attempt that failed at the server or on the way there, whichever client made it."""

    def __init__(
        self, status: int | None, body: object = "", headers: Mapping[str, str] | None = None
    ) -> None:
        self.status = status
        """None if no reply came, or none that could be read. The body then says what happened."""
        self.retry_after = _retry_after(headers or {})
        fields = list(_fields(body))
        self._words = "\n".join(text for _, text in fields)
        said = [text for key, text in fields if key in ("", "message", "error", "detail", "raw")]
        self.message = " ".join(said) or self._words

    @classmethod
    def inside_reply(cls, body: object) -> "Failure":
        """An error that came with HTTP 200, as those in a stream must."""
        failure = cls(200, body)
        codes = [int(text) for _, text in _fields(body) if re.fullmatch(r"[45]\d\d", text)]
        codes += [status for words, status in _STATUS_BY_WORDS.items() if failure.mentions(words)]
        failure.status = codes[0] if codes else 200
        return failure

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, self._words, re.IGNORECASE | re.MULTILINE))

    @property
    def is_too_long(self) -> bool:
        return self.status == 413 or (self.status != 429 and self.mentions(_TOO_LONG))

    @property
    def is_lack_of_vision(self) -> bool:
        return self.mentions(_NO_VISION) and not self.mentions(_ONE_BAD_IMAGE)

    @property
    def may_pass(self) -> bool:
        is_passing = self.status is None or self.status in (200, 408, 409, 429) or self.status >= 500
        return is_passing and not (self.is_too_long or self.mentions(f"{_NO_CREDIT}|{_NO_TOOLS}"))

    def explain(self, model: str, key_source: str | None, url_source: str) -> str:
        """The sources are the settings that the key, if one was sent, and the address came from."""
        server, check = f"The server of the model {model}", "An operator should check"
        said = shorten(clean(redact(self.message)), 200)
        if self.status is None:
            return (
                f"{server} {said}. Please try again. If this goes on, an operator should check {url_source}."
            )
        if self.status == 402 or self.mentions(_NO_CREDIT):
            return f"The account for the model {model} is out of credit. {check} its billing."
        if self.status in (400, 403, 451) and self.mentions(r"country|\bregion\b|user location"):
            return f"{server} does not serve the region that I run in. An operator should choose another."
        if self.status == 401 or (self.status in (400, 403) and self.mentions(r"api.?key|authenticat")):
            if key_source:
                return f"{server} refused the API key. {check} {key_source}."
            return (
                f"{server} wants an API key, and none was sent. {check} the model's api_key_env: "
                "OPENAI_API_KEY is not sent to a model's own base_url."
            )
        if self.status == 403:
            return f"{server} denied access. {check} what the account may use. It said: {said}"
        if self.status == 408:
            return f"The model {model} did not answer in time. Please try again."
        if self.status == 429:
            return f"The model {model} is over its rate limit. Please try again in a minute."
        if self.is_too_long:
            return f"This is too long for the model {model}. Please shorten it, or share the text as a file."
        if self.mentions(_NO_TOOLS):
            fix = 'Choose another, or set routing = "json".'
            return f"The model {model} cannot call tools. {fix} The server said: {said}"
        if self.status == 404:
            names = f"TOWER_MODEL or the model's name, and {url_source}"
            return f"The model {model} was not found. {check} {names}. The server said: {said}"
        if self.status == 200:
            return f"{server} failed while answering. Please try again. It said: {said}"
        if self.may_pass:
            return f"{server} failed (HTTP {self.status}). Please try again."
        return f"The model {model} refused the request: {said}"


def failure_of(error: Exception) -> Failure | None:
    """None for an error that is not the server's or the network's, such as a bug of ours."""
    if isinstance(error, Failure):
        return error
    if not isinstance(error, ModelError) and type(error).__module__.split(".")[0] not in _CLIENT_PACKAGES:
        return None
    body = getattr(error, "body", None)
    for cause in _causes(error):
        is_googles = type(cause).__module__.startswith("google.")
        status = getattr(cause, "code" if is_googles else "status_code", None)
        if isinstance(status, int) and status >= 300:
            headers = getattr(getattr(cause, "response", None), "headers", None)
            return Failure(status, body or str(error), headers)
        if isinstance(cause, ssl.SSLError):
            return Failure(None, "could not be reached, because its certificate or TLS was not accepted")
        if isinstance(cause, aiohttp.ClientConnectorDNSError):
            return Failure(None, "could not be reached, because its host name is unknown")
        if isinstance(cause, aiohttp.ClientConnectorError | ConnectionRefusedError):
            return Failure(None, "could not be reached: the connection was refused, or has no route")
    if body or (isinstance(error, ModelError) and not error.is_retryable):
        return Failure.inside_reply(body or str(error))
    return Failure(None, "broke off its reply")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _fields(body: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Every value in an error of any shape, with its key. `input` is our own request, quoted back."""
    if isinstance(body, dict):
        for name, value in body.items():
            if name != "input":
                yield from _fields(value, name)
    elif isinstance(body, list):
        for item in body:
            yield from _fields(item, key)
    elif body is not None:
        yield key, str(body)[:2000]


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time()
    return None
