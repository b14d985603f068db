"""The bot's own tools as a model sees them, for commands that have neither Slack nor Postgres."""

from dataclasses import replace
from typing import Any

from bot.routines.management import Routines
from bot.routines.routine_tools import RoutineTools
from bot.workspace.channels.slack_tools import channel_tools
from bot.workspace.knowledge.search_tool import knowledge_tools
from graph.config.schema import Config
from graph.errors import ToolError
from graph.tools.tool import Tool, ToolContext
from graph.tools.web import web_tools
from graph.turn import Arguments


def described_tools(config: Config) -> list[Tool]:
    """Those that a channel without routines is offered. A call to any of them fails."""
    unused: Any = None  # Only a call would reach these.
    routine_tools = RoutineTools(Routines(unused, config, unused, unused)).all()
    tools = [
        *(tool for tool in routine_tools if tool.name == "schedule_routine"),
        *knowledge_tools(config, unused),
        *web_tools(config),
        *channel_tools(unused, unused, unused, unused, unused),
    ]
    return [replace(tool, run=_unavailable, preview=None) for tool in tools]


async def _unavailable(arguments: Arguments, desk: ToolContext) -> str:
    raise ToolError("This tool works only in the running bot.")
