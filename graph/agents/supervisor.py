"""What a team's supervisor decides: whom to hand work to, and when the team has its answer."""

from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, ToolCall, ToolMessage

from graph.agents import json_routing
from graph.agents.handover import Handover, fill_in_notes
from graph.config.roster import AgentRole, Role, TeamRole
from graph.config.sources import knowledge_for
from graph.middleware.budget import as_conclusion, next_messages
from graph.middleware.steering import new_messages, unread_messages
from graph.models.prompt import Prompt
from graph.models.replies import answer_text
from graph.prompts import paragraphs, prompt
from graph.run.context import AgentContext, LimitReached, RunContext
from graph.run.graph_state import TeamState
from graph.run.model_calls import call_model
from graph.run.opening import Opening, write_opening
from graph.run.tool_lists import listed_for_supervisor, usable_by_supervisor
from graph.run.transcript import (
    Exchange,
    Transcript,
    call_id,
    calling,
    concluding,
    exchanges,
    refusing,
    rounds,
    unanswered,
)
from graph.text.framing import Quote, clean, material
from graph.tools.toolbox import offer

_HANDOVER_SCHEMA = {
    "type": "object",
    "properties": {"task": {"type": "string"}, "final": {"type": "boolean", "default": False}},
    "required": ["task"],
}


class Supervisor:
    def __init__(self, role: TeamRole) -> None:
        self._role = role
        self._members = [member.name for member in role.members]

    async def step(self, agent: AgentContext, state: TeamState) -> dict[str, Any]:
        """The update to the team's state: the next calls, or the conclusion."""
        transcript, update, from_asker = state["messages"], dict[str, Any](), list[HumanMessage]()

        async def next_reply() -> AIMessage:
            if reply := self._without_model(agent, transcript):
                return reply
            if not (opening := state.get("opening")):
                opening = update["opening"] = await self._opening(agent)
            from_asker.extend(await new_messages(agent, transcript))
            return await self._from_model(agent, [*transcript, *from_asker], opening)

        added = await next_messages(agent, transcript, next_reply, self._best_result)
        refused = self._refused_handovers(agent.run, [*transcript, *from_asker, *added])
        return update | {"messages": [*from_asker, *added, *refused]}

    def handover(self, agent: AgentContext, transcript: Transcript, call: ToolCall) -> Handover:
        earlier = self._results(exchanges(transcript))
        if self._role.mode == "sequential":
            earlier = earlier[-1:]
        elif _task_of(call):
            earlier = []  # The task says what the member needs to know.
        return {
            "call": call,
            "step_id": call_id(agent.place, transcript, call),
            "task": _task_of(call) or agent.task or clean(agent.run.turn.request),
            "handed": [material("result", done.result.text, of=done.call["name"]) for done in earlier],
            "is_last": self._would_settle(transcript, call),
        }

    def _without_model(self, agent: AgentContext, transcript: Transcript) -> AIMessage | None:
        past, limits = rounds(transcript), agent.run.config.limits
        if self._role.mode == "sequential":
            return self._next_in_sequence(agent, transcript)
        # What the asker added since a final hand-over may be work for another member.
        has_more = self._role.mode == "supervisor" and unread_messages(agent, transcript)
        if past and not has_more and self._is_settled_by(past[-1]):
            return concluding(_joined(self._results(past[-1])), transcript)
        if len(past) > limits.max_delegations + limits.max_steps:
            raise LimitReached(f"{agent.name} reached its limit of steps")
        return None

    async def _from_model(self, agent: AgentContext, transcript: Transcript, opening: Opening) -> AIMessage:
        if self._role.model.routing == "json":
            tools = await usable_by_supervisor(self._role, agent)
            choices = dict.fromkeys(self._members, "task") | json_routing.task_arguments(tools)
            reply, meaning = await json_routing.ask_for_decision(agent, transcript, opening, choices)
            if not isinstance(meaning, str):
                return calling(*meaning)
            text = meaning or self._best_result(transcript) or exchanges(transcript)[-1].result.text
        else:
            reply = await call_model(agent, Prompt(**opening, exchange=transcript), follow=agent.follow)
            if reply.tool_calls:
                return reply
            text = answer_text(reply)
        return as_conclusion(reply, transcript, await fill_in_notes(agent.run, text))

    def _next_in_sequence(self, agent: AgentContext, transcript: Transcript) -> AIMessage:
        done = exchanges(transcript)
        # Later members, such as one that sends the result, must not build on unfinished work.
        if done and done[-1].result.stop_reasons:
            return concluding(self._best_result(transcript), transcript)
        if len(done) >= len(self._members):
            return concluding(done[-1].result.text, transcript)
        member = self._role.members[len(done)]
        if isinstance(member, AgentRole) and member.mount:  # An operator's graph expects the bare request.
            return calling(member.name, {"task": agent.task})
        step = f"Do your part of the request, as step {len(done) + 1} of {len(self._members)}."
        return calling(member.name, {"task": paragraphs(agent.task, step, self._role.prompt)})

    def _refused_handovers(self, run: RunContext, transcript: Transcript) -> list[ToolMessage]:
        """Refuse the hand-overs that are over the limit, or that show a loop.

        The same hand-over twice in a row, or a third time, is a loop. To test, fix and test again is not.
        """
        if self._role.mode == "sequential":
            return []
        limit, refusals = run.config.limits.max_delegations, []
        # After a message from the asker, the same task again is no loop.
        since = max((n for n, message in enumerate(transcript) if message.type == "human"), default=0)
        past = [done for calls in rounds(transcript[since:])[:-1] for done in calls]
        earlier = [_member_and_task(done.call) for done in past if done.call["name"] in self._members]
        for call in unanswered(transcript):
            if call["name"] not in self._members:
                continue
            if earlier[-1:] == [_member_and_task(call)] or earlier.count(_member_and_task(call)) >= 2:
                reason = f"the same task was being handed to {call['name']} again and again"
                refusals.append(refusing(call, reason, ends_task=True))
            elif len(earlier) >= limit:
                reason = f"the work reached its limit of {limit} hand-overs"
                refusals.append(refusing(call, reason, ends_task=True))
            earlier.append(_member_and_task(call))
        return refusals

    def _results(self, among: list[Exchange]) -> list[Exchange]:
        return [
            done
            for done in among
            if done.succeeded and done.result.text and done.call["name"] in self._members
        ]

    def _is_settled_by(self, latest: list[Exchange]) -> bool:
        """Whether the members' answers are the team's answer, with no further model call."""
        if self._role.mode == "router":
            return any(done.succeeded and done.call["name"] in self._members for done in latest)
        are_final = all(_is_final(done.call) for done in latest)
        return are_final and len(self._results(latest)) == len(latest)

    def _would_settle(self, transcript: Transcript, call: ToolCall) -> bool:
        """Whether this hand-over's result alone would be the team's answer."""
        if self._role.mode == "sequential":
            return len(exchanges(transcript)) + 1 == len(self._members)
        return len(unanswered(transcript)) == 1 and (self._role.mode == "router" or _is_final(call))

    def _best_result(self, transcript: Transcript) -> str:
        """What each member last came back with."""
        latest: dict[str, list[Exchange]] = {}
        for results in map(self._results, rounds(transcript)):
            for name in dict.fromkeys(done.call["name"] for done in results):
                latest.pop(name, None)
                latest[name] = [done for done in results if done.call["name"] == name]
        return _joined([done for results in latest.values() for done in results])

    async def _opening(self, agent: AgentContext) -> Opening:
        run, role, thread = agent.run, self._role, agent.run.background["thread"]
        files, notes = (thread["files"], thread["notes"]) if agent.is_root else await run.notes.contents()
        routes_by_json = role.model.routing == "json"
        tools = await listed_for_supervisor(role, agent, has_notes=bool(notes))
        instructions = prompt("supervisor").format(
            name=role.name, members="\n".join(map(_introduce, role.members)), mode=prompt(f"mode_{role.mode}")
        )
        system = paragraphs(instructions, prompt("ground_rules"), role.prompt)
        offers = [offer(member.name, member.description, _HANDOVER_SCHEMA) for member in role.members]
        offers += [offer(tool.name, tool.description, tool.schema) for tool in tools]
        opening = await write_opening(
            agent, system, (files, notes), _sources(run), [] if routes_by_json else offers
        )
        if routes_by_json:
            opening["system"] = paragraphs(opening["system"], json_routing.instructions(role.members, tools))
        return opening


