"""Keep a thread's status in Slack's agent view in step with its runs."""

from bot.delivery.outbox import SESSION_KEY, show
from bot.notices import SessionStatus
from bot.runs.run import Run, open_runs
from graph.text import shorten
from graph.thread.postgres import Connection

_TITLE_CHARS = 80


async def show_session(conn: Connection, run: Run) -> None:
    if not (run.rights and run.rights.has_session):
        return
    # A side turn may end while another run of the thread still waits.
    states = {each.state for each in await open_runs(conn, run.thread_id)}
    session = SessionStatus(
        status="processing" if "running" in states else "suspended" if states else "active",
        title=shorten((run.request or "").partition("\n")[0].strip(), _TITLE_CHARS) or None,
        initiator=run.requester,
    )
    await show(conn, run.thread_id, SESSION_KEY, session)
