"""ChatOpenAI for any server that speaks one of OpenAI's APIs, however loosely.

The stock class drops the fields that other providers want back, and trusts a reply to have OpenAI's shape.
This one overrides its private methods, which is why the version of langchain-openai is bounded.
"""

import json
import re
from collections.abc import AsyncIterator
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.utils._merge import merge_dicts
from langchain_openai import ChatOpenAI
from langchain_openai.chat_models.base import _construct_lc_result_from_responses_api
from openai import AsyncStream
from openai.types.responses import Response

from graph.models.dialect import Dialect, Quirk
from graph.models.drafts import CALLS_BEGUN
from graph.models.failures import Failure

Json = dict[str, Any]

_MESSAGE_FIELDS = {"role", "content", "tool_calls", "function_call", "refusal", "annotations", "audio"}
_CALL_FIELDS = {"id", "type", "function", "index"}
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError)
_UNREADABLE = "sent a reply that could not be read"


class OpenAIClient(ChatOpenAI):
    dialect: Dialect = frozenset()

    def _get_request_payload(self, input_: LanguageModelInput, **kwargs: Any) -> Json:
        payload = super()._get_request_payload(input_, **kwargs)
        if not self.use_responses_api:
            for sent, message in zip(
                payload["messages"], self._convert_input(input_).to_messages(), strict=True
            ):
                if isinstance(message, AIMessage):
                    self._restore(sent, message.additional_kwargs)
        return payload

    def _restore(self, sent: Json, kept: Json) -> None:
        sent.pop("name", None)  # LangChain names a reply after its agent, and Mistral refuses the field.
        sent |= kept.get("opaque", {})
        calls = sent.get("tool_calls", [])
        for call, fields in zip(calls, kept.get("opaque_of_calls", ()), strict=False):
            call |= fields
        # These stand in where another model wrote the reply.
        if Quirk.NEEDS_REASONING_CONTENT in self.dialect:
            sent.setdefault("reasoning_content", " ")
        if Quirk.NEEDS_SIGNATURE in self.dialect and calls:
            calls[0].setdefault("extra_content", _NO_SIGNATURE)
        if Quirk.NEEDS_CONTENT in self.dialect:
            sent["content"] = sent["content"] or ""

    def _body(self, messages: list[BaseMessage], **kwargs: Any) -> Json:
        payload = self._get_request_payload(messages, **kwargs)
        extra: Json = payload.pop("extra_body", {})
        return payload | extra

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **kwargs: Any) -> ChatResult:
        # The SDK's typed methods walk the whole request against its types, which is slow.
        path = "/responses" if self.use_responses_api else "/chat/completions"
        request = _encoded(self._body(messages, **kwargs))
        return self._read(await self.root_async_client.post(path, content=request, cast_to=bytes))

    def _read(self, raw: bytes) -> ChatResult:
        try:
            body = json.loads(raw.decode(errors="replace"), strict=False)
            body = body[0] if isinstance(body, list) else body
            if body.get("error") or body.get("object") == "error":
                raise Failure.inside_reply(body.get("error") or body)
            return _read_response(body) if self.use_responses_api else self._read_completion(body)
        except _MISSHAPEN as error:
            raise Failure(None, _UNREADABLE) from error

    async def _astream(
        self, messages: list[BaseMessage], *_: Any, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        if self.use_responses_api:
            chunks = super()._astream(messages, **kwargs)
        else:
            if Quirk.NO_STREAM_USAGE not in self.dialect:
                kwargs["stream_options"] = {"include_usage": True}
            chunks = self._stream_completion(self._body(messages, **kwargs | {"stream": True}))
        is_whole = False
        try:
            async for chunk in chunks:
                is_whole = is_whole or getattr(chunk.message, "chunk_position", None) == "last"
                yield chunk
        except _MISSHAPEN as error:
            # The library raises a plain ValueError for an error event.
            is_event = self.use_responses_api and isinstance(error, ValueError)
            raise Failure.inside_reply(str(error)) if is_event else Failure(None, _UNREADABLE) from error
        if not is_whole:
            raise Failure(None, "broke off its reply")

    async def _stream_completion(self, body: Json) -> AsyncIterator[ChatGenerationChunk]:
        """Text is passed on as it comes. The rest is put together, and read as a whole reply is."""
        message: Json = {}
        calls: list[Json] = []
        usage = finish_reason = None
        async with await self.root_async_client.post(
            "/chat/completions",
            content=_encoded(body),
            cast_to=object,
            stream=True,
            stream_cls=AsyncStream[object],
        ) as events:
            # Some servers ignore the request for a stream, and others give a stream the wrong type.
            if "event-stream" not in events.response.headers.get("content-type", ""):
                raw = await events.response.aread()
                if not re.search(rb"(?m)^data:", raw):
                    yield _last_chunk(self._read(raw))
                    return
            async for event in events:
                usage = event.get("usage") or usage
                for choice in event.get("choices") or ():
                    finish_reason = choice.get("finish_reason") or finish_reason
                    delta = choice.get("delta") or {}
                    for piece in delta.pop("tool_calls", None) or ():
                        if not calls:
                            begun = AIMessageChunk(content="", response_metadata={CALLS_BEGUN: True})
                            yield ChatGenerationChunk(message=begun)
                        _add_to_calls(calls, piece)
                    if text := _text(delta.pop("content", None)):
                        yield ChatGenerationChunk(message=AIMessageChunk(content=text))
                    _add_to_message(message, delta)
        if finish_reason or usage:
            choice = {"message": message | {"tool_calls": calls}, "finish_reason": finish_reason or "stop"}
            yield _last_chunk(self._read_completion({"choices": [choice], "usage": usage}))

    def _read_completion(self, body: Json) -> ChatResult:
        choice = body["choices"][0]
        if choice.get("error") or choice.get("finish_reason") == "error":
            raise Failure.inside_reply(choice.get("error"))
        message = choice["message"]
        legacy = [{"function": message["function_call"]}] if message.get("function_call") else []
        calls = message.get("tool_calls") or legacy
        for call in calls:
            function = call["function"]
            function |= {
                "name": function.get("name") or "",
                "arguments": _arguments(function.get("arguments")),
            }
            call["id"] = str(call.get("id") or "")
        regular = {"role": "assistant", "content": _text(message.get("content")), "tool_calls": calls}
        choice["message"] = regular | {"refusal": message.get("refusal")}
        result = self._create_chat_result(body | {"choices": [choice], "usage": _usage(body.get("usage"))})
        opaque = _other_fields(message, _MESSAGE_FIELDS)
        if isinstance(message.get("content"), list):
            opaque["content"] = message["content"]
        of_calls = [_other_fields(call, _CALL_FIELDS) for call in calls]
        if opaque or any(of_calls):
            result.generations[0].message.additional_kwargs |= {"opaque": opaque, "opaque_of_calls": of_calls}
        return result


def _encoded(body: Json) -> bytes:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _read_response(body: Json) -> ChatResult:
    for item in body["output"]:
        if item["type"] == "function_call":
            item |= {"arguments": _arguments(item.get("arguments")), "call_id": item.get("call_id") or ""}
    # The server repeats our tools, which are slow to parse.
    body |= {"tools": [], "usage": _usage(body.get("usage"))}
    return _construct_lc_result_from_responses_api(Response.construct(**body))


def _text(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _arguments(arguments: object) -> str:
    """JSON text of an object, whether it came as that, as an object, encoded twice or not at all."""
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments)
    try:
        value = json.loads(arguments.strip() or "null", strict=False)
    except ValueError:
        return arguments
    if isinstance(value, str):
        return _arguments(value)
    return arguments if isinstance(value, dict) else "{}" if value is None else "not an object"


def _usage(usage: object) -> Json | None:
    """Only the counts that can be true."""
    if not isinstance(usage, dict):
        return None
    counts = {key: int(float(n)) for key, n in usage.items() if str(n).removesuffix(".0").isdecimal()}
    return counts | {key: _usage(value) for key, value in usage.items() if isinstance(value, dict)}


def _other_fields(fields: Json, known: set[str]) -> Json:
    return {key: value for key, value in fields.items() if key not in known and value not in (None, [])}


def _add_to_message(message: Json, delta: Json) -> None:
    for key, piece in delta.items():
        if isinstance(piece, str | list) and message.get(key):
            message[key] += piece
        elif piece is not None:
            message[key] = piece


def _add_to_calls(calls: list[Json], piece: Json) -> None:
    """Gemini numbers no call, or all alike, so a new id also starts a new call."""
    index, call_id = piece.pop("index", None), piece.pop("id", None)
    function = piece.pop("function", None) or {}
    call = next((c for c in reversed(calls) if c["index"] == index and call_id in (None, "", c["id"])), None)
    if call is None or (index is None and not call_id and function.get("name")):
        calls.append(call := {"index": index, "id": call_id, "function": {"name": function.get("name")}})
    call["function"] = merge_dicts(call["function"], {"arguments": function.get("arguments")})
    call |= _other_fields(piece, set())


def _last_chunk(result: ChatResult) -> ChatGenerationChunk:
    [generation] = result.generations
    whole = generation.message
    assert isinstance(whole, AIMessage)
    calls = [
        tool_call_chunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"])
        for call in whole.tool_calls
    ]
    # A chunk would complete unfinished arguments by guessing. It does take a list to be invalid.
    calls += [
        tool_call_chunk(name=call["name"], args="[]", id=call["id"]) for call in whole.invalid_tool_calls
    ]
    chunk = AIMessageChunk(
        content=whole.content,
        tool_call_chunks=calls,
        additional_kwargs=whole.additional_kwargs,
        usage_metadata=whole.usage_metadata,
        chunk_position="last",
    )
    return ChatGenerationChunk(message=chunk, generation_info=generation.generation_info)
