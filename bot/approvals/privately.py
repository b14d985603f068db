"""The part of a card that only its requester sees, and the one-use link of a sign-in."""

import secrets
from datetime import timedelta

from bot.database.rows import fetch_one
from bot.delivery.outbox import send_once
from bot.notices import PrivatePrompt
from bot.notices.cards import Approval
from graph.thread.postgres import Connection

LINK_LIFETIME = timedelta(minutes=30)


async def show_privately(conn: Connection, card: Approval) -> None:
    """Slack does not keep an ephemeral message, so this may be asked for again. A new link ends the last."""
    if not (private := card.proposal.private):
        return
    link = private.link
    if private.kind == "sign_in":
        link += (secret := secrets.token_urlsafe(32))
        await conn.execute("DELETE FROM sign_in_links WHERE approval_id = %s", [card.id])
        await conn.execute(
            "INSERT INTO sign_in_links VALUES (%s, %s, now() + %s)", [card.id, secret, LINK_LIFETIME]
        )
    key = f"approval:{card.id}:private:{secrets.token_hex(8)}"
    await send_once(conn, card.thread_id, key, PrivatePrompt(approval=card, link=link))


async def redeem_link(conn: Connection, secret: str) -> int | None:
    """Use the link up. Returns its card's id, or None if it is not, or no longer, a link."""
    query = "DELETE FROM sign_in_links WHERE secret = %s AND expires_at > now() RETURNING approval_id"
    row = await fetch_one(conn, query, [secret])
    return row["approval_id"] if row else None
