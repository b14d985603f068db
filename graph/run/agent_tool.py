"""Our tools as LangChain tools, so that agents run them in the usual way and a trace shows them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from typing import Any, Self, TypeVar

import psycopg
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from pydantic import SkipValidation

from graph.config.roster import BUILT_IN_TOOLS, THREAD_TOOLS
from graph.errors import Halt, OutcomeUnknown, ToolError, TurnFailed
from graph.models.prompt import Prompt
from graph.models.replies import answer_text
from graph.run.argument_checks import check_arguments
from graph.run.asking import asking_for_a_tool
from graph.run.context import AgentContext, LimitReached, current_agent
from graph.run.keeping import keep_in_memory
from graph.run.model_calls import call_model
from graph.text import shorten
from graph.text.framing import clean, material
from graph.text.secrets import redact
from graph.text.slack_links import vouched_for_by, without_unknown
from graph.thread.files import ThreadFiles
from graph.tools.tool import Tool, ToolContext
from graph.tools.toolbox import wire_name
from graph.turn import Arguments, Preview

logger = logging.getLogger(__name__)

T = TypeVar("T")

_MODEL_CALLS_AT_ONCE = 6


class AgentTool(BaseTool):
    tool: SkipValidation[Tool]
    pins: dict[str, Any] | None = None
    """Set for an approved call."""

    @classmethod
    def of(cls, tool: Tool) -> Self:
        return cls(
            name=wire_name(tool.name), description=tool.description, args_schema=tool.schema, tool=tool
        )

    def _run(self) -> str:
        raise TypeError("The team's tools are asynchronous: use ainvoke or astream.")

    async def _arun(self, /, **arguments: Any) -> str:
        agent, tool = current_agent(), self.tool
        check_arguments(tool, arguments)
        if self.pins is None:
            async with agent.run.in_time(), tool_context(agent, tool.name) as context:
                result = clean(await tool.run(arguments, context))
            return keep_in_memory(agent.run, result) if tool.kept_for == "prompt" else result
        # An approved action gets a full time of its own, since cutting it short leaves its outcome unknown.
        timeout = asyncio.timeout(agent.run.config.limits.turn_time.total_seconds())
        try:
            async with timeout, tool_context(agent, tool.name, is_approved=True) as context:
                result = clean(await tool.run(arguments, replace(context, pins=self.pins)))
        except TimeoutError:
            if timeout.expired():
                raise OutcomeUnknown(f"{tool.name} did not finish in time.") from None
            raise
        # The host's record of an approved call outlasts the run.
        return result if tool.kept_for in ("thread", "card") else keep_in_memory(agent.run, result)


@asynccontextmanager
async def tool_context(
    agent: AgentContext, name: str, *, is_approved: bool = False
) -> AsyncIterator[ToolContext]:
    """The context for one use of a tool.

    An exception that the host raises through it ends the run, even if the tool catches or wraps it.
    """
    run, slots = agent.run, asyncio.Semaphore(_MODEL_CALLS_AT_ONCE)
    run_errors: list[Exception] = []
    ask = asking_for_a_tool(agent, is_approved=is_approved)

    async def through_the_run(call: Awaitable[T]) -> T:
        try:
            return await call
        except TurnFailed as failure:
            raise ToolError(str(failure)) from failure
        except Exception as error:
            run_errors.append(error)
            raise

    async def ask_model(instructions: str, text: str) -> str:
        async with slots:
            reply = await through_the_run(call_model(agent, Prompt(instructions, [material("text", text)])))
        # The tool will return this, which would vouch for any link in it.
        return without_unknown(answer_text(reply), vouched_for_by(text))

    try:
        with _as_tool_errors(name, OutcomeUnknown if is_approved else ToolError):
            yield ToolContext(
                run.files,
                tell=lambda key, text: through_the_run(run.hooks.tell(key, clean(text))),
                upload=lambda file: through_the_run(run.hooks.upload(file)),
                asker=run.turn.asker,
                ask_model=ask_model,
                turn=run.turn,
                links=run.links if run.config.web else None,
                ask=lambda question: through_the_run(ask(question)),
            )
    finally:
        if run_errors:
            raise run_errors[0]


async def preview_call(tool: Tool, arguments: Arguments, files: ThreadFiles) -> Preview:
    check_arguments(tool, arguments)
    with _as_tool_errors(tool.name, ToolError):
        return await tool.preview(arguments, files) if tool.preview else Preview()


@contextmanager
def _as_tool_errors(name: str, kind: type[ToolError]) -> Iterator[None]:
    """A bug in a tool becomes a failure that the agent can report."""
    try:
        yield
    except (ToolError, Halt, GraphBubbleUp, LimitReached):
        raise
    except Exception as error:
        # From a built-in tool, this error means that our own database is down, so the run must stop.
        if isinstance(error, psycopg.Error) and name in (*BUILT_IN_TOOLS, *THREAD_TOOLS):
            raise
        logger.exception("The tool %s failed unexpectedly", name)
        reason = clean(redact(f"{type(error).__name__}: {error}"))
        raise kind(f"{name} failed: {shorten(reason, 300)}") from error
