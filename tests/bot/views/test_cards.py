"""Whatever the arguments and steps hold, Slack takes the card, and it pings nobody of their choosing."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.notices import Progress, StepRecord
from bot.notices.cards import Approval, Policy, Proposal
from bot.playground.slack import content
from bot.playground.slack.block_kit import accept_message_blocks, accept_view
from bot.views import approval_modals, long_text
from bot.views.approval_card import approval_card
from bot.views.blocks import reveal_hidden
from bot.views.progress import progress_card

NOW = datetime(2026, 1, 1, tzinfo=UTC)
pieces = st.sampled_from(
    ["<!channel>", "<@U0OTHER>", "@here", "&", "```", "\n", '"', "\u202e", "😀", "价", "a "]
)
hostile = st.builds(
    lambda parts, times: "".join(parts) * times, st.lists(pieces, max_size=4), st.sampled_from([1, 900])
)
values = st.one_of(hostile, st.integers(), st.booleans(), st.lists(hostile, max_size=2))


def approval(arguments, schema=None, **more):
    return Approval(
        thread_id="T1:C1:1.0",
        run_id=1,
        call_id="call",
        requester="U0ASKER",
        proposal=Proposal(
            tool="tool", path=("agent",), arguments=arguments, argument_schema=schema or {}, **more
        ),
        policy=Policy(approvers=("requester",), quorum=1, allow_requester=True),
        expires_at=NOW,
    )


@settings(max_examples=60)
@given(st.dictionaries(hostile, values, max_size=20), hostile)
def test_any_arguments_give_a_valid_card_and_modals(arguments, fact):
    card = approval(arguments, facts=(fact,), editor="U0ASKER", previous_arguments={})
    message = approval_card(card)
    accept_message_blocks(message["blocks"])
    assert content.pings(message["text"], message["blocks"], link_names=False) == {"U0ASKER"}
    accept_view(long_text.arguments(card, 0), "modal")
    if arguments:
        accept_view(approval_modals.editor(card), "modal")


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from(["tool", "delegation"]), hostile), min_size=1, max_size=5),
    st.integers(1, 40),
)
def test_any_steps_give_a_valid_progress_card(kinds, repeats):
    steps = [
        StepRecord(
            id=str(n),
            parent_id=str(n - 1),
            kind=kind,
            name="a_long_name_" * 4,
            detail=text,
            state="working",
            started_at=NOW,
        )
        for n, (kind, text) in enumerate(kinds * repeats)
    ]
    message = progress_card(Progress(run_id=1, state="failed", steps=steps, started_at=NOW, ended_at=NOW))
    accept_message_blocks(message["blocks"])
    assert not content.pings(message["text"], message["blocks"], link_names=False)
    assert "⏳" not in content.shown(message["blocks"])


@pytest.mark.parametrize("text", ["a\tb\r\nc", "❤️‍🔥 👩‍💻", "می‌خواهم", "价格"])
def test_ordinary_text_is_shown_as_it_is(text):
    assert reveal_hidden(text) == text


@pytest.mark.parametrize("hidden", ["\u202e", "\U000e0101", "\U000e0041", "\u200d", "\u3164", "\r", "\u2028"])
def test_what_could_hide_text_is_spelt_out(hidden):
    assert reveal_hidden(f"a{hidden}b") == f"a⟦U+{ord(hidden):04X}⟧b"


def test_an_empty_list_is_shown_in_words():
    assert "attachments\n(none)" in content.shown(approval_card(approval({"attachments": []}))["blocks"])


def test_the_editor_reads_each_kind_of_field_back():
    schema = {
        "properties": {
            "count": {"type": "integer"},
            "urgent": {"type": "boolean"},
            "size": {"enum": ["S", "L"]},
            "files": {"type": "array", "items": {"type": "string"}},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
            "body": {"type": "string"},
        }
    }
    card = approval({"count": 1, "urgent": False, "note": "old", "body": "as it was\n"}, schema)
    typed = [
        {"value": "12"},
        {"selected_option": {"value": "0"}},
        {"selected_option": {"value": "1"}},
        {"value": "a.csv\n b.csv\n"},
        {"value": None},
        {"value": "as it was"},
    ]
    inputs = [block for block in approval_modals.editor(card)["blocks"] if block["type"] == "input"]
    answers = {block["block_id"]: {"value": answer} for block, answer in zip(inputs, typed, strict=True)}
    assert approval_modals.edited_arguments(card, answers) == {
        "count": 12,
        "urgent": True,
        "size": "L",
        "files": ["a.csv", "b.csv"],
        "body": "as it was\n",
    }
