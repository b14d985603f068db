import pytest

from graph.config.loading import parse_config
from graph.errors import SetupError
from graph.tools.tool import Tool
from tests.support.model import delegate
from tests.support.team import clerk


async def nothing(arguments, desk):
    return ""


async def test_only_the_root_supervisor_holds_the_routine_tools_and_a_member_keeps_its_name(office):
    config = clerk().replace("[]", '["*"]') + '\n[agents.list_routines]\ndescription = "Lists."\n'
    tools = [Tool(name, "The host's.", {}, nothing) for name in ("schedule_routine", "list_routines")]
    await office.open(
        lambda call: delegate("clerk", final=True) if call.agent == "main" else "Done.", config, tools
    )
    await office.ask()

    supervisor, agent = ([each["name"] for each in call.functions] for call in office.model.calls)
    assert [name for name in supervisor if "routine" in name] == ["list_routines", "schedule_routine"]
    assert not [name for name in agent if "routine" in name]


def test_scheduling_can_have_a_policy_but_cannot_be_given_to_an_agent():
    parse_config('[approvals.schedule_routine]\napprovers = ["admins"]')
    with pytest.raises(SetupError, match="no tool matches"):
        parse_config('[agents.doc_agent]\ntools = ["schedule_routine"]')
