"""Agents are offered `ask_person` only where someone can answer."""

from langgraph.types import interrupt

from graph.tools.tool import Tool
from tests.support.model import delegate, use


async def _interrupting(arguments, desk):
    return interrupt("Sure?")


check = Tool("check", "Checks.", {"type": "object"}, _interrupting)


async def test_a_tool_with_a_context_is_told_to_ask_through_it_rather_than_pause_unseen(office):
    def script(call):
        if call.agent == "main":
            return delegate("clerk", final=True)
        return call.results[-1] if call.results else use("check")

    await office.open(script, f'[agents.clerk]\ndescription = "Checks."\ntools = ["{__name__}:check"]')
    assert "asks with desk.ask" in (await office.ask()).text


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
