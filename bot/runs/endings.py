"""The ways in which a run ends. Each is part of one transaction, so a run ends once."""

from bot.approvals import store as approvals
from bot.database.rows import fetch_all
from bot.database.threads import Lease
from bot.delivery.answers import send_answer, split_answer
from bot.delivery.outbox import send_once
from bot.notices import Ephemeral, Help, StatusMessage
from bot.notices.routine import NOTHING_TO_REPORT
from bot.runs.run import Run
from bot.runs.state import set_state
from graph.text import storable
from graph.thread import history
from graph.thread.postgres import Connection, Pool
from graph.turn import Answer


async def answer(lease: Lease, run: Run, reply: Answer, draft: str | None = None) -> None:
    """Begins the transaction itself, since a long answer must be split before the thread is locked."""
    text, parts = await parts_of(lease.pool, run, reply.text)
    async with lease.transaction() as conn:
        if not _is_quiet(run, text):
            await send_answer(conn, run.thread_id, run.id, text, parts, draft)
            await history.record(conn, run.thread_id, [history.Entry(f"answer:{run.id}", None, text)])
        run.route = list(reply.route)
        await set_state(conn, run, "done")


async def parts_of(pool: Pool, run: Run, written: str) -> tuple[str, list[str]]:
    """The text as people may see it, whole and as messages. Drafts go through this as answers do."""
    text = storable(written)
    people = await _people_in(pool, run.thread_id) if "@" in text else []
    return text, await split_answer(text, people=people)


async def reply_to_command(conn: Connection, run: Run, reply: Help | StatusMessage) -> None:
    await send_once(conn, run.thread_id, f"help:{run.id}", reply)
    await set_state(conn, run, "done")


async def fail(conn: Connection, run: Run, why: str) -> None:
    cards = await approvals.where(conn, "run_id = %s AND outcome = 'done'", run.id)
    if tools := dict.fromkeys(card.proposal.tool for card in cards):
        why += f" Already done, as approved: {', '.join(tools)}."
    await send_once(
        conn, run.thread_id, f"failure:{run.id}", StatusMessage(text=storable(why), retry_run=run.id)
    )
    await set_state(conn, run, "failed")


async def refuse_privately(conn: Connection, run: Run, why: str) -> None:
    ephemeral = Ephemeral(text=why, to=run.requester, in_thread=run.refs[0] != run.thread.root)
    await send_once(conn, run.thread_id, f"refusal:{run.id}", ephemeral)
    # No conversation has begun, so their next message is no follow-up.
    await conn.execute(
        "UPDATE inbox SET is_to_us = false WHERE thread_id = %s AND ts = ANY(%s)", [run.thread_id, run.refs]
    )
    await set_state(conn, run, "refused")


async def refuse_in_thread(conn: Connection, run: Run, why: str) -> None:
    await send_once(conn, run.thread_id, f"refusal:{run.id}", StatusMessage(text=why))
    await set_state(conn, run, "refused")


async def defer(conn: Connection, run: Run) -> None:
    await conn.execute(
        "UPDATE inbox SET state = 'deferred' WHERE thread_id = %s AND ts = ANY(%s) AND state = 'taken'",
        [run.thread_id, run.refs],
    )
    text = "A card is still open here, so I've queued it. I'll start once the waiting request has ended."
    await send_once(conn, run.thread_id, f"deferral:{run.id}", StatusMessage(to=run.requester, text=text))
    await set_state(conn, run, "deferred")


def _is_quiet(run: Run, text: str) -> bool:
    """An answer that says anything more is posted, since a missed report is worse than a needless one."""
    if not (run.origin and run.origin.routine_id):
        return False
    return text.strip(" \n*_`\"'“”.!").casefold() == NOTHING_TO_REPORT.rstrip(".").casefold()


async def _people_in(pool: Pool, thread_id: str) -> list[str]:
    query = "SELECT DISTINCT author FROM inbox WHERE thread_id = %s AND bot_name IS NULL"
    async with pool.connection() as conn:
        return [row["author"] for row in await fetch_all(conn, query, [thread_id])]
