"""Read the checkpoints of a run that the first release left open, so that it goes on where it stood.

There, every member ran on one loop, in a namespace of its own, with the messages that we still use.
"""

from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from graph.run.transcript import call_id
from graph.turn import Turn

# The first release sent only this much of a call's id to the model.
_WIRE_ID_LENGTH = 9


async def released_transcripts(
    checkpointer: BaseCheckpointSaver[str], turn: Turn
) -> tuple[list[AnyMessage], dict[str, list[AnyMessage]]]:
    """The root's transcript, and each member's by the id of its hand-over."""
    latest: dict[str, list[AnyMessage]] = {}
    async for saved in checkpointer.alist({"configurable": {"thread_id": turn.checkpoint_thread}}):
        latest.setdefault(saved.config["configurable"]["checkpoint_ns"], _messages(saved))
    replies = [m for messages in latest.values() for m in messages if isinstance(m, AIMessage)]
    handovers = [str(call["id"]) for reply in replies for call in reply.tool_calls]
    members = {
        handover: messages
        for messages in latest.values()
        for handover in handovers
        if _belongs_to(f"{turn.thread_id}/{turn.id}/{handover}", messages)
    }
    for message in (message for messages in latest.values() for message in messages):
        if isinstance(message, ToolMessage):
            message.tool_call_id = message.tool_call_id[-_WIRE_ID_LENGTH:]
        for call in getattr(message, "tool_calls", ()):
            call["id"] = call["id"][-_WIRE_ID_LENGTH:]
    return latest[""], members


def _messages(saved: CheckpointTuple) -> list[AnyMessage]:
    """Calls that finished beside a paused one are not in the checkpoint yet, but among its writes."""
    written = [value for _, channel, value in saved.pending_writes or () if channel == "messages"]
    finished = [message for value in written if isinstance(value, list) for message in value]
    return [*saved.checkpoint["channel_values"].get("messages", ()), *finished]


def _belongs_to(place: str, messages: list[AnyMessage]) -> bool:
    """A call's id was derived from its hand-over's, just as `call_id` still derives ours."""
    calls = getattr(messages[0], "tool_calls", ()) if messages else ()
    return any(call["id"] == call_id(place, messages[:1], call) for call in calls)
