import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graph.agents.json_routing import Unusable, read_decision
from graph.errors import TurnFailed
from graph.turn import Answer
from tests.support.model import truncated

CHOICES = {"doc_agent": "task"}
WITHOUT_TOOLS = """
[model]
routing = "json"
[teams.main]
members = ["poet", "code_agent"]
[agents.poet]
description = "Writes verse."
[agents.code_agent]
model = "tool-caller"
"""


@pytest.mark.parametrize(
    ("reply", "meaning"),
    [
        ('{"next": "doc_agent"}', ("doc_agent", {"task": "", "final": False})),
        (
            'Sure {really}:\n```json\n{"next": " Doc_Agent", "task": "a {b}", "final": true}\n```\nDone.',
            ("doc_agent", {"task": "a {b}", "final": True}),
        ),
        ("Just an answer.", "Just an answer."),
        ("{{note:poet-3f2a1b}}", "{{note:poet-3f2a1b}}"),
        ('Use `{"a": 1}` here.', 'Use `{"a": 1}` here.'),
        ('{"answer": "Hi\nthere"}', "Hi\nthere"),
        ('{"next": null, "answer": 42}', "42"),
        ('{"next": "FINISH"}', ""),
        ('```json\n{"mood": "glad", "answer": "Hi"}\n```', "Hi"),
        ('So: {"why": "prose", "next": "doc_agent"}', ("doc_agent", {"task": "", "final": False})),
    ],
)
def test_decisions_are_read_from_fences_and_prose(reply, meaning):
    assert read_decision(reply, CHOICES) == meaning


@pytest.mark.parametrize(
    "sample", ['{"question": "2+2", "answer": "4"}', '```json\n{"items": [], "next": null}\n```']
)
def test_json_that_an_answer_quotes_is_no_decision(sample):
    reply = f"Use this format: {sample}"
    assert read_decision(reply, CHOICES) == reply


@pytest.mark.parametrize(
    "reply",
    ['{"next": "nobody"}', '{"next": "doc_agent", "task": "cut', '{"answer": "open', "{'next': 1}", "{}"],
)
def test_nonsense_is_told_the_valid_names(reply):
    with pytest.raises(Unusable, match="doc_agent"):
        read_decision(reply, CHOICES)


@given(st.text(), st.text(alphabet=st.characters(categories=["L", "P", "Zs"]), min_size=1))
def test_any_task_survives_any_prose_after_it(prose, task):
    reply = f"Here: {json.dumps({'next': 'doc_agent', 'task': task})}{prose}"
    assert read_decision(reply, CHOICES) == ("doc_agent", {"task": task, "final": False})


async def test_a_model_without_tool_calling_is_never_sent_tools_and_reads_notes_in_its_prompt(office):
    listing = "print('line')\n" * 400 + "done"

    def script(call):
        if call.agent != "main":
            return listing if call.agent == "code_agent" else "A poem."
        return ['{"next": "code_agent"}', '{"next": "poet", "task": "Rhyme."}', "All done."][
            len(call.results)
        ]

    await office.open(script, WITHOUT_TOOLS)

    assert await office.ask("Code, then a poem.") == Answer("All done.", ("code_agent", "poet"))
    assert office.model.calls_by("code_agent")[0].task == "Code, then a poem."
    assert listing in office.model.calls_by("poet")[0].prompt
    assert '{"next": "poet"' in office.model.calls[0].system
    for call in office.model.calls:
        assert bool(call.tools) == (call.model == "tool-caller")
        assert not call.used


async def test_nonsense_is_retried_once(office):
    await office.open(
        lambda call: "Hello." if "no such member" in call.text else '{"next": "x"}', WITHOUT_TOOLS
    )
    assert (await office.ask()).text == "Hello."

    office.model.script = lambda call: '{"next": "x"}'
    with pytest.raises(TurnFailed, match="no usable reply"):
        await office.ask()
    assert len(office.model.calls) == 4


async def test_an_answer_that_reaches_the_output_limit_is_shown_as_far_as_it_got(office):
    await office.open(lambda call: truncated('```json\n{"answer": "Cut\nshort \\'), WITHOUT_TOOLS)

    assert (await office.ask()).text.startswith("Cut\nshort")
    assert len(office.model.calls) == 1


async def test_finish_gives_the_members_result(office):
    def script(call):
        return "A poem." if call.task else json.dumps({"next": "FINISH" if call.results else "poet"})

    await office.open(script, WITHOUT_TOOLS)

    assert await office.ask() == Answer("A poem.", ("poet",))


async def test_memories_can_be_saved_without_tools(office):
    await office.open(
        lambda call: "Noted." if call.results else '{"next": "remember", "task": "we use euros"}',
        WITHOUT_TOOLS,
    )
    await office.ask("Remember that we use euros")

    assert list(office.host.told.values()) == ["Remembered for this channel: “we use euros”"]
