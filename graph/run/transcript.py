"""Read and write the messages of one task: the model's replies, their results and the conclusion."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from graph.text.framing import defuse
from graph.turn import Arguments

Transcript = Sequence[BaseMessage]


@dataclass(frozen=True)
class Result:
    text: str
    stop_reasons: tuple[str, ...] = ()
    """Why the work was cut short, here or further down. Messages store these under the key "caps"."""
    may_keep: bool = True
    """False if it must not outlast the run."""

    def with_reasons(self) -> str:
        """The text as an answer, which says so if it is unfinished."""
        if not self.stop_reasons:
            return self.text
        text = self.text.strip() or "I have no result to show."
        fence = "\n```" if text.count("```") % 2 else ""
        return f"{text}{fence}\n\n_Stopped early: {'; '.join(self.stop_reasons)}._"


@dataclass(frozen=True)
class Exchange:
    call: ToolCall
    result: Result
    """Whole, even if the model was shown a digest."""
    succeeded: bool
    ends_task: bool
    was_declined: bool


def rounds(transcript: Transcript) -> list[list[Exchange]]:
    """The answered calls, grouped by the reply that made them."""
    return [
        [_exchange(call, answer) for call, answer in calls if answer and "repeat" not in _facts(answer)]
        for calls in _calls_by_reply(transcript)
    ]


def exchanges(transcript: Transcript) -> list[Exchange]:
    return [exchange for calls in rounds(transcript) for exchange in calls]


def unanswered(transcript: Transcript) -> list[ToolCall]:
    return [call for calls in _calls_by_reply(transcript)[-1:] for call, answer in calls if answer is None]


def call_id(place: str, transcript: Transcript, call: ToolCall) -> str:
    """Our own id for a call of the latest reply, which steps and cards go by.

    The provider's id cannot serve, since models reuse ids such as `call_0`.
    """
    position = max(index for index, message in enumerate(transcript) if isinstance(message, AIMessage))
    content = json.dumps([f"{place}/{position}", call["name"], call["args"]], sort_keys=True)
    return f"call_{hashlib.sha256(content.encode()).hexdigest()[:24]}"


def calling(name: str, arguments: Arguments) -> AIMessage:
    """A call that no model made as a tool call: a step of a sequence, or a decision written as JSON."""
    return AIMessage("", tool_calls=[ToolCall(name=name, args=arguments, id="decision1")])


def answering(call: ToolCall, result: Result, *, shown: str | None = None) -> ToolMessage:
    content = defuse(shown or result.text) or "(nothing)"
    artifact: dict[str, Any] = {"caps": list(result.stop_reasons)}
    artifact |= {} if content == result.text else {"whole": result.text}
    artifact |= {} if result.may_keep else {"unkept": True}
    return ToolMessage(content, tool_call_id=call["id"], name=call["name"], artifact=artifact)


def refusing(call: ToolCall, reason: str, *, ends_task: bool = False) -> ToolMessage:
    artifact = {"caps": [reason], "ends_task": True} if ends_task else {}
    return ToolMessage(
        defuse(reason), tool_call_id=call["id"], name=call["name"], artifact=artifact, status="error"
    )


def skipping(call: ToolCall, report: str, why: str) -> ToolMessage:
    """For a call that did not run because it was "declined", or is a "repeat" of one beside it."""
    return ToolMessage(defuse(report), tool_call_id=call["id"], name=call["name"], artifact={why: True})


def was_declined(answer: ToolMessage) -> bool:
    return "declined" in _facts(answer)


def concluding(text: str, transcript: Transcript, *stop_reasons: str) -> AIMessage:
    earlier = (reason for exchange in exchanges(transcript) for reason in exchange.result.stop_reasons)
    return AIMessage(text, response_metadata={"caps": list(dict.fromkeys([*earlier, *stop_reasons]))})


def conclusion(transcript: Transcript) -> Result | None:
    last = transcript[-1] if transcript else None
    if not isinstance(last, AIMessage) or last.tool_calls:
        return None
    return Result(str(last.text), tuple(last.response_metadata.get("caps", ())))


def _calls_by_reply(transcript: Transcript) -> list[list[tuple[ToolCall, ToolMessage | None]]]:
    replies: list[tuple[AIMessage, dict[str | None, ToolMessage]]] = []
    for message in transcript:
        if isinstance(message, AIMessage) and message.tool_calls:
            replies.append((message, {}))
        elif isinstance(message, ToolMessage):
            replies[-1][1][message.tool_call_id] = message
    return [[(call, answers.get(call["id"])) for call in reply.tool_calls] for reply, answers in replies]


def _facts(answer: ToolMessage) -> dict[str, Any]:
    return answer.artifact or {}


def _exchange(call: ToolCall, answer: ToolMessage) -> Exchange:
    facts = _facts(answer)
    result = Result(facts.get("whole", str(answer.text)), tuple(facts.get("caps", ())), "unkept" not in facts)
    return Exchange(call, result, answer.status == "success", "ends_task" in facts, was_declined(answer))
