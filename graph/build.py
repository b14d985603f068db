"""Config in, compiled graph out. `langgraph.json` points at `graph` below."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import platformdirs
from langgraph.graph.state import CompiledStateGraph

from graph.agents.handover import Member
from graph.agents.mounted import mounted_graph
from graph.agents.specialist import specialist_graph
from graph.agents.team_graph import team_graph
from graph.config.loading import load_config
from graph.config.roster import ROOT, AgentRole, TeamRole, build_roster, needs_a_model
from graph.config.schema import Config
from graph.environment import Environment
from graph.models.chat import Models
from graph.standalone.chat_graph import chat_graph
from graph.tools.toolbox import Toolbox, open_toolbox


def models_for(config: Config, environment: Environment) -> Models:
    if not needs_a_model(config):  # The clients are built all the same, but never called.
        environment = replace(environment, api_key=environment.api_key or "unused")
    return Models(environment)


def build_member(
    role: AgentRole | TeamRole, models: Models, toolbox: Toolbox, path: tuple[str, ...] = ()
) -> Member:
    """An agent, or a team with everyone in it. `path` leads to it from the root team."""
    model = models.get(role.model)
    if isinstance(role, AgentRole):
        return Member(
            role, model, mounted_graph(role.mount) if role.mount else specialist_graph(role, model, toolbox)
        )
    members = [build_member(member, models, toolbox, (*path, member.name)) for member in role.members]
    return Member(role, model, team_graph(role, members, path))


@asynccontextmanager
async def graph() -> AsyncIterator[CompiledStateGraph[Any, Any, Any, Any]]:
    """The root team of `tower.toml` without Slack or Postgres. It takes and returns `{"messages": [...]}`."""
    variables = {name: value for name, value in os.environ.items() if value}
    data_dir = variables.get("TOWER_DATA_DIR") or platformdirs.user_data_path("threadtower")
    environment = Environment(
        cache_dir=Path(data_dir) / "standalone",
        model=variables.get("TOWER_MODEL"),
        base_url=variables.get("OPENAI_BASE_URL"),
        api_key=variables.get("OPENAI_API_KEY"),
        smtp_url=variables.get("SMTP_URL"),
        smtp_from=variables.get("SMTP_FROM"),
    )
    path = variables.get("TOWER_CONFIG")
    config = await asyncio.to_thread(load_config, Path(path) if path else None)
    async with models_for(config, environment) as models, open_toolbox(config, environment) as toolbox:
        root = await asyncio.to_thread(build_member, build_roster(config, environment)[ROOT], models, toolbox)
        yield chat_graph(root, config, toolbox)
