"""An agent that does one task with its own tools. It cannot delegate."""

from dataclasses import replace

from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from graph.agents import thread_tools
from graph.agents.assignment import Assignment, LimitReached, Take
from graph.agents.briefing import briefing, closing, notes_in_full
from graph.agents.gate import as_tool_errors, refuse_unknown, use_tool
from graph.agents.member import Member
from graph.agents.transcript import Transcript, exchanges, refusing, rounds
from graph.config.roster import AgentRole
from graph.errors import ToolError
from graph.models.chat import Model
from graph.models.prompt import Prompt
from graph.prompts import paragraphs, prompt
from graph.text.framing import Quote, abridge, material
from graph.tools.files.images import image_parts
from graph.tools.tool import Tool
from graph.tools.toolbox import Toolbox, offer, wire_name


class Specialist(Member):
    def __init__(self, role: AgentRole, model: Model, toolbox: Toolbox) -> None:
        super().__init__(role, model)
        self._patterns = role.tools
        self._toolbox = toolbox
        instructions = role.prompt or role.description
        self._system = paragraphs(
            prompt("specialist").format(name=role.name, instructions=instructions.strip()),
            prompt("ground_rules"),
        )

    async def decide(self, assignment: Assignment, transcript: Transcript) -> AIMessage:
        take = assignment.take
        if assignment.prompt is None:
            async with take.in_time():
                assignment.prompt = await self._opening(assignment)
        reply = await self.consult(assignment, transcript, assignment.prompt)
        if reply.tool_calls and len(rounds(transcript)) >= (limit := take.config.limits.max_steps):
            raise LimitReached(f"{self.name} reached its limit of {limit} steps")
        return reply

    async def act(self, assignment: Assignment, call: ToolCall, transcript: Transcript) -> ToolMessage:
        take = assignment.take
        held = [*await self._tools(take), thread_tools.read_note(take), thread_tools.search_history(take)]
        tools = {wire_name(tool.name): tool for tool in held}
        if call["name"] not in tools:
            return await refuse_unknown(assignment, call, tools)
        declined = [done.call for done in exchanges(transcript) if done.was_declined]
        if any((other["name"], other["args"]) == (call["name"], call["args"]) for other in declined):
            return refusing(call, "Error: this very action was declined already. Report that, and conclude.")
        return await use_tool(assignment, call, tools[call["name"]])

    def best_result(self, transcript: Transcript) -> str:
        if not (done := [exchange for exchange in exchanges(transcript) if exchange.succeeded]):
            return ""
        text = abridge(done[-1].result.text, 1000).replace("```", "'''")
        return f"The last result of `{done[-1].call['name']}`:\n\n```\n{text}\n```"

    async def _tools(self, take: Take) -> list[Tool]:
        held = await self._toolbox.held(self._patterns)
        return [tool for tool in held if take.turn.private_tools or not tool.private]

    async def _opening(self, assignment: Assignment) -> Prompt:
        take = assignment.take
        files, notes = await take.notes.contents()
        tools, thread = await self._tools(take), take.background["thread"]
        extra = await self._briefs(take, tools)
        if self.model.config.routing == "json":
            extra += await notes_in_full(take, notes)
        else:
            if notes or thread["conversation"]:
                tools.append(thread_tools.read_note(take))
            if thread["conversation"]:
                tools.append(thread_tools.search_history(take))
        opening = Prompt(
            paragraphs(self._system, take.config.channel(take.turn.channel).prompt),
            briefing(assignment, files, notes, *extra),
            closing(take),
            tools=[offer(tool.name, tool.description, tool.schema) for tool in tools],
        )
        return replace(opening, images=await image_parts(take.desk)) if files else opening

    async def _briefs(self, take: Take, tools: list[Tool]) -> list[Quote]:
        texts = []
        for brief, name in {tool.brief: tool.name for tool in tools if tool.brief}.items():
            try:
                async with as_tool_errors(name, take):
                    texts.append(await brief(take.desk))
            except ToolError as error:
                texts.append(str(error))
        if take.host_errors:
            raise take.host_errors[0]
        return [material("about your tools", text) for text in dict.fromkeys(texts) if text]
