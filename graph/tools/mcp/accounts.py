"""What the host does for servers that each person reaches with their own account."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from graph.tools.tool import ToolContext
from graph.turn import Turn

if TYPE_CHECKING:
    from mcp.client.oauth import UserAuth

CONNECTED = "Connected. Nothing has been done there yet: use the server's tools now."
"""The result that tells an agent's middleware to offer the tools afresh."""


class Accounts(Protocol):
    def auth(self, server: str, person: str) -> "UserAuth": ...

    async def has_consent(self, server: str, turn: Turn) -> bool:
        """Whether what comes from the asker's account may be shown where they asked."""

    async def obtain_consent(self, server: str, context: ToolContext) -> None:
        """Ask for it, unless it has been given. A refusal is a `ToolError`."""

    async def obtain_sign_in(self, server: str, context: ToolContext, scopes: Sequence[str]) -> None:
        """Have the asker sign in. If they do not, it is a `ToolError`."""
