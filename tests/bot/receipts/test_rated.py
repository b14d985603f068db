import json

from tests.support.model import delegate, use
from tests.support.world import NO_SERIES


async def test_a_bad_rating_becomes_a_case_that_fails_until_the_answer_is_right(command, world, tmp_path):
    sql = "SELECT sum(amount) FROM sales"

    def script(call):
        if "total" not in call.request:
            return "Noted."
        if call.agent == "main":
            return delegate("data_agent", final=True)
        return call.results[0] if call.results else use("run_sql", sql=sql)

    world.model.script = script
    async with world.bot(NO_SERIES):
        root = await world.ask(
            "only the north counts", files={"sales.csv": b"region,amount\nnorth,40\nsouth,7\n"}
        )
        liked = await world.answer(root)
        await world.ask("the total?", thread=root)
        disliked = await world.answer(root, 2)
        await world.ask("here is more", thread=root, files={"later.csv": b"a\n1\n"})
        await world.answer(root, 3)
        await world.slack.click(world.member, liked, "Good answer")
        await world.slack.click(world.member, disliked, "Bad answer")
        await world.slack.submit(world.member, {"What was wrong?": "It counts the south."})

    good, bad = json.loads(await command("ratings")), json.loads(await command("ratings", "--bad"))
    assert (good["answer"], good["reason"]) == ("Noted.", None)
    assert (bad["request"], bad["route"], bad["reason"]) == (
        "the total?",
        ["data_agent"],
        "It counts the south.",
    )
    assert "47" in bad["answer"]
    assert f"/p{disliked.ts.replace('.', '')}?thread_ts={root.ts}" in bad["link"]

    assert "Say what would have been right" in await command("case", bad["link"])
    (tmp_path / "cases.jsonl").write_text(json.dumps(good))
    assert "earlier messages: 2, files: 1" in await command("case", bad["link"], "--expected", "40")
    assert "Answers: 0/1 (0%)\nAccuracy: 1/2" in await command("eval", "cases.jsonl")
    assert "only the north counts" in world.model.calls[-1].prompt
    sql += " WHERE region = 'north'"
    assert "Accuracy: 2/2" in await command("eval", "cases.jsonl")
