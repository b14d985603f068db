"""What may be shown of a reply that is still being written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from bot.views.markdown import split_markdown
from graph.models.chat import send_directly
from graph.models.replies import answer_so_far, answer_text
from graph.text import secrets
from tests.graph.models.exchanges import PROMPT, in_turn
from tests.support.model import commented, failing_midway, raw, slowly, status, use

SECRETS = ("sk-ZZ1-sample-key", "ZZ two words 密钥.")
WORDS = [
    *("Sales ", "rose.", " ", "\n", "\n\n", "- ", "**by 4%**", "销售额上升。", "`code` ", "a < b ", "[1] "),
    *("<!here>", "@channel", "<@U0OTHER>", "<!subteam^S1|team>", "&lt;!everyone&gt;", "<|return|>"),
    *("![a chart](https://example.com/a.png)", "\n<think>ZZ more</think>\n", *SECRETS),
]
REASONING = [
    *("", "<think>ZZ one. ZZ two.</think>\n", "[THINK]ZZ one.[/THINK]", "analysisZZ one. assistantfinal"),
    "<|channel|>analysis<|message|>ZZ one. <|end|><|start|>assistant<|channel|>final<|message|>",
    "ZZ one. ZZ two.\n</think>\n",
]


@pytest.fixture(autouse=True)
def concealed(monkeypatch):
    monkeypatch.setattr(secrets, "_secrets", set(SECRETS))


@given(st.sampled_from(REASONING), st.lists(st.sampled_from(WORDS), max_size=8))
def test_wherever_a_reply_is_cut_it_shows_only_the_start_of_the_whole_answer(reasoning, words):
    reply = reasoning + "So " + "".join(words)
    [whole] = split_markdown(answer_text(AIMessage(reply)), people=())
    texts = {answer_so_far(reply[:end], begins_in_reasoning=reply[0] == "Z") for end in range(len(reply) + 1)}
    for text in texts:
        assert "ZZ" not in text
        assert whole.startswith("".join(split_markdown(text, people=())))
    assert "So" in texts


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Sales rose by fo", "Sales rose by"),
        ("Sales rose.", "Sales rose."),
        ("销售额上升", "销售额上升"),
        ("See [the first thread](https://exa", "See"),
        ("Here it is: {{note:data-1}} and more ", "Here it is:"),
        ('I will look. <tool_call>\n{"name": "a", ', "I will look."),
        ('{"name": "look_up", "argu', ""),
        ("<think>a</think><answer>It is 4. ", "It is 4."),
    ],
)
def test_what_waits_for_more(written, shown):
    assert answer_so_far(written) == shown


async def follow(model):
    """The reply, and what each attempt now shows."""
    readers = []

    def watch(read):
        read()
        readers.append(read)

    reply = await model.call(PROMPT, send_directly, watch)
    return answer_text(reply), [read() for read in readers]


@pytest.mark.parametrize("profile", ["openai", "anthropic", None])
async def test_a_reply_that_is_whole_before_anyone_looks_has_no_draft(connect, profile):
    _, model = await connect(in_turn(slowly("Uno, ", "dos.")), profile)
    readers = []
    assert answer_text(await model.call(PROMPT, send_directly, readers.append)) == "Uno, dos."
    assert [read() for read in readers] == [""]


@pytest.mark.parametrize("profile", ["openai", "anthropic", None])
async def test_text_is_taken_back_after_a_failure_or_before_a_call(connect, profile):
    replies = failing_midway("One, ", "tw"), slowly("Uno, ", "dos."), commented("Looking. ", use("look_up"))
    _, model = await connect(in_turn(*replies), profile)
    assert await follow(model) == ("Uno, dos.", ["", "Uno, dos."])
    assert not any((await follow(model))[1])


async def test_a_server_that_cannot_stream_still_answers(connect):
    whole = raw({"choices": [{"message": {"content": "Whole."}, "finish_reason": "stop"}]})
    refusal = status(400, "Your organization must be verified to stream this model.", param="stream")
    server, model = await connect(in_turn(whole, refusal, "Plain.", "Again."))
    assert [(await follow(model))[0] for _ in range(3)] == ["Whole.", "Plain.", "Again."]
    assert [bool(call.body.get("stream")) for call in server.calls] == [True, True, False, False]


async def test_a_model_that_may_begin_in_its_reasoning_shows_nothing_until_that_is_ruled_out(connect):
    _, suspect = await connect(in_turn("One.", "Two."), name="qwen3-32b")
    assert [await follow(suspect) for _ in range(2)] == [("One.", [""]), ("Two.", ["Two."])]
    _, other = await connect(in_turn("Hm.</think>One.", "Hm, no end.", "Hm.</think>Three."))
    assert [(await follow(other))[1] for _ in range(3)] == [["One."], [""], ["Three."]]
