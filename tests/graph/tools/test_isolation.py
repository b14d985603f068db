import asyncio
import os
import sys
import time
from pathlib import Path

import psutil
import pytest

from graph.errors import ToolError
from graph.tools.workers.fair_share import current_person
from graph.tools.workers.isolation import MAX_WORKERS, Caps, run_isolated, stop_idle_workers
from tests.support.waiting import eventually


def evaluate(expression):
    return run_isolated(eval, expression, {}, what="The call")


def note_pid_and_sleep(path):
    return (
        f"import os, pathlib, time; pathlib.Path({str(path)!r}).write_text(str(os.getpid())); time.sleep(99)"
    )


async def noted_process(path):
    return psutil.Process(int(await eventually(lambda: path.exists() and path.read_text())))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_calls_share_a_warm_process_that_is_not_the_bots():
    first, second = [await run_isolated(os.getpid, what="The call") for _ in range(2)]
    assert first == second != os.getpid()


async def test_large_values_travel_both_ways():
    assert await run_isolated(bytes.upper, b"a" * 5_000_000, what="The call") == b"A" * 5_000_000


async def test_the_worker_gets_no_secrets(monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-sample")
    stop_idle_workers()
    assert await run_isolated(os.getenv, "SLACK_BOT_TOKEN", what="The call") is None


@pytest.mark.parametrize(
    ("code", "caps", "message"),
    [
        ("from graph.errors import ToolError; raise ToolError('No such page.')", Caps(), "^No such page.$"),
        ("1 / 0", Caps(), "The call failed: ZeroDivisionError"),
        ("import os; os.abort()", Caps(), "The call crashed"),
        ("while True: pass", Caps(seconds=0.2), "limit of 0.2 seconds"),
        ("import time; x = b'x' * 200_000_000; time.sleep(99)", Caps(memory_mb=100), "limit of 100 MB"),
    ],
)
async def test_a_failure_is_explained_and_the_next_call_works(code, caps, message):
    with pytest.raises(ToolError, match=message):
        await run_isolated(exec, code, {}, what="The call", caps=caps)
    assert await evaluate("6 * 7") == 42


async def test_cancelling_kills_the_worker(tmp_path):
    call = asyncio.create_task(run_isolated(exec, note_pid_and_sleep(tmp_path / "pid"), {}, what="The call"))
    worker = await noted_process(tmp_path / "pid")
    call.cancel()
    await asyncio.wait([call])
    assert has_ended(worker)
    assert await evaluate("6 * 7") == 42


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a busy worker lasts until its time cap")
async def test_a_busy_worker_dies_with_the_bot(tmp_path):
    script = (
        "import asyncio, sys; from graph.tools.workers.isolation import run_isolated;"
        "asyncio.run(run_isolated(exec, sys.argv[1], {}, what='The call'))"
    )
    bot = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, note_pid_and_sleep(tmp_path / "pid"), cwd=Path(__file__).parents[3]
    )
    worker = await noted_process(tmp_path / "pid")
    bot.kill()
    await bot.wait()
    await eventually(lambda: has_ended(worker))


@pytest.mark.parametrize(("asker", "is_heavy"), [("flooder", False), ("newcomer", True)])
async def test_a_flood_of_heavy_calls_leaves_room_for_light_ones_and_for_other_people(asker, is_heavy):
    current_person.set("flooder")
    flood = [asyncio.create_task(run_isolated(time.sleep, 99, what="A parse")) for _ in range(MAX_WORKERS)]
    await asyncio.sleep(0)
    current_person.set(asker)
    assert await run_isolated(abs, -1, what="A query", caps=Caps(heavy=is_heavy)) == 1
    assert not any(call.done() for call in flood)
    for call in flood:
        call.cancel()
    await asyncio.wait(flood)
