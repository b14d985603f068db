"""What the team needs from the process's environment."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Environment:
    cache_dir: Path
    """Holds only what can be rebuilt from Postgres, such as parsed tables."""
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    smtp_url: str | None = field(default=None, repr=False)
    smtp_from: str | None = None
