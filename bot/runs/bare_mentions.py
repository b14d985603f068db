"""A mention with no words points at the message above it."""

import logging

from psycopg.types.json import Jsonb

from bot.database.rows import fetch_one
from bot.database.threads import Lease
from bot.intake.incoming import parse_message
from bot.runs.run import Run
from bot.runs.scheduling import original_request
from bot.runs.state import begin_request_with
from bot.slack.client import Identity, SlackClient, SlackError
from bot.slack.thread_ids import is_direct

log = logging.getLogger(__name__)

_ABOUT_ANOTHERS = "Respond to the latest message before this one, in that message's language."
# In a channel, an older message is likely to be about something else.
_JUST_NOW_SECONDS = 300


async def implied_request(client: SlackClient, identity: Identity, lease: Lease, run: Run) -> str:
    """The asker's own message becomes part of the request. For anyone else's, this returns what to ask."""
    if run.refs[0] == run.thread.root:
        if not is_direct(run.thread.channel):
            await _take_from_channel(client, identity, lease, run)
        return ""
    async with lease.transaction() as conn:
        above = await fetch_one(
            conn,
            "SELECT ts, author, state FROM inbox WHERE thread_id = %s AND ts < %s AND state <> 'deleted'"
            " ORDER BY ts DESC LIMIT 1",
            [run.thread_id, await original_request(conn, run)],
        )
        if not above or above["state"] != "heard":
            return ""
        if above["author"] == run.requester:
            await begin_request_with(conn, run, above["ts"])
    return _ABOUT_ANOTHERS


async def _take_from_channel(client: SlackClient, identity: Identity, lease: Lease, run: Run) -> None:
    _, channel, root = run.thread
    oldest = f"{float(root) - _JUST_NOW_SECONDS:.6f}"
    try:
        found = await client.conversations_history(channel=channel, oldest=oldest, latest=root, limit=1)
    except SlackError as error:
        log.warning("could not read the message above a mention: %s", error)
        return
    for raw in found["messages"]:
        above = parse_message(raw, channel, identity)
        if above and above.author == run.requester and not (above.mentions_us or raw.get("reply_count")):
            async with lease.transaction() as conn:
                await conn.execute(
                    "UPDATE inbox SET text = %s, files = %s"
                    " WHERE thread_id = %s AND ts = %s AND state <> 'deleted'",
                    [above.text, Jsonb(above.files), run.thread_id, root],
                )
