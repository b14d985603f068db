"""Agents are offered `ask_person` only where someone can answer."""

from tests.support.model import delegate


async def test_every_agent_may_ask_unless_nobody_is_there_or_the_turn_cannot_pause(office):
    async def never_asked(question):
        raise AssertionError(question)

    async def who_is_offered_it(**turn):
        office.model.calls.clear()
        await office.ask(**turn)
        return [call.agent for call in office.model.calls if "ask_person" in call.tools]

    await office.open(lambda call: delegate("doc_agent", final=True) if call.agent == "main" else "Done.")
    assert await who_is_offered_it() == []  # A host of the first release cannot ask.
    office.host.ask = never_asked
    assert await who_is_offered_it() == ["main", "doc_agent"]
    assert await who_is_offered_it(is_attended=False) == []
    assert await who_is_offered_it(pending=("An email.",)) == []
