"""Where an MCP server is, with the secrets that its config names."""

import os
import re
from dataclasses import dataclass, field
from typing import Self

from graph.config.schema import McpConfig
from graph.errors import SetupError
from graph.text.secrets import conceal


@dataclass(frozen=True)
class ServerAddress:
    name: str
    config: McpConfig
    headers: dict[str, str] = field(repr=False)
    variables: dict[str, str] = field(repr=False)
    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)

    @property
    def is_personal(self) -> bool:
        return self.config.auth == "person"

    @property
    def timeout(self) -> float:
        return self.config.timeout.total_seconds()

    @property
    def credentials(self) -> str:
        """The settings to look at when the server turns us away."""
        return (
            "that the account may use it"
            if self.is_personal
            else 'token_env and headers_env, or set auth = "person"'
        )

    @classmethod
    def resolve(cls, name: str, config: McpConfig) -> Self:
        if bool(config.url) == bool(config.command):
            raise SetupError(f"[mcp.{name}] needs either url or command, and not both.")
        if config.url and not config.url.startswith(("http://", "https://")):
            raise SetupError(f"[mcp.{name}] url must start with https:// or http://.")
        if config.url and (config.env or config.args):
            raise SetupError(f"[mcp.{name}] env and args go with command. With url, use token_env.")
        if config.command and (config.token_env or config.headers_env):
            raise SetupError(f"[mcp.{name}] token_env and headers_env go with url. With command, use env.")
        _check_auth(name, config)
        conceal(config.url)
        headers = {header: _secret(name, variable) for header, variable in config.headers_env.items()}
        if config.token_env:
            headers["Authorization"] = f"Bearer {_secret(name, config.token_env)}"
        for value in headers.values():
            conceal(value.split()[-1])  # A server may quote "Basic abc" without its first word.
        variables = {variable: _secret(name, variable) for variable in config.env}
        # A client's id is no secret: it is part of the address at which people sign in.
        client_id = config.client_id_env and _variable(name, config.client_id_env)
        client_secret = config.client_secret_env and _secret(name, config.client_secret_env)
        return cls(name, config, headers, variables, client_id, client_secret)


def _check_auth(name: str, config: McpConfig) -> None:
    if config.auth != "person":
        if config.client_id_env or config.client_secret_env or config.issuer or config.scopes:
            raise SetupError(
                f'[mcp.{name}] client_id_env, client_secret_env, issuer and scopes go with auth = "person".'
            )
    elif not re.match(r"https://|http://(localhost|127\.0\.0\.1|\[::1\])([:/]|$)", config.url or ""):
        raise SetupError(f'[mcp.{name}] auth = "person" needs a url that starts with https://.')
    elif config.token_env or "authorization" in map(str.lower, config.headers_env):
        raise SetupError(f'[mcp.{name}] has both auth = "person" and a shared token. Remove one.')
    elif config.client_secret_env and not config.client_id_env:
        raise SetupError(f"[mcp.{name}] client_secret_env needs client_id_env beside it.")


def _secret(server: str, variable: str) -> str:
    conceal(value := _variable(server, variable))
    return value


def _variable(server: str, variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not value:
        raise SetupError(
            f"[mcp.{server}] needs the environment variable {variable}. Set it, or add it to .env."
        )
    return value
