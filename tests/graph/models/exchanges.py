"""Prompts and steps that the tests of models share."""

import re
from dataclasses import replace

from langchain_core.messages import ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.func import entrypoint

from graph.models.chat import send_directly
from graph.models.draft_listener import DraftListener
from graph.models.prompt import Prompt
from graph.text.framing import quote

# What a client cannot know of a server until its first call has been refused.
LEARNED_AT_FIRST = re.compile("v1/responses|temperature|enable_thinking|stream_options")
ITEM = {"type": "object", "properties": {"item": {"type": "string"}}}
LOOK_UP = {"type": "function", "function": {"name": "look_up", "description": "Finds.", "parameters": ITEM}}
PROMPT = Prompt(
    "You are clerk, a sample.", [quote("said", "Earlier."), quote("request", "Find it.")], tools=[LOOK_UP]
)
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def in_turn(*replies):
    remaining = iter(replies)
    return lambda call: next(remaining)


def answered(prompt, reply):
    """The next round's prompt, with the reply as a checkpoint gives it back."""
    serde = JsonPlusSerializer(allowed_msgpack_modules=None)
    reply = serde.loads_typed(serde.dumps_typed(reply))
    results = [
        ToolMessage(f"found {call['args']['item']}", tool_call_id=call["id"], artifact={"whole": "unsent"})
        for call in reply.tool_calls
    ]
    return replace(prompt, exchange=[*prompt.exchange, reply, *results])


async def followed(chat, prompt):
    """A `send` that is streamed as a reply that may be the answer is."""
    with DraftListener(lambda read: None, begins_in_reasoning=False).listening():
        return await send_directly(chat, prompt)


def streaming(heard=lambda text: None):
    """A `send` that is streamed through LangGraph's messages mode."""

    async def send(chat, prompt):
        replies = []

        @entrypoint()
        async def graph(_):
            replies.append(await send_directly(chat, prompt))

        async for chunk, _ in graph.astream("go", stream_mode="messages"):
            heard(chunk.text)
        return replies[0]

    return send
