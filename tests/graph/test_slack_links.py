import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from graph.models.replies import answer_so_far
from graph.text.slack_links import REMOVED, before_unknown, vouched_for_by, without_unknown

REAL = "https://acme.slack.com/archives/C0LAUNCH/p1700000000000100"
REPLY = f"{REAL}?thread_ts=1700000000.000001&cid=C0LAUNCH"
MADE_UP = "https://acme.slack.com/archives/C0LAUNCH/p1700000000000999"
KNOWN = vouched_for_by(f"- {REPLY} Sample Member: we ship")

SPELLINGS = [
    MADE_UP,
    MADE_UP.removeprefix("https://"),
    MADE_UP.replace("/archives", r"\/archives"),
    MADE_UP.replace("/", "&#47;"),
    MADE_UP.replace("archives", "%61rchives"),
    MADE_UP.replace("acme.slack.com", "acme-slack.example"),
    f"{REAL}?thread_ts=1700000000.000999",
    "https://app.slack.com/client/T1/C0999",
    "slack://channel?id=C0999",
]
FRAMES = [
    "{}",
    "[source]({})",
    "[source](<{}>)",
    "<{}|source>",
    "<{}>",
    "**{}**.",
    "见{}。",
    "\n\n[a]: {}\n\n[a]",
]


@pytest.mark.parametrize(
    "text",
    [
        f"We ship ([#launch]({REPLY})), see {REAL}, and **{REPLY.replace('&', '&amp;')}**.",
        "See https://api.slack.com/methods, https://slack.com/help/1 and https://example.com/archives/Design.",
        "Sign in at acme.slack.com, and look in /archives/CSV and/or R&D.",
    ],
)
def test_known_links_and_other_addresses_stay(text):
    assert without_unknown(text, KNOWN) == before_unknown(text, KNOWN) == text


def test_the_label_of_a_made_up_link_stays():
    assert without_unknown(f"Friday [#launch]({MADE_UP}).", KNOWN) == f"Friday #launch ({REMOVED})."


@given(st.lists(st.tuples(st.sampled_from(FRAMES), st.sampled_from([REPLY, *SPELLINGS])), max_size=4))
def test_no_made_up_link_is_shown_in_the_answer_or_while_it_is_written(links):
    text = " and ".join(frame.format(link) for frame, link in links)

    shown = without_unknown(text, KNOWN)

    assert "999" not in shown
    assert shown.count(REPLY) == text.count(REPLY)
    assert 'href="unverified' not in MarkdownIt().render(shown)
    for length in range(0, len(text) + 1, 7):
        assert "999" not in before_unknown(answer_so_far(text[:length]), KNOWN)
