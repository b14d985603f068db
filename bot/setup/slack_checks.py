"""Doctor's questions for Slack. None of them posts anything."""

from bot.runtime.settings import Settings, check_bot_token_is_set, check_transport_is_set, reveal
from bot.setup.manifest import OPTIONAL_SCOPES, SCOPES
from bot.slack.client import SlackError, identify, open_slack
from graph.errors import SetupError


async def check_bot_token(settings: Settings) -> str:
    check_bot_token_is_set(settings)
    async with open_slack(reveal(settings.slack_bot_token), settings.slack_api_url) as client:
        identity = await identify(client)
    return f"bot user {identity.user_id} in {identity.url}"


async def check_scopes(settings: Settings) -> str:
    async with open_slack(reveal(settings.slack_bot_token), settings.slack_api_url) as client:
        reply = await client.auth_test()
    headers = {name.lower(): value for name, value in reply.headers.items()}
    if "x-oauth-scopes" not in headers:
        raise SetupError("Slack's reply does not list the scopes: let any proxy pass x-oauth-scopes through.")
    granted = {scope.strip() for scope in headers["x-oauth-scopes"].split(",")}
    if missing := [scope for scope in SCOPES if scope not in granted]:
        raise SetupError(
            f"Missing {', '.join(missing)}: add to the bot's scopes under OAuth & Permissions, "
            "then reinstall the app."
        )
    extras = [f"{scope} would add {gain}" for scope, gain in OPTIONAL_SCOPES.items() if scope not in granted]
    return "; ".join([f"all {len(SCOPES)} required ones are granted", *extras])


async def check_transport(settings: Settings) -> str:
    check_transport_is_set(settings)
    if not (token := reveal(settings.slack_app_token)):
        return "HTTP at /slack/events; only a real event can prove the signing secret right"
    try:
        # This only asks for a socket's address. Connecting would take events from a running bot.
        async with open_slack(None, settings.slack_api_url) as client:
            await client.apps_connections_open(app_token=token)
    except SlackError as error:
        if error.is_transient:
            raise SetupError(
                f"Slack does not answer ({error}): check the network and SLACK_API_URL."
            ) from None
        raise SetupError(
            f"Slack refused SLACK_APP_TOKEN ({error}): turn Socket Mode on, and generate a token "
            "with connections:write under Basic Information."
        ) from None
    return "Socket Mode"
