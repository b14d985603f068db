"""What a tool says of its results holds for all that agents make of them, also after a pause."""

from graph.text.slack_links import REMOVED
from graph.tools.tool import Tool
from graph.turn import Paused
from tests.support.model import delegate, use

LINK = "https://acme.slack.com/archives/C0LAUNCH/p1700000000000100"
CONFIG = (
    '[agents.clerk]\ndescription = "Runs errands."\ntools = ["read_channel", "search_slack", "read_thread"]\n'
)


def returning(name, text, **options):
    async def run(arguments, desk):
        return arguments.get("text", text)

    return Tool(name, "Returns text.", {}, run, **options)


async def test_nothing_made_from_an_unkept_result_becomes_a_note_or_a_step(office):
    long = f"PELICAN {LINK} " * 1000

    def script(call):
        if call.agent == "main":
            return [delegate("clerk", "Read."), delegate("clerk", f"Tell {long}"), "Done."][len(call.results)]
        if call.results:
            return long
        return use("read_channel") if call.task == "Read." else use("read_thread", text=long)

    tools = [returning("read_channel", long, kept_for="run"), returning("read_thread", "", risky=True)]
    await office.open(script, CONFIG, tools)
    assert await office.ask() == Paused()
    office.host.decide()
    assert (await office.resume()).text == "Done."

    async with office.pool.connection() as conn:
        assert await (await conn.execute("SELECT name FROM notes")).fetchall() == []
    details = [step.detail for step in office.host.steps.values()]
    assert [(LINK in detail, "PELICAN" in detail) for detail in details[2:]] == [(True, False)] * 2


async def test_a_result_for_the_prompt_alone_is_lost_in_a_pause_and_the_agent_is_told(office):
    def script(call):
        if call.agent == "main":
            return delegate("clerk", final=True)
        return [use("search_slack"), use("read_thread"), "Done."][len(call.results)]

    tools = [returning("search_slack", "WALRUS", kept_for="prompt"), returning("read_thread", "", risky=True)]
    await office.open(script, CONFIG, tools)
    await office.ask()
    assert office.model.calls[-1].results == ["WALRUS"]
    office.host.decide()
    await office.resume()
    assert "make it again" in office.model.calls[-1].results[0]


async def test_a_tool_that_only_repeats_a_models_link_does_not_vouch_for_it(office):
    def script(call):
        if call.agent == "main":
            return delegate("clerk", final=True)
        return call.results[0] if call.results else use("read_thread", text=LINK)

    await office.open(script, CONFIG, [returning("read_thread", "")])
    assert (await office.ask()).text == REMOVED
