import asyncio
import json
from dataclasses import replace

import pytest

from graph.errors import TurnFailed
from graph.models.chat import send_directly
from graph.models.replies import answer_text, correction_for, is_cut_off, tokens_used
from graph.text.framing import quote
from tests.graph.models.exchanges import (
    LEARNED_AT_FIRST,
    LOOK_UP,
    PICTURE,
    PROMPT,
    answered,
    followed,
    in_turn,
    streaming,
)
from tests.support.model import (
    PROFILES,
    commented,
    costing,
    failing_midway,
    malformed,
    refusing,
    slowly,
    together,
    truncated,
    use,
)

ONE_FOR_EACH_API = ["openai", "anthropic", "deepseek"]
SENDS = pytest.mark.parametrize(
    "send", [send_directly, streaming(), followed], ids=["whole", "streamed", "followed"]
)


def two_rounds(call):
    if not call.results:
        return commented("Looking.", together(use("look_up", item="a"), use("look_up", item="b")))
    return (
        use("look_up", item="c")
        if len(call.results) == 2
        else costing(" | ".join(call.results), 90, 7, cached=64)
    )


@SENDS
@pytest.mark.parametrize("profile", PROFILES)
async def test_a_tool_loop_sends_every_reply_back_as_it_came(connect, profile, send):
    server, model = await connect(two_rounds, profile, max_output_tokens=99)
    prompt = replace(PROMPT, images=[PICTURE])
    prompt = answered(prompt, await model.call(prompt, send))
    learned = list(server.objections)
    prompt = answered(prompt, await model.call(prompt, send))
    reply = await model.call(replace(prompt, may_call_tools=False), send)

    assert answer_text(reply) == "found a | found b | found c"
    assert (tokens_used(prompt, reply), reply.usage_metadata["input_token_details"]["cache_read"]) == (
        (90, 7),
        64,
    )
    assert server.objections == learned
    assert all(LEARNED_AT_FIRST.search(objection) for objection in learned)
    first, _, last = server.calls
    assert (last.agent, last.request, last.tools, last.used) == (
        "clerk",
        "Find it.",
        ["look_up"],
        ["look_up"] * 3,
    )
    assert last.images == [PICTURE["image_url"]["url"]]
    assert (first.may_call_tools, last.may_call_tools) == (True, False)
    assert last.messages[2]["tool_calls"][1]["id"] == server.profile.call_id.format(reply=1, index=1)
    assert "Looking." in last.text
    assert "unsent" not in json.dumps(last.body)
    assert last.body[server.profile.limit_name] == 99
    assert last.body.get("store") is (False if last.api == "responses" else None)
    assert bool(last.body.get("stream")) == (send is not send_directly)


async def test_any_provider_can_take_over_a_task_from_any_other(connect):
    models = [await connect(two_rounds, profile) for profile in PROFILES]
    for _, first in models:
        prompt = answered(PROMPT, await first.call(PROMPT))
        for server, second in models:
            assert (await second.call(prompt)).tool_calls[0]["args"] == {"item": "c"}
            if second is not first:
                assert not any(
                    mark in json.dumps(server.calls[-1].body) for mark in ("sealed", "signed", "Musing")
                )


async def test_thinking_that_a_changed_prompt_made_stale_is_left_out_of_that_call_only(connect):
    server, model = await connect(two_rounds, "anthropic")
    prompt = answered(PROMPT, await model.call(PROMPT))
    await model.call(replace(prompt, closing="Changed."))
    await model.call(prompt)

    assert ["signature" in json.dumps(call.body) for call in server.calls] == [False, False, True]


@SENDS
@pytest.mark.parametrize("profile", ONE_FOR_EACH_API)
async def test_a_cut_off_reply_a_refusal_and_an_odd_name_are_understood(connect, profile, send):
    script = in_turn(truncated("Half"), refusing("I will not."), use("look.up", item="a"), "Done.")
    server, model = await connect(script, profile)
    half, refusal, odd = [await model.call(PROMPT, send) for _ in range(3)]
    await model.call(answered(PROMPT, odd), send)

    assert (answer_text(half), is_cut_off(half)) == ("Half", True)
    assert (answer_text(refusal), is_cut_off(refusal), correction_for(refusal)) == (
        "I will not.",
        False,
        None,
    )
    assert server.calls[-1].used == ["look__up"]


