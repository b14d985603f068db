"""Show each tool call as a step, and make its result fit for the prompt."""

import json
from dataclasses import replace
from typing import cast

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage

from graph.config.roster import THREAD_TOOLS
from graph.errors import ToolError
from graph.middleware.selection import ToolHandler, ToolOutcome, agent_and_id
from graph.run.agent_tool import AgentTool
from graph.run.argument_checks import without_stray_nulls
from graph.run.asking import current_step
from graph.run.citations import note_returned
from graph.run.context import AgentContext, LimitReached
from graph.run.excerpts import excerpt
from graph.run.graph_state import MemberState
from graph.run.keeping import links_only, may_keep
from graph.run.transcript import Result, answering, refusing, was_declined
from graph.text.framing import clean
from graph.turn import Step

MAX_RESULT_CHARS = 60_000


class ReportingMiddleware(AgentMiddleware[MemberState, AgentContext, None]):
    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolOutcome:
        agent = cast(AgentContext, request.runtime.context)
        run, step = agent.run, step_of(request)
        current_step.set(step)
        with run.branches.under_way(step.id):
            await run.hooks.report(step)
            try:
                answer = cast(ToolMessage, await handler(request))
            except ToolError as error:
                await run.hooks.report(replace(step, state="failed", result=_recorded(request, str(error))))
                raise
            except LimitReached as limit:
                await run.hooks.report(replace(step, state="failed", result=str(limit)))
                return refusing(request.tool_call, str(limit), ends_task=True)
            step = replace(step, result=_recorded(request, str(answer.text)))
            await run.hooks.report(replace(step, state="declined" if was_declined(answer) else "done"))
        if was_declined(answer):
            return answer
        text, tool = str(answer.text), cast(AgentTool, request.tool).tool
        await note_returned(run, tool.name, request.tool_call["args"], text)
        is_kept = may_keep(agent, request.state["messages"], result_of=tool)
        if len(text) > MAX_RESULT_CHARS:
            advice = "Ask for a smaller part to see the rest."
            if is_kept:
                note = f"result-{step.id[-6:]}"
                await run.notes.save(note, text)
                advice = f"The note {note} has all of it."
            text = f"{text[:MAX_RESULT_CHARS]}\n[Cut here. {advice}]"
        return answering(request.tool_call, Result(text, may_keep=is_kept))


def step_of(request: ToolCallRequest) -> Step:
    (agent, own_id), tool = agent_and_id(request), cast(AgentTool, request.tool).tool
    arguments = without_stray_nulls(tool, request.tool_call["args"])
    if tool.evidence:
        detail = str(arguments.get(tool.evidence, ""))
    else:
        detail = json.dumps(arguments, ensure_ascii=False) if arguments else ""
    if detail and not may_keep(agent, request.state["messages"]):
        detail = links_only(detail)
    return Step(own_id, agent.step_id, "tool", tool.name, clean(detail), "working")


def _recorded(request: ToolCallRequest, result: str) -> str:
    agent, tool = cast(AgentContext, request.runtime.context), cast(AgentTool, request.tool).tool
    if tool.name in THREAD_TOOLS:  # A copy of the thread's own messages would outlast their deletion.
        return ""
    return excerpt(result, may_keep=may_keep(agent, request.state["messages"], result_of=tool))
