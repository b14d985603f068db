"""A reply in each API's shape, whole and as a stream. The script's pauses are among the events."""

import json
from dataclasses import dataclass, field

from tests.support.model.calls import Call
from tests.support.model.replies import Reply


@dataclass(frozen=True)
class Written:
    """A script's reply, with what the server adds to it."""

    call: Call
    reply: Reply
    number: int
    ids: list
    usage: tuple | None
    opaque: dict = field(default_factory=dict)
    """Fields of the message on Chat Completions, and the first block on the other APIs."""
    opaque_of_call: dict = field(default_factory=dict)
    preamble: str = ""
    """Reasoning that the server leaves in the text."""
    always_usage: bool = False
    """Whether a stream reports usage without being asked to."""

    @property
    def calls(self):
        return [(call_id, *call) for call_id, call in zip(self.ids, self.reply.tool_calls, strict=True)]

    @property
    def is_cut_off(self):
        return self.reply.finish_reason == "length"

    def in_pieces(self, text, event):
        pieces = self.reply.pieces
        before = text.removesuffix(self.reply.content or "")
        for piece in (before, *pieces) if pieces and before != text else _halves(text):
            if piece != "":
                yield event(piece) if isinstance(piece, str) else piece


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


class ChatCompletions:
    path = "/v1/chat/completions"

    @property
    def error(self):
        return {"error": {"message": "The server had an error.", "type": "server_error"}}

    def whole(self, written):
        reply, before = written.reply, written.preamble + written.reply.commentary
        content = before + (reply.content or "") if before else reply.content
        message = {"role": "assistant", "content": content, "refusal": reply.refusal, **written.opaque}
        for call_id, name, text in written.calls:
            call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}
            message.setdefault("tool_calls", []).append(call | written.opaque_of_call)
        finish_reason = reply.finish_reason or ("tool_calls" if reply.tool_calls else "stop")
        completion = {
            "id": f"chatcmpl-{written.number}",
            "object": "chat.completion",
            "created": 0,
            "model": written.call.model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        }
        if written.usage:
            read, wrote, cached = written.usage
            completion["usage"] = {
                "prompt_tokens": read,
                "completion_tokens": wrote,
                "total_tokens": read + wrote,
                "prompt_tokens_details": {"cached_tokens": cached},
            }
        return completion

    def events(self, written):
        whole = self.whole(written) | {"object": "chat.completion.chunk"}
        [choice], usage = whole.pop("choices"), whole.pop("usage", None)
        message = choice["message"]

        def chunk(finish_reason=None, **delta):
            return whole | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

        yield chunk(role="assistant", refusal=message["refusal"])
        for key, value in written.opaque.items():
            yield from (chunk(**{key: half}) for half in _halves(value))
        yield from written.in_pieces(message["content"] or "", lambda text: chunk(content=text))
        for index, call in enumerate(message.get("tool_calls", ())):
            first, second = _halves(call["function"]["arguments"])
            yield chunk(
                tool_calls=[call | {"index": index, "function": call["function"] | {"arguments": first}}]
            )
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": second}}])
        yield chunk(choice["finish_reason"])
        if usage and (written.always_usage or written.call.body.get("stream_options")):
            yield whole | {"choices": [], "usage": usage}
        yield b"data: [DONE]\n\n"

    def is_ending(self, event):
        return isinstance(event, dict) and ("usage" in event or event["choices"][0]["finish_reason"])


