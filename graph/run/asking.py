"""Put a question to a person and wait for the reply, and the tool with which agents do that."""

import asyncio
import hashlib
import json
from collections import Counter
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Literal, TypeVar

from graph.errors import Postponed, ToolError
from graph.run.branches import LOOK_AGAIN_SECONDS
from graph.run.context import AgentContext, LimitReached, RunContext
from graph.text.framing import clean
from graph.tools.tool import Tool, ToolContext
from graph.turn import ASK_PERSON, Arguments, Question, Reply, Step

T = TypeVar("T")

current_step: ContextVar[Step | None] = ContextVar("current_step", default=None)
"""The tool call that is being made."""


class Asking:
    def __init__(self, run: RunContext, *, may_pause: bool = True) -> None:
        self._run, self._may_pause = run, may_pause
        self._waiting: set[str] = set()

    async def reply_to(self, question: Question, step: Step | None) -> Reply | None:
        """Has the host put the question, once. Until there is a reply, `step` shows as waiting."""
        if (ask := self._run.optional_hooks.ask) is None:
            return Reply("unanswered", reason="Nobody can be asked here.")
        if (reply := await ask(question)) is None and step and step.id not in self._waiting:
            self._waiting.add(step.id)
            await self._run.hooks.report(replace(step, state="waiting"))
        return reply

    async def until(self, verdict: Callable[[], Awaitable[T | None]]) -> T:
        """If the run pauses meanwhile, the caller runs again later and asks again."""
        if self._may_pause:
            return await self._run.branches.wait_for(verdict, "Waiting for an answer.")
        while (found := await verdict()) is None:  # noqa: ASYNC110 - the click may reach another replica
            await asyncio.sleep(LOOK_AGAIN_SECONDS)
        return found


async def wait_for_allowance(run: RunContext) -> None:
    async def verdict() -> Literal["go", "stop"] | None:
        return None if (found := await run.hooks.may_spend()) == "wait" else found

    if await run.branches.wait_for(verdict, "Waiting for leave to spend more tokens.") == "stop":
        raise LimitReached("the work reached its token allowance")


def asking_for_a_tool(agent: AgentContext, *, is_approved: bool) -> Callable[[Question], Awaitable[Reply]]:
    """`ToolContext.ask` for the current call. A question gets the same id each time that the call runs."""
    step, times_asked = current_step.get(), Counter[str]()

    async def ask_in_call(question: Question) -> Reply:
        if step is None:
            return Reply("unanswered", reason="Only a tool that is being called can ask.")
        key = question.id or repr(question)
        times_asked[key] += 1
        digest = hashlib.sha256(ascii(key).encode()).hexdigest()[:16]
        own_id = f"{step.id}:{digest}:{times_asked[key]}"
        question = replace(question, id=own_id, source=step.name, path=agent.path)
        # After a pause the tool runs again from its start, which an approved call may do only if it has done
        # nothing yet. That is known of our own private questions, such as a sign-in, and of no other.
        asking = Asking(agent.run, may_pause=question.may_pause and not is_approved)
        if is_approved and question.private and question.may_pause:
            if (reply := await asking.reply_to(question, None)) is None:
                raise Postponed(question.text)
            return reply
        return await asking.until(lambda: asking.reply_to(question, step))

    return ask_in_call


async def _ask_person(arguments: Arguments, context: ToolContext) -> str:
    if not (text := clean(arguments["question"]).strip()):
        raise ToolError("The question is empty.")
    options = dict.fromkeys(filter(None, (clean(option).strip() for option in arguments.get("options", ()))))
    reply = await context.ask(Question(text, tuple(options)))
    if reply.state == "answered":
        return f"{reply.by} answered: {json.dumps(reply.value, ensure_ascii=False)}"
    cause = f"{reply.by} skipped the question." if reply.state == "declined" else reply.reason
    return f"{cause} Do not ask it again. State your assumption and go on, or stop if a guess is too costly."


ASK_PERSON_TOOL = Tool(
    ASK_PERSON,
    "Ask the person and wait, only if a wrong guess would be costly. Otherwise state your assumption.",
    {
        "type": "object",
        "properties": {
            "question": {"type": "string"},
            "options": {"type": "array", "items": {"type": "string"}, "maxItems": 20},
        },
        "required": ["question"],
    },
    _ask_person,
    evidence="question",
)
