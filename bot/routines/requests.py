"""Put a request that nobody typed into a thread's inbox, from where it is run like any other."""

from bot.notices.routine import Origin
from bot.slack.markup import escape_but_for_mentions
from bot.slack.thread_ids import new_request_ts
from graph.thread.postgres import Connection

BEHIND_PEOPLE = -10
"""The priority of such a request's job. A person's is 0, less one for each that they have waiting."""


async def queue_request(conn: Connection, thread_id: str, owner: str, request: str, origin: Origin) -> None:
    ts, text = new_request_ts(), escape_but_for_mentions(request)  # The inbox holds Slack's markup.
    await conn.execute(
        "INSERT INTO inbox (thread_id, ts, author, text, state, is_to_us, origin)"
        " VALUES (%s, %s, %s, %s, 'waiting', %s, %s)",
        # A reply to a routine is for us. One to an alert is more likely for colleagues.
        [thread_id, ts, owner, text, origin.routine_id is not None, origin.model_dump_json()],
    )
