from tests.support.model import delegate


async def test_eval_offers_the_supervisor_and_its_members_what_the_bot_does(world):
    world.model.script = lambda call: (
        delegate("workspace_agent", final=True) if call.agent == "main" else "Ok"
    )
    (world.folder / "handbook").mkdir()
    (world.folder / "cases.jsonl").write_text('{"request": "hello", "expected": "ok"}')
    config = '[knowledge.handbook]\npath = "handbook"\n[web]\nhosts = ["wiki.example.com"]'
    async with world.bot(config):
        await world.answer(await world.ask("hello"))
    code, output = await world.command("eval", "cases.jsonl", "--min-accuracy", "1", config=config)

    assert code == 0, output
    offers = [call.body["tools"] for call in world.model.calls]
    assert offers[2:] == offers[:2]
    assert {"search_knowledge", "read_url", "search_slack"} <= set(world.model.calls[-1].tools)
