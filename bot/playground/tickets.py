"""A sample ticket tracker on loopback: a real MCP server that knows each caller by OAuth."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from typing import Any

import uvicorn
from fastmcp import FastMCP
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
from fastmcp.server.dependencies import get_access_token
from mcp.server.auth.provider import (
    AuthorizationCode,
    AuthorizationParams,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

TICKETS = {
    "member": ["T-1 The printer on the second floor is jammed", "T-4 Order a new keyboard"],
    "colleague": ["T-2 The VPN drops every hour", "T-3 Renew the wiki's certificate"],
}
"""By sample account."""

_LOGIN = """<!doctype html>
<html lang="en">
<title>Sample tickets</title>
<body style="font: 17px/1.5 system-ui, sans-serif; max-width: 32rem; margin: 15vh auto; padding: 0 1rem">
<h1>Sample tickets</h1>
<p>A real service would ask for a password here.</p>
{choices}
<p><a href="?account=none">Deny access</a></p>
</html>
"""


class SampleAccounts(InMemoryOAuthProvider):
    """FastMCP's own OAuth server, with a page on which to choose an account. A refresh token works once."""

    def __init__(self, url: str) -> None:
        super().__init__(
            base_url=url,
            client_registration_options=ClientRegistrationOptions(enabled=True),
            revocation_options=RevocationOptions(enabled=True),
        )
        self.url = url
        self.owners: dict[str | None, str] = {}
        """The account of each code and token."""
        self._attempts: dict[str, tuple[OAuthClientInformationFull, AuthorizationParams]] = {}

    def caller(self) -> str:
        token = get_access_token()
        return self.owners[token.token if token else None]

    async def authorize(self, client: OAuthClientInformationFull, params: AuthorizationParams) -> str:
        self._attempts[attempt := secrets.token_hex(16)] = client, params
        return f"{self.url}/login/{attempt}"

    async def login(self, request: Request) -> Response:
        if (attempt := request.path_params["attempt"]) not in self._attempts:
            return Response("This sign-in has ended. Begin again from the playground.", 410)
        if not (account := request.query_params.get("account")):
            choices = (
                f'<p><a href="?account={name}">Sign in as Sample {name.title()}</a></p>' for name in TICKETS
            )
            return HTMLResponse(_LOGIN.format(choices="".join(choices)))
        client, params = self._attempts.pop(attempt)
        if account in TICKETS:
            back = await super().authorize(client, params)
            self.owners[next(reversed(self.auth_codes))] = account
        else:
            back = construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        return RedirectResponse(back, 302)

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        tokens = await super().exchange_authorization_code(client, authorization_code)
        return self._in_place_of(authorization_code.code, tokens)

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        tokens = await super().exchange_refresh_token(client, refresh_token, scopes)
        return self._in_place_of(refresh_token.token, tokens)

    def _in_place_of(self, given: str, tokens: OAuthToken) -> OAuthToken:
        self.owners[tokens.access_token] = self.owners[tokens.refresh_token] = self.owners[given]
        return tokens


def ticket_tracker(accounts: SampleAccounts) -> FastMCP[Any]:
    server = FastMCP[Any]("tickets", instructions="Ticket ids start with T.", auth=accounts)
    server.custom_route("/login/{attempt}", ["GET"])(accounts.login)

    @server.tool(annotations={"readOnlyHint": True})
    def mine() -> str:
        """The caller's own open tickets."""
        return "\n".join(f"- {ticket}" for ticket in TICKETS[accounts.caller()])

    return server


@asynccontextmanager
async def serving_mcp(build: Callable[[str], FastMCP[Any]], port: int = 0) -> AsyncIterator[int]:
    """`build` is given the address. Yields the port. Leaving drops every connection at once."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        port = listener.getsockname()[1]
        app = build(f"http://127.0.0.1:{port}").http_app()
        web = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0))
        web.capture_signals = nullcontext  # type: ignore[method-assign,assignment]  # They are the playground's.
        task = asyncio.create_task(web.serve([listener]))
        try:
            while not (web.started or task.done()):  # noqa: ASYNC110 - uvicorn offers nothing to wait on
                await asyncio.sleep(0.01)
            yield port
        finally:
            for connection in list(web.server_state.connections):
                connection.transport.abort()
            web.should_exit = True
            await task
