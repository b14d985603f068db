"""The tokens that come with a mention or a direct message, and let the bot use Slack's search for it."""

from collections.abc import Awaitable, Callable
from typing import Any

from slack_bolt.async_app import AsyncApp

from bot.slack.thread_ids import ThreadKey
from graph.turn import Turn

_MOST_TOKENS = 5000


class ActionTokens:
    """They are short-lived secrets, so they are kept in memory only. A run that finds none reads history."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str, str, str], str] = {}

    def listen(self, app: AsyncApp) -> None:
        @app.middleware
        async def keep_token(body: dict[str, Any], next_: Callable[[], Awaitable[None]]) -> None:
            event = body.get("event") or {}
            token = event.get("action_token") or (event.get("assistant_thread") or {}).get("action_token")
            if token and event.keys() >= {"channel", "ts", "user"}:
                self._keep((event["channel"], event.get("thread_ts") or event["ts"], event["user"]), token)
            await next_()

    def of(self, turn: Turn) -> str | None:
        """The asker's own, from this thread."""
        thread = ThreadKey.parse(turn.thread_id)
        return self._latest.get((thread.channel, thread.root, turn.asker.id))

    def _keep(self, key: tuple[str, str, str], token: str) -> None:
        self._latest.pop(key, None)
        self._latest[key] = token
        if len(self._latest) > _MOST_TOKENS:
            del self._latest[next(iter(self._latest))]
