import asyncio

import pytest
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl

from graph.config.loading import parse_config
from graph.config.roster import BUILT_IN_TOOLS
from graph.environment import Environment
from graph.errors import SetupError
from graph.tools.toolbox import open_toolbox
from graph.turn import Answer, Paused
from tests.support import sample_tools
from tests.support.model import delegate, hang, use
from tests.support.team import clerk
from tests.support.tickets_server import serving, tickets_server
from tests.support.waiting import eventually


def fetch(call):
    if call.agent == "main":
        return call.results[0] if call.results else delegate("clerk")
    return call.results[0] if call.results else use("look_up", item="x")


async def test_a_finished_turn_taken_again_gives_its_stored_answer(office):
    await office.open(fetch, clerk("look_up"))

    assert await office.ask() == await office.resume() == Answer("found x", ("clerk",))
    assert len(office.model.calls) == 4


async def test_a_drained_turn_goes_on_without_repeating_anything(office):
    control = RunControl()

    def script(call):
        if call.agent == "clerk":
            control.request_drain()
        return fetch(call)

    await office.open(script, clerk("look_up"))
    with pytest.raises(GraphDrained):
        await office.ask(control=control)

    assert (await office.resume()).text == "found x"
    assert office.callers() == ["main", "clerk", "clerk", "main"]
    assert len(sample_tools.ran) == 1


async def test_a_turn_cut_off_in_a_model_call_repeats_only_that_call(office):
    await office.open(lambda call: hang() if call.task and call.results else fetch(call), clerk("look_up"))
    turn = asyncio.create_task(office.ask())
    await eventually(lambda: len(office.model.calls) == 3)
    turn.cancel()
    with pytest.raises(asyncio.CancelledError):
        await turn

    await office.open(fetch, clerk("look_up"))
    assert (await office.resume()).text == "found x"
    assert office.callers() == ["main", "clerk", "clerk", "clerk", "main"]
    assert len(sample_tools.ran) == 1


async def test_a_turn_stopped_in_a_tool_leaves_the_thread_usable(office):
    await office.open(
        lambda call: use("wait_forever") if call.task else delegate("clerk"), clerk("wait_forever")
    )
    turn = asyncio.create_task(office.ask("The first request."))
    await eventually(lambda: sample_tools.ran)
    turn.cancel()
    with pytest.raises(asyncio.CancelledError):
        await turn

    office.model.script = lambda call: "Still here."
    assert await office.ask("Hello?") == Answer("Still here.", ())
    assert "The first request." in office.model.calls[-1].prompt
    assert not office.model.calls[-1].used


@pytest.mark.parametrize(
    ("verdict", "calls", "ending"), [("go", 4, "found x"), ("stop", 2, "token allowance._")]
)
async def test_spending_can_be_paused_and_then_allowed_or_stopped(office, verdict, calls, ending):
    def script(call):
        if call.agent == "clerk" and not call.results:
            office.host.verdict = "wait"
        return fetch(call)

    await office.open(script, clerk("look_up"))
    assert await office.ask() == Paused()

    office.host.verdict = verdict
    answer = await office.resume()
    assert "found x" in answer.text
    assert answer.text.endswith(ending)
    assert len(office.model.calls) == len(office.host.usage) == calls


async def test_stored_checkpoints_do_not_grow_with_turns(office):
    async def rows():
        async with office.pool.connection() as conn:
            tables = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
            return [
                await (await conn.execute(f"SELECT count(*) FROM {table}")).fetchall() for table in tables
            ]

    await office.open(fetch, clerk("look_up"))
    await office.ask()
    await office.ask()
    after_two = await rows()
    await office.ask()
    await office.ask()

    assert await rows() == after_two


async def test_a_missing_key_is_named_at_the_start(office):
    with pytest.raises(SetupError, match="Set OPENAI_API_KEY"):
        await office.open(api_key=None, base_url=None)
    with pytest.raises(SetupError, match="Set SAMPLE_UNSET_KEY"):
        await office.open(config='[model]\napi_key_env = "SAMPLE_UNSET_KEY"')


async def test_the_default_team_answers_from_a_shared_file(office, files):
    sql = "SELECT sum(amount) AS total FROM sales"

    def script(call):
        if call.agent == "main":
            return delegate("data_agent", final=True)
        return call.results[0] if call.results else use("run_sql", sql=sql)

    await files.add("sales.csv", b"amount\n1200\n34\n")
    await office.open(script)

    assert "1234" in (await office.ask()).text
    assert "sales.csv" in office.model.calls[0].prompt
    assert "amount" in office.model.calls[1].prompt
    assert [step.detail for step in office.host.steps.values() if step.kind == "tool"] == [sql]


async def test_every_built_in_tool_is_held_by_a_built_in_agent(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_URL", "postgresql:///never-opened")
    config = parse_config(
        '[databases.shop]\nurl_env = "SHOP_URL"\nwritable = true\n[approvals.execute_sql]\napprovers = ["U1"]'
    )
    environment = Environment(tmp_path, smtp_url="smtp://localhost", smtp_from="tower@example.com")
    async with open_toolbox(config, environment) as toolbox:
        assert {tool.name for tool in await toolbox.all()} == set(BUILT_IN_TOOLS)


async def test_mcp_tools_get_legal_names_and_gates_and_a_dead_server_costs_only_its_own(office, tmp_path):
    def script(call):
        if call.agent == "main":
            return delegate("support", final=True)
        steps = [use("tickets__find", text="ticket 7"), use("tickets.close", ticket=7)]
        return steps[len(call.results)] if len(call.results) < 2 else " ".join(call.results)

    ledger = tmp_path / "ledger"
    async with serving(tickets_server(ledger)) as port:
        config = f"""
            [mcp.tickets]
            url = "http://127.0.0.1:{port}/mcp"
            [mcp.broken]
            url = "http://127.0.0.1:{port}/nothing-here"
            [agents.support]
            description = "Tickets."
            tools = ["tickets.find", "tickets.close", "broken.*"]
        """
        with pytest.raises(SetupError, match=r'Did you mean "tickets\.close"'):
            await office.open(config=config + '[approvals."tickets.clos"]')
        await office.open(script, config)

        assert await office.ask() == Paused()
        assert office.model.calls[1].tools == ["tickets__find", "tickets__close"]
        assert [action.tool for action in office.host.actions.values()] == ["tickets.close"]
        assert not ledger.exists()
        assert office.team.can_perform("C0001", ("support",), "broken.anything")

        office.host.decide(ticket=7)
        assert (await office.resume()).text == "ticket 7 Closed 7."
