"""Run a tool call: check its arguments, show it as a step, and hold it for approval if it is gated."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import psycopg
from langchain_core.messages import ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.types import interrupt

from graph.agents.arguments import check_arguments, without_stray_nulls
from graph.agents.assignment import Assignment, LimitReached, Take
from graph.agents.transcript import Result, answering, declining, refusing
from graph.config.hints import suggest
from graph.config.roster import THREAD_TOOLS
from graph.errors import Halt, OutcomeUnknown, ToolError
from graph.text import shorten
from graph.text.framing import clean
from graph.text.secrets import redact
from graph.thread.files import ThreadFiles
from graph.tools.tool import Tool, ToolContext
from graph.turn import Action, Arguments, Preview, Settled, Step

logger = logging.getLogger(__name__)

MAX_RESULT_CHARS = 60_000
# These say nothing about the tool: they end the turn, to be taken again or given up.
_NOT_THE_TOOLS = (Halt, GraphBubbleUp, psycopg.Error)


async def use_tool(assignment: Assignment, call: ToolCall, tool: Tool) -> ToolMessage:
    take, call_id = assignment.take, str(call["id"])
    call = {**call, "args": without_stray_nulls(tool, call["args"])}
    step = Step(call_id, assignment.step_id, "tool", tool.name, _evidence(tool, call["args"]), "working")
    await take.host.report(step)
    try:
        if take.host.was_proposed(call_id):
            settled = await take.host.settle(_action(assignment, call, tool))
        else:
            settled = await _begin(assignment, call, tool)
    except LimitReached as cap:
        await take.host.report(replace(step, state="failed"))
        return refusing(call, str(cap), ends_task=True)
    if settled is None:
        await take.host.report(replace(step, state="waiting"))
    while settled is None and await take.branches.linger(call_id):
        settled = await take.host.settle(_action(assignment, call, tool))
    if settled is None:
        # The decision lives with the host, which is asked again on resume. No value comes back here.
        interrupt({"tool": tool.name, "call_id": call_id})
        raise AssertionError("a turn is never resumed with a value")
    await take.host.report(replace(step, state=settled.state))
    report = clean(settled.report)
    if len(report) > MAX_RESULT_CHARS:
        name = note_name("result", call)
        await take.notes.save(name, report)
        report = f"{report[:MAX_RESULT_CHARS]}\n[Cut here. The note {name} has all of it.]"
    if settled.state == "failed":
        return refusing(call, f"Error: {report}")
    return declining(call, report) if settled.state == "declined" else answering(call, Result(report))


async def refuse_unknown(assignment: Assignment, call: ToolCall, known: Iterable[str]) -> ToolMessage:
    if not assignment.take.host.was_proposed(str(call["id"])):
        return refusing(call, f'Error: "{call["name"]}" is not available. {suggest(call["name"], known)}')

    # The tool went away while its card was up. The host must still get to close that card.
    async def fail(arguments: Arguments, desk: ToolContext) -> str:
        raise ToolError("This tool is not available just now, so nothing was done.")

    return await use_tool(assignment, call, Tool(call["name"].replace("__", ".", 1), "", {}, fail))


async def preview_call(tool: Tool, arguments: Arguments, files: ThreadFiles) -> Preview:
    check_arguments(tool, arguments)
    async with as_tool_errors(tool.name):
        return await tool.preview(arguments, files) if tool.preview else Preview()


def note_name(author: str, call: ToolCall) -> str:
    return f"{author}-{str(call['id'])[-6:]}"


@asynccontextmanager
async def as_tool_errors(
    name: str, take: Take | None = None, kind: type[ToolError] = ToolError
) -> AsyncIterator[None]:
    """A bug in a tool becomes a failure that the agent can report."""
    try:
        yield
    except (ToolError, *_NOT_THE_TOOLS):
        raise
    except Exception as error:
        if take and take.host_errors:
            raise take.host_errors[0] from None
        logger.exception("The tool %s failed unexpectedly", name)
        reason = clean(redact(f"{type(error).__name__}: {error}"))
        raise kind(f"{name} failed: {shorten(reason, 300)}") from error


def _evidence(tool: Tool, arguments: Arguments) -> str:
    if tool.evidence:
        return clean(str(arguments.get(tool.evidence, "")))
    return clean(json.dumps(arguments, ensure_ascii=False)) if arguments else ""


async def _begin(assignment: Assignment, call: ToolCall, tool: Tool) -> Settled | None:
    take = assignment.take
    is_gated = tool.risky or (
        tool.name not in THREAD_TOOLS and take.config.approval_rule(tool.name, take.turn.channel)
    )
    try:
        check_arguments(tool, call["args"])
        if not is_gated:
            async with take.in_time(), as_tool_errors(tool.name, take):
                return Settled("done", await tool.run(call["args"], take.desk))
    except ToolError as error:
        return Settled("failed", str(error))
    finally:
        if take.host_errors:  # The tool may have caught it, or dressed it up as its own.
            raise take.host_errors[0]
    take.check_time()
    return await take.host.settle(_action(assignment, call, tool))


def _action(assignment: Assignment, call: ToolCall, tool: Tool) -> Action:
    take = assignment.take
    # An approved action gets a full allowance of its own, since cutting it short leaves its outcome unknown.
    allowance = take.config.limits.turn_time.total_seconds()

    async def preview(arguments: Arguments) -> Preview:
        try:
            async with asyncio.timeout(allowance):
                return await preview_call(tool, arguments, take.files)
        except TimeoutError:
            raise ToolError(f"Checking what {tool.name} would do took too long.") from None

    async def perform(arguments: Arguments, pins: dict[str, Any]) -> str:
        check_arguments(tool, arguments)
        try:
            async with asyncio.timeout(allowance), as_tool_errors(tool.name, take, OutcomeUnknown):
                return clean(await tool.run(arguments, replace(take.desk, pins=pins)))
        except TimeoutError:
            if take.host_errors:
                raise
            raise OutcomeUnknown(f"{tool.name} did not finish in time.") from None

    return Action(str(call["id"]), assignment.path, tool.name, tool.schema, call["args"], preview, perform)
