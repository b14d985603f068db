"""Slack's Web API, with its many ways of failing reduced to one exception."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.runtime.metrics import SLACK_ERRORS
from bot.slack.app_names import AGENT_SCOPE
from graph.errors import SetupError

T = TypeVar("T")

LARGEST_PAGE = 999
RATE_LIMIT_SECONDS = 75
"""Retrying for this long outlasts one of Slack's rate limits."""
_TIMEOUT = aiohttp.ClientTimeout(total=20, sock_connect=5)
_RATE_LIMITED = {"ratelimited", "rate_limited"}
_SLACKS_OWN_FAULTS = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_BAD_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
_UNAVAILABLE = {"no_connection", "org_login_required", "team_added_to_org", "migration_in_progress"}


class SlackError(Exception):
    def __init__(self, code: str, *, retry_after: float | None = None, is_uncertain: bool = False) -> None:
        super().__init__(code)
        self.code = code
        self.retry_after = retry_after
        self.is_uncertain = is_uncertain
        """Slack may have carried the call out all the same."""

    @property
    def is_transient(self) -> bool:
        """Known to pass, so that a caller who is waiting should try again."""
        return self.is_uncertain or self.retry_after is not None or self.code in _UNAVAILABLE

    @property
    def affects_every_call(self) -> bool:
        """The error says nothing about what was sent."""
        return self.retry_after is not None or self.code in _UNAVAILABLE | _BAD_TOKEN


class SlackClient(AsyncWebClient):
    session: aiohttp.ClientSession

    async def api_call(self, api_method: str, **options: Any) -> AsyncSlackResponse:
        try:
            return await super().api_call(api_method, **options)
        except SlackApiError as error:
            failure = _error_in(error.response)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            failure = SlackError("no_connection")
        except (aiohttp.ClientError, TimeoutError):
            failure = SlackError("no_reply", is_uncertain=True)
        SLACK_ERRORS.labels(api_method, failure.code).inc()
        raise failure from None


def _error_in(response: object) -> SlackError:
    if not isinstance(response, AsyncSlackResponse):
        return SlackError("unreadable_reply", is_uncertain=True)
    code = response.data.get("error") if isinstance(response.data, dict) else None
    if response.status_code == 429 or code in _RATE_LIMITED:
        return SlackError("ratelimited", retry_after=float(response.headers.get("Retry-After", 2)))
    if response.status_code >= 500 or not code:
        return SlackError(f"http_{response.status_code}", is_uncertain=True)
    return SlackError(code, is_uncertain=code in _SLACKS_OWN_FAULTS)


@asynccontextmanager
async def open_slack(token: str | None, api_url: str) -> AsyncIterator[SlackClient]:
    async with aiohttp.ClientSession(timeout=_TIMEOUT) as session:
        # The SDK's own retry would post twice when a connection drops after Slack took the post.
        yield SlackClient(token=token, base_url=api_url, session=session, retry_handlers=[])


async def with_retry(read: Callable[[], Awaitable[T]], *, seconds: float = RATE_LIMIT_SECONDS) -> T:
    """Repeat a call that changes nothing until it works, waiting at most `seconds` in all."""
    pause = 0.25
    while True:
        try:
            return await read()
        except SlackError as failure:
            wait = failure.retry_after or pause
            if not failure.is_transient or wait > seconds:
                raise
        await asyncio.sleep(wait)
        seconds -= wait
        pause = min(pause * 2, 8)


async def pages(
    read: Callable[..., Awaitable[AsyncSlackResponse]],
    key: str,
    *,
    retry_for: float = 0,
    limit: int = 200,
    **arguments: Any,
) -> AsyncIterator[Any]:
    """Every item of a paged list. A short page need not be the last."""
    while True:
        page = await with_retry(lambda: read(limit=limit, **arguments), seconds=retry_for)
        for item in page[key] or ():
            yield item
        arguments["cursor"] = (page["response_metadata"] or {}).get("next_cursor")
        if not arguments["cursor"]:
            return


@dataclass(frozen=True)
class Identity:
    """Who the bot is, and where."""

    workspace: str
    enterprise: str | None
    user_id: str
    bot_id: str
    url: str
    is_agent: bool = False
    """The app has Slack's agent view, as its scopes show."""

    def wrote(self, message: dict[str, Any]) -> bool:
        return message.get("user") == self.user_id or message.get("bot_id") == self.bot_id


async def identify(client: SlackClient) -> Identity:
    try:
        reply = await with_retry(client.auth_test, seconds=5)
    except SlackError as failure:
        if failure.is_transient:
            raise SetupError(
                f"Slack does not answer at {client.base_url} ({failure}). "
                "Check the network and SLACK_API_URL."
            ) from None
        raise SetupError(
            f"Slack refused SLACK_BOT_TOKEN ({failure}). "
            "Copy it again from the app's OAuth & Permissions page."
        ) from None
    url = reply.get("url", "https://slack.com/")
    headers = {name.lower(): value for name, value in reply.headers.items()}
    is_agent = AGENT_SCOPE in headers.get("x-oauth-scopes", "")
    return Identity(
        reply["team_id"], reply["enterprise_id"], reply["user_id"], reply["bot_id"], url, is_agent
    )
