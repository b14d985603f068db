from tests.support.model import delegate, together

TEAMS = """
[teams.main]
members = ["doc_agent", "code_agent", "line"]
[teams.line]
description = "Two steps."
mode = "sequential"
members = ["data_agent", "code_agent"]
"""
FIRST_MOVES = {
    "final": delegate("doc_agent", final=True),
    "not final": delegate("doc_agent"),
    "two": together(delegate("doc_agent", final=True), delegate("code_agent", final=True)),
    "sequence": delegate("line", final=True),
    "sequence, not final": delegate("line"),
}


async def test_only_an_agent_that_may_give_the_answer_streams(office):
    await office.open(
        lambda call: FIRST_MOVES[call.request] if call.agent == "main" and not call.results else "Done.",
        TEAMS,
    )

    async def streamers(request):
        office.model.calls.clear()
        await office.ask(request)
        return [call.agent for call in office.model.calls if call.body.get("stream")]

    assert await streamers("final") == []  # This host has no `follow`.
    office.host.follow = lambda read: None
    assert {request: await streamers(request) for request in FIRST_MOVES} == {
        "final": ["main", "doc_agent"],
        "not final": ["main", "main"],
        "two": ["main"],
        "sequence": ["main", "code_agent"],
        "sequence, not final": ["main", "main"],
    }
