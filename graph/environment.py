"""What the team needs from the process's environment."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class OAuthClient:
    token_url: str
    client_id: str
    client_secret: str = field(repr=False)
    scope: str


@dataclass(frozen=True)
class Environment:
    cache_dir: Path
    """Holds only what can be rebuilt from Postgres, such as parsed tables."""
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    smtp_url: str | None = field(default=None, repr=False)
    smtp_from: str | None = None
    smtp_oauth: OAuthClient | None = None
    look_up_email: Callable[[str], Awaitable[tuple[str, str]]] | None = None
    """Gives the name and address of the person with an id, or raises `ToolError` with the reason."""
