"""The bot to compare with: the stock libraries, put together as their guides show, with their defaults.

It reads the same environment as `threadtower serve`.
"""

import asyncio
import os

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph_supervisor import create_supervisor
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from tests.benchmarks.job import run_sql


def build_team(checkpointer):
    model = ChatOpenAI(model="gpt-4o-mini")
    specialists = [
        create_agent(model, [run_sql], name="data_agent", system_prompt="You are data_agent, an analyst."),
        create_agent(model, [], name="doc_agent", system_prompt="You are doc_agent, a writer."),
    ]
    prompt = "You are main, a supervisor. Give data work to data_agent and writing to doc_agent."
    return create_supervisor(specialists, model=model, prompt=prompt).compile(checkpointer=checkpointer)


def build_app(team):
    client = AsyncWebClient(os.environ["SLACK_BOT_TOKEN"], base_url=os.environ["SLACK_API_URL"])
    app = AsyncApp(client=client)

    @app.event("app_mention")
    async def answer(event, say):
        thread = event.get("thread_ts", event["ts"])
        request = {"messages": [{"role": "user", "content": event["text"]}]}
        config = {"configurable": {"thread_id": f"{event['channel']}:{thread}"}}
        async for update in team.astream(request, config, stream_mode="updates"):
            for agent, state in update.items():
                last = state["messages"][-1]
                if last.type == "ai":
                    marker = {"event_type": "tower_answer", "event_payload": {}}
                    await say(last.text, thread_ts=thread, metadata=marker)
                else:
                    await say(f"{agent}: {last.text}", thread_ts=thread)

    @app.event("message")
    async def ignore():
        pass

    return app


async def main():
    async with AsyncPostgresSaver.from_conn_string(os.environ["DATABASE_URL"]) as checkpointer:
        await checkpointer.setup()
        await AsyncSocketModeHandler(build_app(build_team(checkpointer))).start_async()


if __name__ == "__main__":
    asyncio.run(main())
