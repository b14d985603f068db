from tests.bot.workspace.test_channels import tables_holding
from tests.support.documents import pdf
from tests.support.model import delegate, use
from tests.support.waiting import eventually


def librarian(call):
    if call.results:
        return call.results[0]
    if call.agent == "main":
        return delegate("workspace_agent", final=True)
    return use("search_knowledge", query="annual leave")


async def test_the_handbook_is_searched_and_cited_by_file_and_page(world, tmp_path):
    (folder := tmp_path / "handbook").mkdir()
    (folder / "staff.pdf").write_bytes(pdf(["Welcome aboard.", "Annual leave is 25 days."]))
    world.model.script = librarian

    async with world.bot(f'[knowledge.handbook]\npath = "{folder}"\ndescription = "Staff policies."'):
        await eventually(lambda: world.query("SELECT 1 FROM knowledge_documents"))
        await world.answer(await world.ask("What does our handbook say about leave?"))

    assert "handbook (documents) Staff policies." in world.model.calls[0].text
    [result] = world.model.calls[-1].results
    assert "staff.pdf, page 2" in result
    assert "Annual leave is 25 days." in result


async def test_a_guest_in_the_thread_finds_no_passage_in_its_notes_or_records(world, tmp_path):
    (folder := tmp_path / "handbook").mkdir()
    (folder / "leave.md").write_text("Annual leave is 25 days. Directors get 40.")
    (folder / "logo.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(50))

    def script(call):
        if call.agent == "main":
            return "25 days." if call.results else delegate("workspace_agent")
        return call.results[0] * 50 if call.results else use("search_knowledge", query="annual leave")

    world.model.script = script
    async with world.bot(f'[knowledge.handbook]\npath = "{folder}"'):
        await eventually(lambda: world.query("SELECT 1 FROM knowledge_documents"))
        await world.answer(await world.ask("How much leave is there?"))
        await world.settled()

    assert "Directors" in world.model.calls[-1].results[0]
    assert "logo.png" not in world.model.calls[-1].results[0]
    assert await tables_holding(world, "Directors") == {"knowledge_passages"}
    assert "Source: leave.md, page 1" in str(await world.query("SELECT result FROM steps"))
