"""The MCP SDK's OAuth client for one server, set up from the config."""

import asyncio
import socket
from collections.abc import Sequence

import httpx2
from async_lru import alru_cache
from mcp.client.oauth import (
    AuthContext,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthStore,
    RegisteredClient,
    ServerSettings,
    UserAuth,
    issuer_hash,
)

from bot.notices.account import AccountState
from graph.errors import SetupError
from graph.tools.mcp.server_address import ServerAddress
from graph.tools.web.hosts import is_public

CALLBACK_PATH = "/oauth/{issuer_hash}/callback"
_CLIENT_NAME = "Threadtower"


class OAuthServer:
    def __init__(self, endpoint: ServerAddress, store: OAuthStore, public_url: str) -> None:
        self._endpoint = endpoint
        self._url = endpoint.config.url or ""
        self._redirect_uri = public_url + CALLBACK_PATH
        self.app = OAuthApp(
            _CLIENT_NAME,
            store=store,
            redirect_uri=self._redirect_uri,
            server_settings=self._settings,
            http_client_factory=self._http_client,
        )

    def auth(self, person: str) -> UserAuth:
        return self.app.auth(self._url, user_id=person, account=self._endpoint.name)

    async def state(self, person: str) -> AccountState:
        """By what is stored. A token that the server has revoked is noticed only when it is used."""
        try:
            return (await self.auth(person).status()).state
        except OAuthError:  # The issuer could not be looked up, so no token can be used just now.
            return "expired"

    async def check(self) -> str:
        """Say how people will sign in, or raise `SetupError` with the fix. This registers nothing."""
        name = self._endpoint.name
        try:
            found = (await self._discovery_auth().discover()).authorization_server
        except OAuthError as error:
            raise SetupError(
                f"Nobody can sign in to {name} ({error}): start it, or correct [mcp.{name}]."
            ) from None
        redirect_uri = self._redirect_uri.format(issuer_hash=issuer_hash(found.issuer))
        if not (self._endpoint.client_id or found.registration_endpoint):
            raise SetupError(
                f"{name} does not register clients by itself: register an app at {found.issuer} with the "
                f"redirect URI {redirect_uri} and set client_id_env and client_secret_env under [mcp.{name}]."
            )
        return f"each person signs in to {name} at {found.issuer} and returns to {redirect_uri}"

    async def _settings(self, _: AuthContext) -> ServerSettings:
        endpoint, client = self._endpoint, None
        if endpoint.client_id:
            client = RegisteredClient(
                issuer=endpoint.config.issuer or await self._issuer(),
                client_id=endpoint.client_id,
                client_secret=endpoint.client_secret,
            )
        return ServerSettings(client=client, issuer=endpoint.config.issuer, scopes=endpoint.config.scopes)

    @alru_cache
    async def _issuer(self) -> str:
        return (await self._discovery_auth().discover()).authorization_server.issuer

    def _discovery_auth(self) -> UserAuth:
        app = OAuthApp(
            _CLIENT_NAME,
            store=InMemoryOAuthStore(),
            server_settings={self._url: ServerSettings(issuer=self._endpoint.config.issuer)},
            http_client_factory=self._http_client,
        )
        return app.auth(self._url, user_id="nobody")

    def _http_client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(event_hooks={"request": [self._guard]})

    async def _guard(self, request: httpx2.Request) -> None:
        """A server chooses the addresses of its sign-in. The SDK judges numbers, but resolves no name."""
        named = {httpx2.URL(url).host for url in (self._url, self._endpoint.config.issuer) if url}
        host = request.url.host
        if host in named:
            return
        if leads_inside(await _addresses(httpx2.URL(self._url).host), await _addresses(host)):
            raise OAuthError(
                f"Refusing {host}, which is a private address; name it as the issuer if it is yours"
            )


def leads_inside(server: Sequence[str], target: Sequence[str]) -> bool:
    """Whether a server at these addresses is sending us to a private one, without being private itself."""
    is_inside = bool(server) and not any(map(is_public, server))
    return not (is_inside or all(map(is_public, target)))


async def _addresses(host: str) -> list[str]:
    try:
        return [str(found[4][0]) for found in await asyncio.get_running_loop().getaddrinfo(host, None)]
    except socket.gaierror:  # Then the request fails too, or a proxy resolves the name.
        return []
