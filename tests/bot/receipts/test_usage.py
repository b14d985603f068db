import json

from tests.support.model import costing, delegate, hang, malformed, status
from tests.support.waiting import eventually

CONFIG = """
[model]
name = "large"
retries = 0
price = { input = 2, output = 10, cached_input = 0.5 }
fallback = { name = "spare", price = { input = 1, output = 1 } }
[agents.doc_agent]
model = "small"
"""


async def rows(command, by, *more):
    lines = (await command("usage", "--by", by, "--format", "jsonl", *more)).splitlines()
    return {row.pop(by): row for row in map(json.loads, lines)}


async def test_each_model_is_priced_as_itself_and_only_admins_see_everyones_week(command, world):
    def script(call):
        if call.request == "outage" and call.body["model"] == "large":
            return status(500)
        reply = delegate("doc_agent", final=True) if (call.request, call.agent) == ("poem", "main") else "Ok."
        return costing(reply, 1000, 100, cached=800)

    world.model.script = script
    async with world.bot(CONFIG):
        await world.answer(await world.ask("poem"))
        await world.answer(
            await world.ask("outage", by=world.colleague, channel=world.slack.dm(world.colleague))
        )
        for person in (world.admin, world.member):
            await world.slack.open_home(person)
            await eventually(lambda: world.slack.home(person))  # noqa: B023

    one = {"calls": 1, "input_tokens": 1000, "cached_tokens": 800, "output_tokens": 100, "unpriced_tokens": 0}
    assert await rows(command, "model") == {
        "large": one | {"cost": 0.0018},
        "spare": one | {"cost": 0.0011},
        "small": one | {"cost": None, "unpriced_tokens": 1100},
    }
    assert {key: row["calls"] for key, row in (await rows(command, "agent")).items()} == {
        "main": 2,
        "doc_agent": 1,
    }
    assert (await rows(command, "channel"))[world.general.id]["input_tokens"] == 2000
    table = await command("usage", "--by", "person")
    assert (
        table.splitlines()[1].split() == f"{world.member.id} Sample Member 2 2,000 1,600 200 0.0018".split()
    )
    assert "leaves out 1,100 tokens" in table

    week = world.slack.home(world.admin).shown
    assert all(part in week for part in ("0.0029", "spare", world.colleague.id))
    assert "Everyone" not in world.slack.home(world.member).shown

    await world.query("UPDATE usage SET at = at - interval '9 days' WHERE model = 'spare'")
    assert [row["calls"] for row in (await rows(command, "day")).values()] == [1, 2]
    assert set(await rows(command, "model", "--since", "7d")) == {"large", "small"}
    assert "is not a time" in await command("usage", "--since", "lately")


async def test_what_a_stopped_run_spent_since_its_last_step_still_counts(command, world):
    def script(call):
        if call.agent == "main":
            return costing(delegate("doc_agent", final=True), 1000)
        return hang() if len(world.model.calls) > 2 else costing(malformed("read_document"), 500)

    world.model.script = script
    async with world.bot():
        root = await world.ask("write")
        progress = await world.post(root, "progress")
        await eventually(lambda: len(world.model.calls) == 3)
        await world.slack.click(world.member, progress, "Stop")
        await world.settled()
    assert {key: row["input_tokens"] for key, row in (await rows(command, "agent")).items()} == {
        "main": 1000,
        "doc_agent": 500,
    }
