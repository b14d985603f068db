from dataclasses import replace

import pytest

from graph.config.loading import parse_config
from graph.config.roster import WORKSPACE_TOOLS, build_roster
from graph.tools.tool import Tool
from tests.support.model import delegate, use
from tests.support.team import ASKER, clerk

RELEASED = ["code_agent", "data_agent", "doc_agent"]


async def whereabouts(arguments, desk):
    return f"{desk.turn.asker.id} in {desk.turn.channel}"


def read_url():
    """An operator's own tool."""
    return "the operator's"


def members(config="", tools=WORKSPACE_TOOLS):
    return {m.name: m for m in build_roster(parse_config(config), host_tools=tools)["main"].members}


def relay(agent, tool):
    def script(call):
        if call.results:
            return call.results[0]
        return delegate(agent) if call.agent == "main" else use(tool)

    return script


async def test_a_hosts_tool_knows_the_turn_and_is_off_where_it_is_not_offered(office):
    tool = Tool("read_channel", "Reads.", {}, whereabouts, is_offered=lambda turn: turn.asker.is_full_member)
    await office.open(relay("workspace_agent", "read_channel"), tools=[tool])

    assert (await office.ask()).text == f"U0001 in {office.turn.channel}"
    assert "read_channel" in office.model.calls[1].tools

    refused = await office.ask(asker=replace(ASKER, is_full_member=False))
    assert "not available" in refused.text
    assert "read_channel" not in office.model.calls[-2].tools


async def test_an_operators_tool_keeps_its_name_and_is_not_lent_to_the_workspace_agent(office):
    config = clerk().replace("[]", f'["{__name__}:read_url"]')
    await office.open(relay("clerk", "read_url"), config, [Tool("read_url", "Reads.", {}, whereabouts)])

    assert (await office.ask()).text == "the operator's"
    assert "workspace_agent" not in office.model.calls[0].tools


def test_the_workspace_agent_is_described_by_the_tools_that_it_has_and_is_absent_without_any():
    agent = members(tools=["search_slack"])["workspace_agent"]
    assert agent.tools == ("search_slack",)
    assert "Slack" in agent.description
    assert "handbook" not in agent.description

    assert list(members(tools=())) == RELEASED
    assert list(members('[teams.main]\nmembers = ["workspace_agent", "doc_agent"]', ())) == ["doc_agent"]
    assert members('[agents.workspace_agent]\nprompt = "Be brief."')["workspace_agent"].tools


@pytest.mark.parametrize(
    "config",
    [
        f"[teams.main]\nmembers = {RELEASED}",
        '[teams.main]\nmode = "sequential"',
        '[model]\nrouting = "json"\n' + "".join(f"[agents.{name}]\ntools = []\n" for name in RELEASED),
        '[teams.workspace_agent]\nmembers = ["doc_agent"]',
    ],
)
def test_a_config_of_the_release_keeps_its_team(config):
    assert list(members(config)) == RELEASED


def test_an_operators_agent_of_the_same_name_inherits_nothing():
    agent = members('[agents.workspace_agent]\ndescription = "Books desks."')["workspace_agent"]
    assert (agent.description, agent.prompt, agent.tools) == ("Books desks.", "", ())
