from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool

from graph.tools.tool import Tool
from graph.turn import Asker
from tests.support.model import delegate, use


@tool
def from_config(config: RunnableConfig) -> str:
    """Who asks."""
    return repr(config["configurable"]["asker"])


async def _from_desk(arguments, desk):
    return repr(desk.asker)


from_desk = Tool("from_desk", "Who asks.", {"type": "object", "properties": {}}, _from_desk)


async def test_both_kinds_of_tool_are_told_of_the_asker_and_not_of_the_approver(world):
    def script(call):
        if call.agent == "main":
            return delegate("clerk", final=True)
        return [use("from_desk"), use("from_config"), "\n".join(call.results)][len(call.results)]

    world.model.script, member = script, world.member
    config = f"""
        [agents.clerk]
        description = "Knows who asks."
        tools = ["{__name__}:from_desk", "{__name__}:from_config"]
        [approvals.from_config]
        approvers = ["admins"]
    """
    async with world.bot(config):
        root = await world.ask("who am I?")
        await world.slack.click(world.admin, await world.card(root), "Approve")
        asker = Asker(member.id, member.name, "Asia/Tokyo", email=f"{member.id.lower()}@example.com")
        assert (await world.answer(root)).shown.count(repr(asker)) == 2
