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
from langchain_openai import ChatOpenAI
from langchain_openai.chat_models.base import _construct_lc_result_from_responses_api
from openai import AsyncStream
from openai.types.responses import Response

from graph.models.dialect import Dialect, Quirk
from graph.models.draft_listener import current_listener
from graph.models.failures import Failure
from graph.models.openai_events import BROKEN_OFF, Json, completion_pieces, response_pieces, text_in

Pieces = AsyncIterator[str | ChatResult | None]
"""Text as it is written, None when a tool call begins, and at last the whole reply."""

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

    def _should_stream(self, **kwargs: Any) -> bool:
        # LangChain makes a message and a task of every token, which a listener has no use for.
        return not current_listener() and super()._should_stream(**kwargs)

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **kwargs: Any) -> ChatResult:
        if not (listener := current_listener()):
            # The SDK's typed methods walk the whole request against its types, which is slow.
            request = _encoded(self._body(messages, **kwargs))
            return self._read(await self.root_async_client.post(self._path, content=request, cast_to=bytes))
        async for piece in self._pieces(messages, **kwargs):
            if isinstance(piece, ChatResult):
                whole = piece
            elif piece is None:
                listener.discard()
            else:
                listener.add(piece)
        return whole

    @property
    def _path(self) -> str:
        return "/responses" if self.use_responses_api else "/chat/completions"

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
        """For whoever streams the graph's messages, as LangGraph Studio does."""
        if self.use_responses_api:
            async for chunk in _until_whole(super()._astream(messages, **kwargs)):
                yield chunk
            return
        sent = ""
        async for piece in self._pieces(messages, **kwargs):
            if isinstance(piece, ChatResult):
                yield _last_chunk(piece, sent)
            elif piece:
                sent += piece
                yield ChatGenerationChunk(message=AIMessageChunk(content=piece))

    async def _pieces(self, messages: list[BaseMessage], **kwargs: Any) -> Pieces:
        if not (self.use_responses_api or Quirk.NO_STREAM_USAGE in self.dialect):
            kwargs["stream_options"] = {"include_usage": True}
        async with await self.root_async_client.post(
            self._path,
            content=_encoded(self._body(messages, **kwargs | {"stream": True})),
            cast_to=object,
            stream=True,
            stream_cls=AsyncStream[object],
        ) as events:
            # Some servers ignore the request for a stream, and others give a stream the wrong type.
            if "event-stream" not in events.response.headers.get("content-type", ""):
                raw = await events.response.aread()
                if not re.search(rb"(?m)^data:", raw):
                    yield self._read(raw)
                    return
            try:
                async for piece in (response_pieces if self.use_responses_api else completion_pieces)(events):
                    yield self._read(json.dumps(piece).encode()) if isinstance(piece, dict) else piece
            except _MISSHAPEN as error:
                raise Failure(None, _UNREADABLE) from error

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
        regular = {"role": "assistant", "content": text_in(message.get("content")), "tool_calls": calls}
        choice["message"] = regular | {"refusal": message.get("refusal")}
        result = self._create_chat_result(body | {"choices": [choice], "usage": _usage(body.get("usage"))})
        opaque = _other_fields(message, _MESSAGE_FIELDS)
        if isinstance(message.get("content"), list):
            opaque["content"] = message["content"]
        of_calls = [_other_fields(call, _CALL_FIELDS) for call in calls]
        if opaque or any(of_calls):
            result.generations[0].message.additional_kwargs |= {"opaque": opaque, "opaque_of_calls": of_calls}
        return result


async def _until_whole(chunks: AsyncIterator[ChatGenerationChunk]) -> AsyncIterator[ChatGenerationChunk]:
    is_whole = False
    try:
        async for chunk in chunks:
            is_whole = is_whole or getattr(chunk.message, "chunk_position", None) == "last"
            yield chunk
    except ValueError as error:  # The library raises this for an error event.
        raise Failure.inside_reply(str(error)) from error
    except _MISSHAPEN as error:
        raise Failure(None, _UNREADABLE) from error
    if not is_whole:
        raise Failure(None, BROKEN_OFF)


def _encoded(body: Json) -> bytes:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _read_response(body: Json) -> ChatResult:
    for item in body["output"]:
        if item["type"] == "function_call":
            item |= {"arguments": _arguments(item.get("arguments")), "call_id": item.get("call_id") or ""}
    # The server repeats our tools, which are slow to parse.
    body |= {"tools": [], "usage": _usage(body.get("usage"))}
    return _construct_lc_result_from_responses_api(Response.construct(**body))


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


def _last_chunk(result: ChatResult, sent: str) -> ChatGenerationChunk:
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
        content=whole.text.removeprefix(sent),
        tool_call_chunks=calls,
        additional_kwargs=whole.additional_kwargs,
        usage_metadata=whole.usage_metadata,
        chunk_position="last",
    )
    return ChatGenerationChunk(message=chunk, generation_info=generation.generation_info)
