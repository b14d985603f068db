import pytest
from langchain_core.messages import AIMessage

from graph.models.replies import answer_text, correction_for


@pytest.mark.parametrize(
    "text",
    [
        "musing\n</think>\n\nanswer",
        "musing</think> answer",
        "answer\n<think>\nan afterthought\n</think>",
        "<think>a</think>\n<think>b</think>answer",
        "<Thinking>musing</Thinking> answer",
        "<thought>musing</thought>answer",
        "<seed:think>musing</seed:think>answer",
        "[THINK]musing[/THINK]answer",
        "◁think▷musing◁/think▷answer",
        "I could write\n```py\nx\n```\nso.\n</think>\n\nanswer",
        "<think>musing</think><answer>answer</answer>",
        "<|begin_of_thought|>musing<|end_of_thought|><|begin_of_solution|>answer<|end_of_solution|>",
        "<|channel|>analysis<|message|>musing<|end|><|start|>assistant<|channel|>final<|message|>answer<|return|>",
        "<|channel>thought\nmusing<channel|>answer",
    ],
)
def test_reasoning_is_left_out(text):
    assert answer_text(AIMessage(text)) == "answer"


@pytest.mark.parametrize(
    "text",
    [
        "Qwen ends its reasoning with `</think>`, and calls with `<tool_call>{}`.",
        "The tag </think> ends it.",
        "It writes <think>...</think> first.",
        "Strip this:\n```\n<think>\nx\n</think>\n<tool_call>{}</tool_call>\n```",
        "Strip this:\n```\nx\n</think>\n```",
        '{"name": "Ada", "age": 36}',
        "<answer>4</answer>",
    ],
)
def test_an_answer_about_such_marks_stays_whole(text):
    assert (answer_text(AIMessage(text)), correction_for(AIMessage(text))) == (text, None)


@pytest.mark.parametrize(
    "text",
    [
        'Sure.\n<tool_call>\n{"name": "run_sql", "arguments": {}}\n</tool_call>',
        '[TOOL_CALLS]run_sql[ARGS]{"sql": "x"}',
        "<function=run_sql><parameter=sql>x</parameter></function>",
        '<|python_tag|>{"name": "run_sql"}',
        '{"name": "run_sql", "parameters": {"sql": "x"}}',
    ],
)
def test_a_call_left_in_text_is_asked_for_again(text):
    assert "as text" in correction_for(AIMessage(text))


def test_reasoning_that_never_ends_is_no_answer():
    assert "empty" in correction_for(AIMessage("<think>And so on"))
