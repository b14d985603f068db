import asyncio

import psycopg
import pytest

from bot.database.pool import connect
from tests.support.waiting import eventually
from tests.support.world import echo

QUICK_TAKEOVER = '[limits]\ntakeover_after = "1s"\n'


async def test_of_two_idle_transactions_with_our_name_only_the_one_on_our_table_is_ended(world):
    await world.query("CREATE TABLE invoices (n int); INSERT INTO threads (id) VALUES ('T:C:1.0')")
    async with await connect(world.database_url) as theirs, await connect(world.database_url) as ours:
        await theirs.execute("BEGIN; INSERT INTO invoices VALUES (1); SELECT FROM threads")
        await ours.execute("BEGIN; UPDATE threads SET epoch = 1")
        async with world.bot(QUICK_TAKEOVER):
            await world.query("UPDATE threads SET epoch = 2")  # waits for the frozen transaction's end
        await theirs.execute("COMMIT")
        with pytest.raises(psycopg.OperationalError):
            await ours.execute("COMMIT")


async def test_runs_that_were_interrupted_again_and_again_resume_one_at_a_time(world):
    under_way, go_on = [], asyncio.Semaphore(0)

    async def script(call):
        if call.request != "fresh":
            under_way.append(call.request)
            await go_on.acquire()
        return echo(call)

    world.model.script = script
    first = await world.spawn(QUICK_TAKEOVER)
    roots = [await world.ask(request) for request in ("one", "two")]
    await eventually(lambda: len(under_way) == 2)
    await first.kill()
    await world.query("UPDATE runs SET attempts = CASE request WHEN 'one' THEN 4 ELSE 3 END")
    async with world.bot(QUICK_TAKEOVER):
        await eventually(lambda: len(under_way) > 2)
        await world.answer(await world.ask("fresh"))
        assert under_way[2:] == ["two"]
        assert await world.query("SELECT attempts FROM runs WHERE request = 'one'") == [{"attempts": 4}]
        for _ in range(4):
            go_on.release()
        await world.settled()
    assert [world.answers(root) for root in roots] == [["You said: one"], ["You said: two"]]
