"""Get an access token for the mail server, by OAuth's client credentials grant."""

import aiohttp
from aiosmtplib import SMTPException

from graph.environment import OAuthClient

_TIMEOUT = aiohttp.ClientTimeout(total=20)


class NoAccessToken(SMTPException):
    pass


async def fetch_access_token(client: OAuthClient) -> str:
    """Each email waits for a person's approval, so they are too few for a cache to matter."""
    form = {
        "grant_type": "client_credentials",
        "client_id": client.client_id,
        "client_secret": client.client_secret,
        "scope": client.scope,
    }
    try:
        async with (
            aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True) as http,
            http.post(client.token_url, data=form, allow_redirects=False) as response,
        ):
            reply = await response.json()
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise NoAccessToken(str(error) or "it did not answer") from None
    match reply:
        case {"access_token": str(token)}:
            return token
        case {"error_description": str(reason)} | {"error": str(reason)}:
            raise NoAccessToken(reason)
    raise NoAccessToken(f"it answered with status {response.status}")