def route_of(role: TeamRole, transcript: Transcript) -> tuple[str, ...]:
    """The members that were handed work, in order."""
    handed = (done.call["name"] for done in exchanges(transcript) if done.succeeded)
    return tuple(name for name in handed if any(member.name == name for member in role.members))


def _sources(run: RunContext) -> list[Quote]:
    """So that the supervisor knows which questions its members can look up."""
    lines = [f"{name} (a database) {source.description}" for name, source in run.config.databases.items()]
    lines += [f"{name} (an outside service)" for name in run.config.mcp]
    lines = lines if run.turn.private_tools else []
    lines += [f"{name} (documents) {about}" for name, about in knowledge_for(run.config, run.turn).items()]
    return [material("sources that members can use", "\n".join(lines))] if lines else []


def _introduce(member: Role) -> str:
    return f"- {member.name}: {member.description}" + (f" Not for: {member.avoid}" if member.avoid else "")


def _task_of(call: ToolCall) -> str:
    return clean(str(call["args"].get("task") or "")).strip()


def _is_final(call: ToolCall) -> bool:
    return call["args"].get("final") in (True, "true")


def _member_and_task(call: ToolCall) -> tuple[str, str]:
    return call["name"], " ".join(_task_of(call).casefold().split()).rstrip(".!。")


def _joined(results: list[Exchange]) -> str:
    return "\n\n".join(dict.fromkeys(done.result.text for done in results))
