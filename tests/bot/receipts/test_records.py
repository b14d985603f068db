"""A run's record, in Details and from `threadtower trace`."""

from tests.support.model import costing, delegate, status, use
from tests.support.waiting import eventually
from tests.support.world import NO_SERIES

PRICED = '[model]\nname = "large"\nprice = { input = 2, output = 10 }\n'


async def details(world, root):
    await world.slack.click(world.member, await world.post(root, "progress"), "Details")
    return world.slack.modal(world.member).shown


async def test_the_record_outlasts_a_restart_and_goes_with_its_files_and_its_thread(command, world):
    def script(call):
        if call.request == "fail":
            return status(400)
        if call.agent == "main":
            plan = [delegate("data_agent", "Find the age."), delegate("doc_agent", "Mail it."), "All sent."]
            return costing(plan[len(call.results)], 1000, 100)
        if call.agent == "doc_agent":
            mail = use("send_email", to="team@example.com", subject="Figures", body="Seven.")
            return costing("Mailed." if call.results else mail, 1000, 100)
        queries = [use("run_sql", sql="SELECT nonsense FROM pets"), use("run_sql", sql="FROM pets")]
        return costing([*queries, "It is \x1b[31mseven."][len(call.results)], 1000, 100)

    world.model.script = script
    async with world.bot(PRICED):
        pets = b"name,age\n" + b"WALRUS of the far north and the deep cold sea,7\n" * 45
        root = await world.ask("how old is it?", files={"pets.csv": pets})
        card = await world.card(root)
        await world.settled()
    async with world.bot(PRICED + NO_SERIES):
        await world.slack.click(world.admin, card, "Approve")
        answer = await world.answer(root)
        await world.ask("fail", thread=root)
        await world.settled()
        shown = await details(world, root)
        bare_link = f"https://example.slack.com/archives/{root.channel.id}/p{answer.ts.replace('.', '')}"
        traced = await command("trace", bare_link, config=PRICED + NO_SERIES)

        for part in (
            *("Asked by Sample Member", "how old is it?", "Find the age.", "run_sql (failed", "nonsense"),
            *("WALRUS", "more characters were not kept", "⟦U+001B⟧", "Approved by", world.admin.id),
            *("Outcome: done", "to: team@example.com", "All sent.", "data_agent on large: 3 calls"),
            "In all: 8 calls, 8,000 tokens in (0 cached), 800 out, cost 0.0240",
        ):
            assert part in shown
            assert part in traced
        assert "Approved by Sample Admin" in shown
        assert shown.count("Config ") == 2
        assert f"Config {traced.split()[-1].rstrip('.')}" in shown
        assert "Failed after" in traced
        assert "Scripted failure" in traced

        await world.slack.delete_file(root.files[0])
        await world.settled()
        assert "WALRUS" not in await details(world, root)

        await command("forget", f"{bare_link}?thread_ts={root.ts}", "--yes")
        assert "No run is stored" in await command("trace", bare_link)
        assert "0.0240" in await command("usage")


async def test_sources_are_named_and_nothing_read_elsewhere_or_deleted_is_kept(world):
    def script(call):
        if call.agent == "main":
            return delegate("workspace_agent", "Look for the HERON.", final=True)
        calls = [use("search_knowledge", query="leave"), use("read_channel", channel="launch")]
        return [*calls, use("search_knowledge", query="PELICAN"), "Found it."][len(call.results)]

    world.model.script = script
    (world.folder / "handbook").mkdir()
    (world.folder / "handbook" / "leave.md").write_text("Parental leave lasts twenty weeks.")
    elsewhere = await world.slack.say(world.colleague, world.slack.add_channel("launch"), "PELICAN is late")
    async with world.bot(f'[knowledge.handbook]\npath = "{world.folder / "handbook"}"'):
        await eventually(lambda: world.query("SELECT 1 FROM knowledge_passages"))
        root = await world.ask("is the HERON late?", channel=world.slack.dm(world.member))
        await world.settled()
        shown = await details(world, root)
        assert "PELICAN" in world.model.calls[-1].results[1]
        assert "Source: leave.md, page 1" in shown
        assert elsewhere.ts.replace(".", "") in shown
        assert "PELICAN" not in str(await world.query("SELECT * FROM steps"))

        await world.slack.delete(root)
        await world.settled()
        shown = await details(world, root)
        assert "HERON" not in shown
        assert "twenty weeks" not in shown
