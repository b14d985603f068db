"""The Bolt app. A request is acknowledged only after its listener has returned without error."""

import logging
import re
from collections.abc import Callable, Iterable

import psycopg
from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult

from bot.intake.inbox import Inbox
from bot.intake.listeners import listen_to_events
from bot.slack.client import SlackClient

log = logging.getLogger(__name__)

_ANYTHING = re.compile(".*")


def build_app(
    client: SlackClient,
    signing_secret: str | None,
    inbox: Inbox,
    listeners: Iterable[Callable[[AsyncApp], None]],
    on_failure: Callable[[], None],
) -> AsyncApp:
    identity = inbox.identity
    installation = AuthorizeResult(
        enterprise_id=identity.enterprise,
        team_id=identity.workspace,
        bot_user_id=identity.user_id,
        bot_id=identity.bot_id,
        bot_token=client.token,
    )

    # Bolt's own would call Slack, and acknowledge the event unheard if that call failed.
    async def authorize() -> AuthorizeResult:
        return installation

    bolt_log = logging.getLogger("slack_bolt")
    bolt_log.setLevel(logging.ERROR)  # its warnings quote payloads
    app = AsyncApp(
        name="threadtower",
        logger=bolt_log,
        client=client,
        authorize=authorize,
        signing_secret=signing_secret or "",
        request_verification_enabled=bool(signing_secret),
        process_before_response=True,
        ignoring_self_events_enabled=False,  # the listeners do, for edits and deletions too
        attaching_function_token_enabled=False,
        attaching_conversation_kwargs_enabled=False,
    )
    listen_to_events(app, inbox)
    for listen in listeners:
        listen(app)

    # Slack keeps retrying whatever no listener takes, and in the end turns the app's events off.
    @app.event(_ANYTHING)
    @app.action(_ANYTHING)
    @app.view(_ANYTHING)
    async def ignore(ack: AsyncAck) -> None:
        await ack()

    @app.error
    async def on_error(error: Exception) -> BoltResponse:
        if isinstance(error, psycopg.OperationalError):
            log.warning("not acknowledged, since Postgres did not store it: %s", error)
        else:
            log.error("a listener failed", exc_info=error)
        on_failure()
        return BoltResponse(status=500)

    return app
