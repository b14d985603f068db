"""Read and write the messages of one task: calls, their results and the conclusion."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from graph.text.framing import defuse
from graph.turn import Arguments

Transcript = Sequence[BaseMessage]


@dataclass(frozen=True)
class Result:
    text: str
    caps: tuple[str, ...] = ()
    """Why the work was cut short, here or further down."""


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
    answers = {m.tool_call_id: m for m in transcript if isinstance(m, ToolMessage)}
    return [
        [_exchange(call, answers[call["id"]]) for call in message.tool_calls if call["id"] in answers]
        for message in transcript
        if isinstance(message, AIMessage) and message.tool_calls
    ]


def exchanges(transcript: Transcript) -> list[Exchange]:
    return [exchange for calls in rounds(transcript) for exchange in calls]


def calling(calls: Iterable[tuple[str, Arguments]], *, place: str) -> AIMessage:
    """Models reuse ids such as `call_0`, so a call's id comes from its place in the turn and its content.

    That also makes one call of two identical ones in a reply.
    """
    by_id = {}
    for name, arguments in calls:
        content = json.dumps([place, name, arguments], sort_keys=True)
        call_id = f"call_{hashlib.sha256(content.encode()).hexdigest()[:24]}"
        by_id[call_id] = ToolCall(name=name, args=arguments, id=call_id)
    return AIMessage("", tool_calls=list(by_id.values()))


def answering(call: ToolCall, result: Result, *, shown: str | None = None) -> ToolMessage:
    content = defuse(shown or result.text) or "(nothing)"
    artifact = {"caps": list(result.caps)} | ({} if content == result.text else {"whole": result.text})
    return ToolMessage(content, tool_call_id=call["id"], name=call["name"], artifact=artifact)


def refusing(call: ToolCall, reason: str, *, ends_task: bool = False) -> ToolMessage:
    artifact = {"caps": [reason], "ends_task": True} if ends_task else {}
    return ToolMessage(
        defuse(reason), tool_call_id=call["id"], name=call["name"], artifact=artifact, status="error"
    )


def declining(call: ToolCall, report: str) -> ToolMessage:
    return ToolMessage(
        defuse(report), tool_call_id=call["id"], name=call["name"], artifact={"declined": True}
    )


def concluding(text: str, transcript: Transcript, *caps: str) -> AIMessage:
    earlier = (cap for exchange in exchanges(transcript) for cap in exchange.result.caps)
    return AIMessage(text, response_metadata={"caps": list(dict.fromkeys([*earlier, *caps]))})


def conclusion(transcript: Transcript) -> Result | None:
    last = transcript[-1] if transcript else None
    if not isinstance(last, AIMessage) or last.tool_calls:
        return None
    return Result(str(last.text), tuple(last.response_metadata.get("caps", ())))


def _exchange(call: ToolCall, answer: ToolMessage) -> Exchange:
    artifact = answer.artifact or {}
    result = Result(artifact.get("whole", str(answer.text)), tuple(artifact.get("caps", ())))
    return Exchange(call, result, answer.status == "success", "ends_task" in artifact, "declined" in artifact)
