"""A person's own account at an MCP server, as their Home tab shows it."""

from dataclasses import dataclass
from typing import Literal

AccountState = Literal["authorized", "expired", "not_authorized"]


@dataclass(frozen=True)
class Account:
    server: str
    state: AccountState
    channels: list[str]
    """Where its results may be shown without asking."""
