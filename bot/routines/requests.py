"""Put a request that nobody typed into a thread's inbox, from where it is run like any other."""

import re
import secrets
import time

from bot.notices.routine import Origin
from bot.views.blocks import escape
from graph.thread.postgres import Connection

BEHIND_PEOPLE = -10
"""The priority of such a request's job. A person's is 0, less one for each that they have waiting."""
_ESCAPED_MENTION = re.compile(r"&lt;([@#][A-Z0-9]+)&gt;")


async def queue_request(conn: Connection, thread_id: str, owner: str, request: str, origin: Origin) -> None:
    # The inbox holds Slack's markup.
    text = _ESCAPED_MENTION.sub(r"<\1>", escape(request))
    # The extra digits keep it from being any message's ts.
    ts = f"{time.time():.6f}{secrets.randbelow(10**6):06}"
    await conn.execute(
        "INSERT INTO inbox (thread_id, ts, author, text, state, is_to_us, origin)"
        " VALUES (%s, %s, %s, %s, 'waiting', %s, %s)",
        # A reply to a routine is for us. One to an alert is more likely for colleagues.
        [thread_id, ts, owner, text, origin.routine_id is not None, origin.model_dump_json()],
    )
