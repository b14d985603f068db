"""Hold a gated call until people have decided. Only the host performs it, with the approved arguments."""

import asyncio
from dataclasses import replace
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphInterrupt

from graph.config.roster import THREAD_TOOLS
from graph.errors import ToolError
from graph.middleware.reporting import step_of
from graph.middleware.selection import ToolHandler, ToolOutcome, agent_and_id
from graph.run.agent_tool import AgentTool, preview_call
from graph.run.argument_checks import check_arguments, without_stray_nulls
from graph.run.asking import ASK_PERSON_TOOL
from graph.run.context import AgentContext
from graph.run.graph_state import MemberState
from graph.run.transcript import skipping
from graph.text.framing import clean
from graph.turn import Action, Arguments, Preview, Settled


class ApprovalMiddleware(AgentMiddleware[MemberState, AgentContext, None]):
    """LangChain's `HumanInTheLoopMiddleware` takes the decision from the resume, which we never trust."""

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolOutcome:
        (agent, own_id), call, bound = agent_and_id(request), request.tool_call, cast(AgentTool, request.tool)
        run, tool = agent.run, bound.tool
        asked = without_stray_nulls(tool, call["args"])
        if not run.hooks.was_proposed(own_id):
            is_exempt = tool.name in THREAD_TOOLS or tool is ASK_PERSON_TOOL
            has_rule = not is_exempt and run.config.approval_rule(tool.name, run.turn.channel)
            if not (tool.risky or has_rule):
                try:
                    return await handler(request.override(tool_call={**call, "args": asked}))
                except GraphInterrupt:
                    if run.branches.is_pausing:
                        raise
                    # The run would pause with no card to end the pause.
                    raise ToolError(f"{tool.name} called interrupt(). A Tool asks with desk.ask.") from None
            check_arguments(tool, asked)
            run.check_time()

        async def preview(arguments: Arguments) -> Preview:
            try:
                async with asyncio.timeout(run.config.limits.turn_time.total_seconds()):
                    return await preview_call(tool, arguments, run.files)
            except TimeoutError:
                raise ToolError(f"Checking what {tool.name} would do took too long.") from None

        async def perform(arguments: Arguments, pins: dict[str, Any]) -> str:
            approved = request.override(
                tool=bound.model_copy(update={"pins": pins}), tool_call={**call, "args": arguments}
            )
            return str(cast(ToolMessage, await handler(approved)).text)

        action = Action(own_id, agent.path, tool.name, tool.schema, asked, preview, perform)
        is_waiting = False

        async def verdict() -> Settled | None:
            nonlocal is_waiting
            if (settled := await run.hooks.settle(action)) is None and not is_waiting:
                is_waiting = True
                await run.hooks.report(replace(step_of(request), state="waiting"))
            return settled

        settled = await run.branches.wait_for(verdict, {"tool": tool.name, "call_id": own_id})
        if settled.state == "failed":
            raise ToolError(settled.report)
        if settled.state == "declined":
            return skipping(call, clean(settled.report), "declined")
        return ToolMessage(clean(settled.report), tool_call_id=call["id"])
