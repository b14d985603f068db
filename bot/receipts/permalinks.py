"""From a link that somebody copied in Slack to the runs that it means, and back."""

import re
from typing import NamedTuple

from bot.database.rows import fetch_all, fetch_one
from bot.delivery.roots import slack_thread
from bot.runs.run import Run
from bot.slack.thread_ids import ThreadKey
from graph.errors import SetupError
from graph.thread.postgres import Connection

_LINK = re.compile(r"/archives/(?P<channel>[CGD]\w+)(?:/p(?P<seconds>\d+)(?P<micros>\d{6}))?/?(?:\?|$)")
_IDS = re.compile(r"(?:[TE]\w+:)?(?P<channel>[CGD][A-Z0-9]+)(?::(?P<ts>\d+\.\d+))?")
# A link to a reply need not name its thread, and a routine's thread is not named after its first message.
_RUNS = """
    SELECT * FROM runs WHERE thread_id = coalesce(
        (SELECT id FROM threads WHERE channel = %(channel)s AND split_part(id, ':', 3) = %(root)s LIMIT 1),
        (SELECT thread_id FROM inbox WHERE channel = %(channel)s AND ts = %(root)s LIMIT 1),
        (SELECT thread_id FROM outbox WHERE split_part(thread_id, ':', 2) = %(channel)s AND ts = %(root)s
         LIMIT 1)
    ) ORDER BY id
"""
# The commands work without Slack, so they do not know the workspace's own address.
_ANY_WORKSPACE = "https://slack.com/"


class Target(NamedTuple):
    channel: str
    root: str | None
    """None for a whole channel."""
    message: str | None


def parse_target(text: str) -> Target:
    if ids := _IDS.fullmatch(text):
        return Target(ids["channel"], ids["ts"], ids["ts"])
    if link := _LINK.search(text):
        message = link["seconds"] and f"{link['seconds']}.{link['micros']}"
        reply = re.search(r"[?&]thread_ts=(\d+\.\d+)", text)
        return Target(link["channel"], reply[1] if reply else message, message)
    raise SetupError(f"{text} is not a thread or a channel: in Slack, choose Copy link on one and give that.")


async def runs_in(conn: Connection, target: Target) -> list[Run]:
    """Those of the whole thread, oldest first."""
    if target.root is None:
        raise SetupError("That is a whole channel: in Slack, choose Copy link on a message and give that.")
    if not (rows := await fetch_all(conn, _RUNS, target._asdict())):
        raise SetupError(
            f"No run is stored for {target.root} in {target.channel}: check the link, and DATABASE_URL."
        )
    return [Run.model_validate(row) for row in rows]


async def run_at(conn: Connection, target: Target) -> Run:
    """The run that the message asked for or came from."""
    runs = await runs_in(conn, target)
    query = "SELECT notice ->> 'run_id' AS run_id FROM outbox WHERE thread_id = %s AND ts = %s"
    posted = await fetch_one(conn, query, [runs[0].thread_id, target.message])
    for run in reversed(runs):
        if target.message in run.refs or (posted and posted["run_id"] == str(run.id)):
            return run
    raise SetupError("That message is neither a request nor an answer. Copy the link of the answer.")


async def link_to_answer(conn: Connection, thread_id: str, run_id: int) -> str:
    """To the thread, if the answer was never posted."""
    thread = await slack_thread(conn, ThreadKey.parse(thread_id))
    posted = await fetch_one(
        conn,
        "SELECT ts FROM outbox WHERE thread_id = %s AND notice ->> 'kind' = 'answer'"
        " AND notice ->> 'run_id' = %s AND ts IS NOT NULL ORDER BY id LIMIT 1",
        [thread_id, str(run_id)],
    )
    return thread.link(_ANY_WORKSPACE, posted["ts"] if posted else None)
