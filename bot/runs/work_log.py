"""A run that ends without an answer records what it did, so that the next does not do it again."""

from bot.approvals import store as approvals
from bot.notices import StepRecord
from graph.text import shorten
from graph.thread import history
from graph.thread.postgres import Connection

_MOST_CALLS = 20
_ENDINGS = {"failed": "failed", "stopped": "was stopped", "deferred": "was put off until later"}


async def log_work(
    conn: Connection, thread_id: str, run_id: int, ending: str, steps: list[StepRecord]
) -> None:
    if ending not in _ENDINGS:
        return
    cards = await approvals.where(conn, "run_id = %s", run_id)
    gated = {card.call_id for card in cards}
    calls = [
        (step.name if step.state == "done" else f"{step.name} (begun)", step.detail)
        for step in steps
        if step.kind == "tool"
        and step.id not in gated
        # A deferred run's unfinished call is the gated one, which never began.
        and (step.state == "done" or (step.state == "working" and ending != "deferred"))
    ]
    # From the ledger rather than the steps, since an action outlasts a Stop.
    calls += [(card.proposal.tool, card.report or "Begun.") for card in cards if card.may_have_run]
    if calls:
        lines = [
            f"Work on a request {_ENDINGS[ending]} after these calls."
            " Repeating one that sends or changes something would do it twice.",
            *(f"- {tool}: {shorten(' '.join(detail.split()), 200)}" for tool, detail in calls[-_MOST_CALLS:]),
        ]
        entry = history.Entry(_ref(run_id), history.WORK_LOG, "\n".join(lines))
        await history.record(conn, thread_id, [entry])


async def erase_log(conn: Connection, thread_id: str, run_id: int) -> None:
    """Its calls may quote a request that has been deleted."""
    await history.erase(conn, thread_id, _ref(run_id))


def _ref(run_id: int) -> str:
    return f"work:{run_id}"
