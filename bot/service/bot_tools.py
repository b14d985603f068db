"""The tools that the bot adds to the team's own, and the parts behind them."""

from dataclasses import dataclass, replace

from bot.routines.clock import Clock
from bot.routines.management import Routines
from bot.routines.routine_tools import RoutineTools
from bot.routines.scheduler import Scheduler
from bot.slack.client import Identity, SlackClient
from bot.slack.directory import Directory
from bot.workspace.channels.action_tokens import ActionTokens
from bot.workspace.channels.slack_tools import channel_tools
from bot.workspace.knowledge.index import KnowledgeIndex
from bot.workspace.knowledge.search_tool import knowledge_tools
from bot.workspace.people import People
from bot.workspace.rights import ReadingRights
from graph.config.schema import Config
from graph.errors import ToolError
from graph.thread.postgres import Pool
from graph.tools.tool import Tool, ToolContext
from graph.tools.web import web_tools
from graph.turn import Arguments


@dataclass(frozen=True)
class Resources:
    """What most parts of the bot are made from."""

    config: Config
    client: SlackClient
    identity: Identity
    directory: Directory
    pool: Pool
    intake_pool: Pool
    """For events and clicks, which Slack wants acknowledged within three seconds."""
    clock: Clock


class BotTools:
    """Making this calls neither Slack nor Postgres."""

    def __init__(self, resources: Resources) -> None:
        config, client, identity = resources.config, resources.client, resources.identity
        directory, pool, people = resources.directory, resources.pool, People(resources.directory)
        self.scheduler = Scheduler(pool, config, directory, identity.workspace, resources.clock)
        self.routines = Routines(resources.intake_pool, config, directory, self.scheduler)
        self.knowledge = KnowledgeIndex(pool, {name: each.path for name, each in config.knowledge.items()})
        self.rights = ReadingRights(client, directory, people, config.access)
        self.action_tokens = ActionTokens()
        self.all = [
            *RoutineTools(self.routines).all(),
            *knowledge_tools(config, self.knowledge),
            *web_tools(config),
            *channel_tools(client, identity, people, self.rights, self.action_tokens),
        ]


def described_tools(config: Config) -> list[Tool]:
    """The tools of a channel without routines, for commands that run without the bot. Any call fails."""
    client, identity, pool = SlackClient(), Identity("", None, "", "", ""), Pool(open=False)
    unconnected = Resources(config, client, identity, Directory(client, identity), pool, pool, Clock())
    return [
        replace(tool, run=_unavailable, preview=None)
        for tool in BotTools(unconnected).all
        if tool.name == "schedule_routine" or "routine" not in tool.name
    ]


async def _unavailable(arguments: Arguments, desk: ToolContext) -> str:
    raise ToolError("This tool works only in the running bot.")