class Responses:
    path = "/v1/responses"

    @property
    def error(self):
        return {"type": "error", "code": "server_error", "message": "The server had an error."}

    def whole(self, written):
        reply = written.reply
        output = [written.opaque] if written.opaque else []

        def add_message(phase, part):
            message = {"type": "message", "id": f"msg_{written.number}_{len(output)}", "role": "assistant"}
            output.append(message | {"status": "completed", "phase": phase, "content": [part]})

        for phase, text in (("commentary", reply.commentary), ("final_answer", reply.content)):
            if text:
                add_message(phase, {"type": "output_text", "text": text, "annotations": []})
        if reply.refusal:
            add_message("final_answer", {"type": "refusal", "refusal": reply.refusal})
        for call_id, name, text in written.calls:
            ids = {"id": f"fc_{written.number}_{len(output)}", "call_id": call_id}
            output.append({"type": "function_call", "name": name, "arguments": text, **ids})
        response = {
            "id": f"resp_{written.number}",
            "object": "response",
            "created_at": 0,
            "model": written.call.model,
            "status": "incomplete" if written.is_cut_off else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if written.is_cut_off else None,
            "error": None,
            "output": output,
        }
        if written.usage:
            read, wrote, cached = written.usage
            response["usage"] = {
                "input_tokens": read,
                "output_tokens": wrote,
                "total_tokens": read + wrote,
                "input_tokens_details": {"cached_tokens": cached},
                "output_tokens_details": {"reasoning_tokens": 0},
            }
        return response

    def events(self, written):
        whole = self.whole(written)
        yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": []}}
        for index, item in enumerate(whole["output"]):
            yield from self._item_events(written, index, item)
        yield {"type": f"response.{whole['status']}", "response": whole}

    def _item_events(self, written, index, item):
        def event(kind, **fields):
            place = {"output_index": index, "item_id": item["id"], "content_index": 0}
            return {"type": f"response.{kind}", **place, **fields}

        blank = {"content": [], "arguments": "", "encrypted_content": None}
        yield event("output_item.added", item={key: blank.get(key, value) for key, value in item.items()})
        for half in _halves(item["arguments"]) if "arguments" in item else ():
            yield event("function_call_arguments.delta", delta=half)
        for part in item.get("content", ()):
            if "refusal" in part:
                yield event("refusal.done", refusal=part["refusal"])
            else:
                yield from written.in_pieces(
                    part["text"], lambda text: event("output_text.delta", delta=text)
                )
                yield event("output_text.done", text=part["text"])
        yield event("output_item.done", item=item)

    def is_ending(self, event):
        return isinstance(event, dict) and event["type"].endswith(".done")


class Messages:
    path = "/v1/messages"

    @property
    def error(self):
        return {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}

    def whole(self, written, parse=json.loads):
        reply = written.reply
        content = [written.opaque] if written.opaque else []
        content += [
            {"type": "text", "text": text}
            for text in (reply.commentary, reply.content, reply.refusal)
            if text
        ]
        content += [
            {"type": "tool_use", "id": i, "name": name, "input": parse(text)}
            for i, name, text in written.calls
        ]
        stop_reason = "refusal" if reply.refusal else "tool_use" if reply.tool_calls else "end_turn"
        read, wrote, cached = written.usage or (0, 0, 0)
        return {
            "id": f"msg_{written.number}",
            "type": "message",
            "role": "assistant",
            "model": written.call.model,
            "content": content,
            "stop_reason": "max_tokens" if written.is_cut_off else stop_reason,
            "usage": {
                "input_tokens": read - cached,
                "output_tokens": wrote,
                "cache_read_input_tokens": cached,
            },
        }

    def events(self, written):
        whole = self.whole(written, parse=str)
        yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
        for index, block in enumerate(whole["content"]):
            yield from self._block_events(written, index, block)
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": whole["stop_reason"]},
            "usage": whole["usage"],
        }
        yield {"type": "message_stop"}

    def _block_events(self, written, index, block):
        def delta(kind, **fields):
            return {
                "type": "content_block_delta",
                "index": index,
                "delta": {"type": f"{kind}_delta", **fields},
            }

        blank = {"text": "", "thinking": "", "signature": "", "input": {}}
        start = {key: blank.get(key, value) for key, value in block.items()}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        if block["type"] == "text":
            yield from written.in_pieces(block["text"], lambda text: delta("text", text=text))
        elif block["type"] == "thinking":
            yield from (delta("thinking", thinking=half) for half in _halves(block["thinking"]))
            yield delta("signature", signature=block["signature"])
        else:
            yield from (delta("input_json", partial_json=half) for half in _halves(block["input"]))
        yield {"type": "content_block_stop", "index": index}

    def is_ending(self, event):
        return isinstance(event, dict) and event["type"] in ("content_block_stop", "message_delta")


APIS = {"chat": ChatCompletions(), "responses": Responses(), "messages": Messages()}