@SENDS
async def test_commentary_is_kept_apart_from_the_answer(connect, send):
    _, model = await connect(lambda call: commented("Let me check.", "It is 4."), "openai")

    assert answer_text(await model.call(PROMPT, send)) == "It is 4."


@pytest.mark.parametrize("profile", ONE_FOR_EACH_API)
async def test_a_stream_arrives_as_it_is_written_and_is_never_taken_for_whole_if_it_is_not(connect, profile):
    heard = asyncio.Event()
    server, model = await connect(lambda call: slowly("One, ", heard, "two."), profile, retries=0)
    assert answer_text(await model.call(PROMPT, streaming(lambda text: text and heard.set()))) == "One, two."

    for how, cause in [("error", "failed"), ("cut", "broke off"), ("end", "broke off")]:
        server.script = in_turn(failing_midway("One, ", how=how))
        with pytest.raises(TurnFailed, match=cause):
            await model.call(PROMPT, streaming())

    server.script = in_turn(malformed("look_up", '{"item": "unfini'))
    assert "valid JSON" in correction_for(await model.call(PROMPT, streaming()))


@pytest.mark.parametrize(
    ("profile", "mark"), [("openai", "prompt_cache_breakpoint"), ("anthropic", "cache_control")]
)
async def test_the_next_turn_has_a_breakpoint_where_this_turns_history_ended(connect, profile, mark):
    server, model = await connect(lambda call: "Fine.", profile)
    said = [quote("said", f"Message {number}.") for number in range(6)]
    for length in (4, 6):
        await model.call(
            replace(PROMPT, opening=[*said[:length], quote("request", "Go.", at=f"10:0{length}")])
        )

    this, following = [
        (call.body.get("input") or call.body["messages"])[-1]["content"] for call in server.calls
    ]
    assert [block["text"] for block in this[:4]] == [block["text"] for block in following[:4]]
    assert [n for n, block in enumerate(this) if mark in block] == [1, 3]
    assert [n for n, block in enumerate(following) if mark in block] == [3, 5]
    assert following[6]["text"].startswith("<request")


@pytest.mark.parametrize("profile", ONE_FOR_EACH_API)
async def test_a_schema_with_alternatives_at_its_top_is_flattened(connect, profile):
    def way(kind, name):
        return {"properties": {"kind": {"const": kind}, name: {"type": "string"}}, "required": ["kind", name]}

    schema = {
        "type": "object",
        "oneOf": [way(1, "id"), {"$ref": "#/$defs/b"}],
        "$defs": {"b": way(2, "name")},
    }
    server, model = await connect(lambda call: "Fine.", profile)
    await model.call(
        replace(PROMPT, tools=[LOOK_UP | {"function": LOOK_UP["function"] | {"parameters": schema}}])
    )

    sent = server.calls[0].functions[0]["parameters"]
    assert (list(sent["properties"]), sent["required"]) == (["kind", "id", "name"], ["kind"])
    assert sent["properties"]["kind"] == {"anyOf": [{"const": 1}, {"const": 2}]}
    assert "oneOf" in schema


@pytest.mark.parametrize(
    ("profile", "effort"),
    [
        ("openai", {"reasoning": {"effort": "low"}}),
        ("anthropic", {"output_config": {"effort": "low"}}),
        ("deepseek", {"reasoning_effort": "low"}),
    ],
)
async def test_effort_extra_fields_and_headers_are_sent(connect, monkeypatch, profile, effort):
    monkeypatch.setenv("GATE", "sample-gate-secret")
    keys = {
        "headers": {"X-Team": "ops"},
        "headers_env": {"X-Gate": "GATE"},
        "extra_body": {"own": {"a": [1]}},
    }
    server, model = await connect(
        lambda call: call.headers["X-Gate"], profile, reasoning_effort="low", **keys
    )

    assert answer_text(await model.call(PROMPT)) == "[hidden]"
    [call] = server.calls
    assert (effort | {"own": {"a": [1]}}).items() <= call.body.items()
    assert call.headers["X-Team"] == "ops"


async def test_the_api_is_switched_to_one_that_the_server_has(connect):
    server, model = await connect(lambda call: "Fine.", "ollama", api="responses")
    await model.call(PROMPT)
    assert not model.chat.use_responses_api

    server, model = await connect(lambda call: "Fine.", "openai")
    server.profile = type(server.profile)()
    server.profile.apis = ("chat",)
    await model.call(PROMPT)
    assert server.calls[0].body["reasoning_effort"] == "none"
