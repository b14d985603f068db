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
