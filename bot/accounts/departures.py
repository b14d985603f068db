"""Disconnect people whose Slack account has been deactivated, since they can no longer do it themselves."""

import logging
from dataclasses import dataclass

from mcp.client.oauth import StoreKey

from bot.accounts.connections import Connections
from bot.database.rows import fetch_all
from bot.slack.directory import Directory

log = logging.getLogger(__name__)

_RETRY_SECONDS = 120


@dataclass(frozen=True)
class Departures:
    connections: Connections
    directory: Directory

    async def disconnect(self) -> None:
        """Slack's list of people is read, since an event would need a new manifest and could be missed."""
        pool = self.connections.pool
        async with pool.connection() as conn:
            rows = await fetch_all(conn, "SELECT split_part(key, '/', 1) || '/' AS prefix FROM oauth_values")
        if not (prefixes := {row["prefix"] for row in rows}):
            return
        async for person in self.directory.everyone(retry_for=_RETRY_SECONDS):
            if person.is_deactivated and (prefix := StoreKey.user_prefix(person.id)) in prefixes:
                for server in self.connections.servers:
                    await self.connections.disconnect(person.id, server)
                async with pool.connection() as conn, conn.transaction():
                    await conn.execute("DELETE FROM consents WHERE person = %s", [person.id])
                    # This also covers servers that have left the config.
                    await conn.execute("DELETE FROM oauth_values WHERE starts_with(key, %s)", [prefix])
                log.info("disconnected the accounts of %s, who has been deactivated", person.id)
