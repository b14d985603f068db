"""Disconnect people whose Slack account has been deactivated, since they can no longer do it themselves."""

import logging

from mcp.client.oauth import StoreKey

from bot.accounts.connections import Connections
from bot.database.rows import fetch_all
from bot.slack.directory import Directory

log = logging.getLogger(__name__)

CHECK_SECONDS = 60 * 60
_PATIENCE_SECONDS = 120


async def disconnect_the_departed(connections: Connections, directory: Directory) -> None:
    """Slack's list is read, since an event would need a new manifest, and could be missed."""
    async with connections.pool.connection() as conn:
        rows = await fetch_all(conn, "SELECT DISTINCT split_part(key, '/', 1) || '/' AS prefix FROM oauth_values")
    if not (prefixes := {row["prefix"] for row in rows}):
        return
    async for person in directory.everyone(patience=_PATIENCE_SECONDS):
        if person.is_deactivated and (prefix := StoreKey.user_prefix(person.id)) in prefixes:
            for server in connections.servers:
                await connections.disconnect(person.id, server)
            async with connections.pool.connection() as conn:  # Some servers may have left the config.
                await conn.execute("DELETE FROM consents WHERE person = %s", [person.id])
                await conn.execute("DELETE FROM oauth_values WHERE starts_with(key, %s)", [prefix])
            log.info("disconnected the accounts of %s, who has been deactivated", person.id)
