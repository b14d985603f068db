"""Where an MCP server is, with the secrets that its config names."""

import os
from dataclasses import dataclass, field
from typing import Self

from graph.config.schema import McpConfig
from graph.errors import SetupError
from graph.text.secrets import conceal


@dataclass(frozen=True)
class Endpoint:
    name: str
    config: McpConfig
    headers: dict[str, str] = field(repr=False)
    variables: dict[str, str] = field(repr=False)

    @property
    def timeout(self) -> float:
        return self.config.timeout.total_seconds()

    @property
    def credentials(self) -> str:
        """The settings to look at when the server turns us away."""
        return "token_env and headers_env"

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
        conceal(config.url)
        headers = {header: _secret(name, variable) for header, variable in config.headers_env.items()}
        if config.token_env:
            headers["Authorization"] = f"Bearer {_secret(name, config.token_env)}"
        for value in headers.values():
            conceal(value.split()[-1])  # A server may quote "Basic abc" without its first word.
        return cls(name, config, headers, {variable: _secret(name, variable) for variable in config.env})


def _secret(server: str, variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not value:
        raise SetupError(
            f"[mcp.{server}] needs the environment variable {variable}. Set it, or add it to .env."
        )
    conceal(value)
    return value
