"""The head of a team. It hands work to members, each of which it sees as a tool."""

from collections.abc import Mapping
from dataclasses import replace

from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from graph.agents import json_routing, thread_tools
from graph.agents.assignment import Assignment, LimitReached
from graph.agents.briefing import briefing, closing, notes_in_full, waiting_actions
from graph.agents.delegation import HANDOVER_SCHEMA, check_handover, delegate, fill_in_notes, is_long, task_of
from graph.agents.gate import refuse_unknown, use_tool
from graph.agents.member import Calls, Member, Unusable, listing, place_of
from graph.agents.transcript import Exchange, Transcript, calling, concluding, exchanges, refusing, rounds
from graph.config.roster import Role, TeamRole
from graph.models.chat import Model
from graph.models.prompt import Prompt
from graph.prompts import paragraphs, prompt
from graph.text.framing import material
from graph.tools.tool import Tool
from graph.tools.toolbox import offer

_THREAD_TOOL_ARGUMENTS = {"read_note": "name", "search_history": "query", "remember": "quote", "forget": "id"}


class Supervisor(Member):
    def __init__(self, role: TeamRole, model: Model, members: Mapping[str, Member]) -> None:
        super().__init__(role, model)
        self.role = role
        self.members = members
        self._speaks_json = model.config.routing == "json"
        self._offers = [offer(member.name, member.description, HANDOVER_SCHEMA) for member in role.members]

    async def decide(self, assignment: Assignment, transcript: Transcript) -> AIMessage:
        if self.role.mode == "sequential":
            return self._next_in_sequence(assignment, transcript)
        past = rounds(transcript)
        if past and self._is_settled_by(past[-1]):
            return concluding(_joined(self._results(past[-1])), transcript)
        take = assignment.take
        if len(past) > take.config.limits.max_delegations + take.config.limits.max_steps:
            raise LimitReached(f"{self.name} reached its limit of steps")
        asked = assignment.prompt = assignment.prompt or await self._opening(assignment)
        if self._speaks_json:
            asked = replace(asked, exchange=json_routing.as_plain_messages(transcript))
        elif any(is_long(done.result.text) for done in exchanges(transcript)):
            asked = replace(asked, tools=self._tool_offers(assignment, has_notes=True))
        reply = await self.consult(assignment, transcript, asked)
        if reply.text:
            reply.content = await fill_in_notes(take, reply.text)
        elif not reply.tool_calls:  # A JSON "finish" with no answer of its own.
            reply.content = self.best_result(transcript) or past[-1][-1].result.text
        return reply

    async def act(self, assignment: Assignment, call: ToolCall, transcript: Transcript) -> ToolMessage:
        if call["name"] not in self.members:
            tools = {tool.name: tool for tool in self._tools(assignment, everything=True)}
            if call["name"] in tools:
                return await use_tool(assignment, call, tools[call["name"]])
            return await refuse_unknown(assignment, call, self.members)
        if refusal := self.refuse_handover(assignment, call, transcript):
            return refusal
        earlier = self._results(exchanges(transcript))
        if self.role.mode == "sequential":
            earlier = earlier[-1:]
        elif task_of(call):
            earlier = []  # The task says what the member needs to know.
        handed = [material("result", done.result.text, of=done.call["name"]) for done in earlier]
        return await delegate(assignment, call, self.members[call["name"]], [*assignment.handed, *handed])

    def refuse_handover(
        self, assignment: Assignment, call: ToolCall, transcript: Transcript
    ) -> ToolMessage | None:
        if self.role.mode == "sequential":
            return None
        calls = [call for m in transcript if isinstance(m, AIMessage) for call in m.tool_calls]
        before = calls[: [other["id"] for other in calls].index(call["id"])]
        handovers = [other for other in before if other["name"] in self.members]
        try:
            check_handover(call, handovers, assignment.take.config.limits.max_delegations)
        except LimitReached as cap:
            return refusing(call, str(cap), ends_task=True)
        return None

    def best_result(self, transcript: Transcript) -> str:
        """What each member last came back with."""
        latest: dict[str, list[Exchange]] = {}
        for results in map(self._results, rounds(transcript)):
            for name in dict.fromkeys(done.call["name"] for done in results):
                latest.pop(name, None)
                latest[name] = [done for done in results if done.call["name"] == name]
        return _joined([done for results in latest.values() for done in results])

    def route(self, transcript: Transcript) -> tuple[str, ...]:
        handed = (done for done in exchanges(transcript) if done.succeeded)
        return tuple(done.call["name"] for done in handed if done.call["name"] in self.members)

    def interpret(self, text: str, prompt: Prompt) -> str | Calls:
        if not self._speaks_json:
            return text
        choices = dict.fromkeys(self.members, "task") | _THREAD_TOOL_ARGUMENTS
        meaning = json_routing.read_decision(text, choices)
        if not meaning and not prompt.exchange:
            raise Unusable('Nothing has been done yet. Hand the work over, or reply with {"answer": "..."}.')
        return meaning

    def _results(self, among: list[Exchange]) -> list[Exchange]:
        return [
            done
            for done in among
            if done.succeeded and done.result.text and done.call["name"] in self.members
        ]

    def _is_settled_by(self, latest: list[Exchange]) -> bool:
        """Whether the members' answers are the team's answer, with no further model call."""
        if self.role.mode == "router":
            return any(done.succeeded and done.call["name"] in self.members for done in latest)
        are_final = all(done.call["args"].get("final") in (True, "true") for done in latest)
        return are_final and len(self._results(latest)) == len(latest)

    def _next_in_sequence(self, assignment: Assignment, transcript: Transcript) -> AIMessage:
        done, members = exchanges(transcript), self.role.members
        # Later members, such as one that sends the result, must not build on unfinished work.
        if done and done[-1].result.caps:
            return concluding(self.best_result(transcript), transcript)
        if len(done) >= len(members):
            return concluding(done[-1].result.text, transcript)
        step = f"Do your part of the request, as step {len(done) + 1} of {len(members)}."
        task = paragraphs(assignment.task, step, self.role.prompt)
        return calling([(members[len(done)].name, {"task": task})], place=place_of(assignment, transcript))

    def _tools(
        self, assignment: Assignment, *, everything: bool = False, has_notes: bool = False
    ) -> list[Tool]:
        """Each is offered only once it has a use, since small models call whatever they are shown."""
        take = assignment.take
        thread = take.background["thread"]
        tools = []
        if assignment.is_root and (everything or take.turn.asker.is_full_member):
            tools.append(thread_tools.remember(take))
            if everything or take.background["memories"]:
                tools.append(thread_tools.forget(take))
        if everything or thread["is_partial"]:
            tools.append(thread_tools.search_history(take))
        if everything or has_notes or thread["notes"] or thread["is_partial"]:
            tools.append(thread_tools.read_note(take))
        return tools

    def _tool_offers(self, assignment: Assignment, *, has_notes: bool) -> list[dict[str, object]]:
        tools = self._tools(assignment, has_notes=has_notes)
        return [*self._offers, *(offer(tool.name, tool.description, tool.schema) for tool in tools)]

    async def _opening(self, assignment: Assignment) -> Prompt:
        take = assignment.take
        thread = take.background["thread"]
        files, notes = (
            (thread["files"], thread["notes"]) if assignment.is_root else await take.notes.contents()
        )
        if assignment.is_root:
            opening = [
                *take.background["memories"],
                *thread["conversation"],
                *listing(files, notes),
                *waiting_actions(take),
                take.request(),
            ]
        else:
            in_full = await notes_in_full(take, notes) if self._speaks_json else []
            opening = briefing(assignment, files, notes, *in_full)
        system = paragraphs(
            prompt("supervisor").format(
                name=self.name,
                members="\n".join(map(_introduce, self.role.members)),
                mode=prompt(f"mode_{self.role.mode}"),
            ),
            prompt("ground_rules"),
            self.role.prompt,
            take.config.channel(take.turn.channel).prompt,
        )
        if self._speaks_json:
            how = json_routing.instructions(self.role.members, self._tools(assignment))
            return Prompt(paragraphs(system, how), opening, closing(take))
        return Prompt(
            system, opening, closing(take), tools=self._tool_offers(assignment, has_notes=bool(notes))
        )


def _introduce(member: Role) -> str:
    return f"- {member.name}: {member.description}" + (f" Not for: {member.avoid}" if member.avoid else "")


def _joined(results: list[Exchange]) -> str:
    return "\n\n".join(dict.fromkeys(done.result.text for done in results))
