import asyncio
import socket
from dataclasses import replace

import pytest
from langgraph.errors import GraphBubbleUp

from graph.errors import Halt, TurnFailed
from graph.models.replies import answer_text, correction_for, tokens_used
from tests.graph.models.exchanges import PICTURE, PROMPT, answered, in_turn
from tests.support.model import raw, status, trickle, use


def completion(usage=None, **message):
    return raw({"choices": [{"message": message}], "usage": usage})


def calling(arguments, **fields):
    return completion(tool_calls=[{"function": {"name": "look_up", "arguments": arguments}, **fields}] * 2)


async def test_loosely_shaped_replies_are_read(connect):
    server, model = await connect(None)
    for reply in [
        calling({"item": "a"}),
        calling('"{\\"item\\": \\"a\\"}"', id=7),
        calling('{"item": "a"}', id="x"),
    ]:
        server.script = in_turn(reply, "Fine.")
        await model.call(answered(PROMPT, await model.call(PROMPT)))
        assert server.calls[-1].results == ["found a", "found a"]

    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]},
        {"type": "text", "text": "Fine."},
    ]
    for usage in [{"prompt_tokens": -1, "completion_tokens": -1}, {"prompt_tokens": None}, "none", []]:
        server.script = in_turn(completion(usage, content=parts))
        reply = await model.call(PROMPT)
        assert answer_text(reply) == "Fine."
        assert min(tokens_used(PROMPT, reply)) > 0

    counts = {"prompt_tokens": "10", "completion_tokens": 2.0, "total_tokens": 50}
    server.script = in_turn(completion(counts, content="Fine."), calling(""), calling("[1]"))
    assert tokens_used(PROMPT, await model.call(PROMPT)) == (10, 40)
    assert (await model.call(PROMPT)).tool_calls[0]["args"] == {}
    assert "valid JSON" in correction_for(await model.call(PROMPT))


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_errors_that_come_with_http_200_are_retried(connect, api):
    faults = [
        raw({"error": {"code": 429}}),
        raw([{"error": {"code": 503}}]),
        raw({"choices": []}),
        raw("<html>"),
    ]

    async def recovers(fault):
        _, model = await connect(in_turn(fault, "Fine."), api=api)
        return answer_text(await model.call(PROMPT))

    assert await asyncio.gather(*map(recovers, faults)) == ["Fine."] * 4


@pytest.mark.parametrize(
    ("is_refused", "words"),
    [
        (lambda call: "max_tokens" not in call.body, "Unknown field: max_completion_tokens"),
        (lambda call: call.system, "System role not supported"),
        (lambda call: "tool_choice" in call.body, "Unsupported param: tool_choice"),
        (
            lambda call: call.messages[-2]["content"] is None,
            "messages.2.content: Input should be a valid string",
        ),
        (lambda call: "reasoning" in call.messages[-2], "property 'reasoning' is unsupported"),
    ],
)
async def test_a_refused_part_of_a_request_is_changed_from_then_on(connect, is_refused, words):
    made = {"id": "a", "function": {"name": "look_up", "arguments": '{"item": "a"}'}}
    server, model = await connect(
        in_turn(completion(reasoning="Hm.", tool_calls=[made])), max_output_tokens=9
    )
    prompt = replace(answered(PROMPT, await model.call(PROMPT)), may_call_tools=False)
    server.script = lambda call: status(400, words) if is_refused(call) else "Fine."
    await asyncio.gather(model.call(prompt), model.call(prompt))
    count = len(server.calls)
    await model.call(prompt)

    assert len(server.calls) == count + 1
    assert "You are clerk" in server.calls[-1].text


async def test_the_true_cause_is_named(connect):
    server, model = await connect(None, retries=0)
    for fault, cause in [
        (
            raw({"error": {"type": "insufficient_quota", "code": "credit_balance_exhausted"}}, 429),
            "out of credit",
        ),
        (status(400, "Your credit balance is too low."), "out of credit"),
        (raw({"error": {"code": 402, "message": "Pay."}}), "out of credit"),
        (raw({"error": {"code": 429}}), "rate limit"),
        (raw({"error": "No model is loaded."}), "failed while answering.*No model is loaded"),
        (status(403, "Country, region, or territory not supported"), "region"),
        (status(403, "The project has no access to this model."), "denied access.*The project has no"),
        (
            raw([{"error": {"code": 400, "message": "API key not valid."}}], 400),
            "refused the API key.*SAMPLE_KEY",
        ),
        (raw([{"error": {"code": 400, "message": "Bad field."}}], 400), r"refused the request: Bad field\.$"),
        (status(404, "No endpoints found that support tool use."), "cannot call tools"),
        (status(400, "Range of input length should be [1, 30720]"), "too long"),
        (raw("<html>Welcome</html>"), "could not be read.*base_url"),
    ]:
        server.script = lambda call, fault=fault: fault
        with pytest.raises(TurnFailed, match=cause):
            await model.call(PROMPT)


async def test_an_account_without_credit_is_not_asked_again(connect):
    server, model = await connect(lambda call: status(429, error_code="insufficient_quota"))
    with pytest.raises(TurnFailed):
        await model.call(PROMPT)
    assert len(server.calls) == 1


@pytest.mark.parametrize("profile", ["openai", "anthropic"])
async def test_a_refused_connection_is_not_called_a_time_out(connect, profile):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        _, model = await connect(
            None, profile, base_url=f"http://127.0.0.1:{closed.getsockname()[1]}", retries=0
        )
        with pytest.raises(TurnFailed, match="connection was refused"):
            await model.call(PROMPT)


async def test_the_time_limit_holds_for_a_server_that_sends_blank_lines(connect):
    _, model = await connect(lambda call: trickle(), timeout="0.2s", retries=0)
    with pytest.raises(TurnFailed, match="did not answer in time"):
        await model.call(PROMPT)


async def test_our_own_errors_pass_through(connect):
    _, model = await connect(None)
    for kind in (TypeError, ValueError, TimeoutError, ConnectionRefusedError, Halt, GraphBubbleUp):

        async def send(chat, prompt, kind=kind):
            raise kind

        with pytest.raises(kind):
            await model.call(PROMPT, send)


@pytest.mark.parametrize(
    ("refusal", "is_blind"),
    [
        (status(400, "This model does not support parallel calls."), False),
        (status(400, "Image format not supported."), False),
        (status(400, "You uploaded an unsupported image."), False),
        (status(404, "No endpoints found that support image input"), True),
        (status(500, "image input is not supported - hint: provide the mmproj"), True),
    ],
)
async def test_only_a_lack_of_vision_turns_images_off(connect, refusal, is_blind):
    server, model = await connect(in_turn(refusal, use("look_up"), "Fine."))
    for _ in range(2):
        await model.call(replace(PROMPT, images=[PICTURE]))

    assert [bool(call.images) for call in server.calls] == [True, False, not is_blind]
