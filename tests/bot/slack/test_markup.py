import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.slack.markup import addresses_someone, mentioned_channels, mentioned_users, readable

NAMES = {"U1": "Ana &amp; Co", "C1": "sales", "S1": "ops"}


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<@U1> <@U1|old> <@U2|bob> <@W3>", "@Ana &amp; Co @Ana &amp; Co @bob @W3"),
        ("<#C1> <#C1|> <#C2|general> <#C3|>", "#sales #sales #general #C3"),
        ("<!here> <!channel|@channel> <!subteam^S1> <!subteam^S2|@web>", "@here @channel @ops @web"),
        ("<https://a.example/?x=1&amp;y=2>", "https://a.example/?x=1&y=2"),
        ("<https://a.example|R&amp;D notes>", "[R&D notes](https://a.example)"),
        ("<http://report.py|report.py>", "report.py"),
        ("<mailto:a@b.example|a@b.example> <mailto:c@d.example>", "a@b.example c@d.example"),
        ("<!date^1392734382^{date} at {time}|today>", "2014-02-18 14:39 UTC"),
        ("<!date^soon^{date}|next week>", "next week"),
        ("&lt;@U1&gt; &amp;lt; &quot; <b> a < b", "<@U1> &lt; &quot; <b> a < b"),
    ],
)
def test_markup_is_made_readable(markup, expected):
    assert readable(markup, NAMES) == expected


def test_mentions_are_listed_once_in_order():
    text = "<@U2> <#C2|x> <@W1|w> <@U2> &lt;@U3&gt; <#C1> <#C2>"
    assert mentioned_users(text) == ["U2", "W1"]
    assert mentioned_channels(text) == ["C2", "C1"]


def test_only_real_group_mentions_address_a_group():
    assert all(
        map(
            addresses_someone,
            ["Hi, <@U1>", "<!here>", "hi <!channel|channel>", "<!everyone>", "<!subteam^S1|@a>"],
        )
    )
    assert not any(map(addresses_someone, ["@here", "&lt;!here&gt;", "<!date^1^{date}|x>", "ask <@U1>"]))


@given(
    st.lists(st.sampled_from(["<", ">", "&", "amp;", "lt;", "@U1", "!here", "|", "https://a", " "])).map(
        "".join
    )
)
def test_whatever_a_person_types_comes_back_exactly(typed):
    assert readable(html.escape(typed, quote=False), NAMES) == typed
