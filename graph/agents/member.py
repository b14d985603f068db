"""What supervisors and specialists share: asking a model within the caps, and concluding at one."""

import json
import re
from abc import ABC, abstractmethod
from dataclasses import replace

from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langgraph.types import interrupt

from graph.agents.assignment import Assignment, LimitReached
from graph.agents.transcript import Transcript, calling, concluding, exchanges
from graph.config.roster import Role
from graph.errors import TurnFailed
from graph.models.chat import Model
from graph.models.prompt import Prompt
from graph.text import storable_json
from graph.text.framing import Quote, clean, estimate_tokens, material
from graph.tools.toolbox import wire_name
from graph.turn import Arguments

Calls = list[tuple[str, Arguments]]

_THINKING = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)


class Unusable(Exception):
    """A reply that makes no sense. The message tells the model how to do better."""


class Member(ABC):
    def __init__(self, role: Role, model: Model) -> None:
        self.name = role.name
        self.model = model

    async def think(self, assignment: Assignment, transcript: Transcript) -> AIMessage:
        """The next calls, or the conclusion."""
        try:
            if any(exchange.ends_task for exchange in exchanges(transcript)):
                return concluding(self.best_result(transcript), transcript)
            return await self.decide(assignment, transcript)
        except LimitReached as cap:
            return concluding(self.best_result(transcript), transcript, str(cap))

    @abstractmethod
    async def decide(self, assignment: Assignment, transcript: Transcript) -> AIMessage:
        """As `think`, but may raise `LimitReached`."""

    @abstractmethod
    async def act(self, assignment: Assignment, call: ToolCall, transcript: Transcript) -> ToolMessage:
        """Carry out one call. This runs again from the top when a paused turn is resumed."""

    @abstractmethod
    def best_result(self, transcript: Transcript) -> str:
        """What to conclude with when the model cannot be asked again. May be empty."""

    def interpret(self, text: str, prompt: Prompt) -> str | Calls:
        """What a reply without tool calls means."""
        return text

    async def consult(self, assignment: Assignment, transcript: Transcript, prompt: Prompt) -> AIMessage:
        """Ask the model, and once more if its reply makes no sense."""
        if not prompt.exchange:
            prompt = replace(prompt, exchange=transcript)
        for _ in range(2):
            reply = await self._ask(assignment, prompt)
            try:
                meaning = self._read(reply, prompt)
            except Unusable as problem:
                prompt = prompt.with_correction(str(problem))
                continue
            if not isinstance(meaning, str):
                return calling(meaning, place=place_of(assignment, transcript))
            if reply.response_metadata.get("finish_reason") == "length":
                return concluding(meaning, transcript, "the reply reached the model's output limit")
            return concluding(meaning, transcript)
        if self.best_result(transcript):
            raise LimitReached("the model gave no usable reply")
        raise TurnFailed(f"The model {self.model.config.name} gave no usable reply. Please try again.")

    async def _ask(self, assignment: Assignment, prompt: Prompt) -> AIMessage:
        take = assignment.take
        take.check_time()
        verdict = await take.host.may_spend()
        while verdict == "wait" and assignment.step_id and await take.branches.linger(assignment.step_id):
            verdict = await take.host.may_spend()
        if verdict == "wait":
            interrupt("Waiting for leave to spend more tokens.")
        if verdict == "stop":
            raise LimitReached("the work reached its token allowance")
        async with take.in_time():
            reply = await self.model.call(prompt)
        await take.host.spent(self.name, *tokens_used(prompt, reply))
        return reply

    def _read(self, reply: AIMessage, prompt: Prompt) -> str | Calls:
        if reply.invalid_tool_calls:
            raise Unusable("Your tool call's arguments were not one valid JSON object. Make the call again.")
        if reply.tool_calls:
            return [(wire_name(call["name"]), _plain(call["args"])) for call in reply.tool_calls]
        if not (text := text_of(reply)):
            raise Unusable("Your reply was empty. Give your answer now.")
        return self.interpret(text, prompt)


def place_of(assignment: Assignment, transcript: Transcript) -> str:
    turn = assignment.take.turn
    return f"{turn.thread_id}/{turn.id}/{assignment.step_id}/{len(transcript)}"


def text_of(reply: AIMessage) -> str:
    text = reply.text or reply.additional_kwargs.get("refusal") or ""
    return clean(_THINKING.sub("", text)).strip()


def tokens_used(prompt: Prompt, reply: AIMessage) -> tuple[int, int]:
    if (usage := reply.usage_metadata) and usage["total_tokens"]:
        return usage["input_tokens"], usage["output_tokens"]
    return prompt.estimated_tokens(), estimate_tokens(f"{reply.text}{reply.tool_calls or ''}")


def listing(files: list[str], notes: list[str]) -> list[Quote]:
    names = {"files in this thread": files, "notes in this thread, oldest first": notes}
    return [material(kind, "\n".join(listed)) for kind, listed in names.items() if listed]


def _plain(arguments: Arguments) -> Arguments:
    """Python's JSON allows NaN and integers of any size. Postgres and checkpoints do not."""
    plain: Arguments = json.loads(
        json.dumps(storable_json(arguments)),
        parse_constant=str,
        parse_int=lambda digits: int(digits) if len(digits) < 20 and abs(int(digits)) < 2**63 else digits,
    )
    return plain
