"""The peer to compare with: an Agno team behind Agno's own Slack interface, on Postgres.

It reads the same environment as `threadtower serve`, and takes signed events at `TOWER_PORT`.
"""

import argparse
import os
from functools import partialmethod

from agno.agent import Agent
from agno.db.postgres import AsyncPostgresDb
from agno.models.openai import OpenAIChat
from agno.os import AgentOS
from agno.os.interfaces.slack import Slack
from agno.team import Team
from slack_sdk import WebClient
from slack_sdk.web.async_client import AsyncWebClient

from tests.benchmarks.job import run_sql


def build_team(*, is_lean):
    def member(name, role, tools=None):
        model, instructions = OpenAIChat(id="gpt-4o-mini"), f"You are {name}, {role}."
        return Agent(id=name, role=role, model=model, tools=tools, instructions=instructions, telemetry=False)

    url = os.environ["DATABASE_URL"].replace("postgresql://", "postgresql+psycopg_async://")
    lean = {"cache_session": True, "max_tool_calls_from_history": 0} if is_lean else {}
    return Team(
        name="main",
        model=OpenAIChat(id="gpt-4o-mini"),
        members=[member("data_agent", "an analyst", [run_sql]), member("doc_agent", "a writer")],
        instructions="You are main, a supervisor. Give data work to data_agent and writing to doc_agent.",
        db=AsyncPostgresDb(db_url=url),
        add_history_to_context=True,
        num_history_runs=3,
        telemetry=False,
        **lean,
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--lean", action="store_true")
    is_lean = parser.parse_args().lean
    # Agno makes its own Slack clients, and has no setting for their address.
    for client in (WebClient, AsyncWebClient):
        client.__init__ = partialmethod(client.__init__, base_url=os.environ["SLACK_API_URL"])
    team = build_team(is_lean=is_lean)
    slack = Slack(team=team, token=os.environ["SLACK_BOT_TOKEN"], streaming=not is_lean)
    agent_os = AgentOS(teams=[team], interfaces=[slack], telemetry=False)
    agent_os.serve(agent_os.get_app(), host="127.0.0.1", port=int(os.environ["TOWER_PORT"]))


if __name__ == "__main__":
    main()
