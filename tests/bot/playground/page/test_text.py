import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.playground.page.text import Text
from bot.playground.slack import SlackStandIn

SLACK = SlackStandIn()
SLACK.url = "http://127.0.0.1:1/"
ADA, GENERAL = SLACK.add_user("Sample Ada"), SLACK.add_channel("general")
TEXT = Text(SLACK)
SAFE_TAGS = {"a", "span", "p", "br", "hr", "em", "strong", "s", "code", "pre", "blockquote", "ul", "ol", "li"}
SAFE_TAGS |= {"table", "thead", "tbody", "tr", "th", "td", "h1", "h2", "h3", "h4", "h5", "h6"}


def elements(nodes):
    for node in nodes:
        if isinstance(node, list):
            yield node
            yield from elements(node[2:])


def words(nodes):
    return "".join(node if isinstance(node, str) else words(node[2:]) for node in nodes)


@pytest.mark.parametrize(
    ("source", "tree"),
    [
        ("*a _b_* ~c~", [["strong", {}, "a ", ["em", {}, "b"]], " ", ["s", {}, "c"]]),
        ("run_sql and data_agent, 2*3*4", ["run_sql and data_agent, 2*3*4"]),
        ("`*a* &lt;`", [["code", {}, "*a* <"]]),
        ("a\n```\n*b*\n```\nc", ["a", ["pre", {}, "*b*"], "c"]),
        ("&gt; a\n&gt; b\nc", [["blockquote", {}, "a\nb"], "c"]),
        (":eyes: :+1: :no_such: 10:30:00", ["👀", " ", "👍", " ", ":no_such:", " 10", ":30:", "00"]),
        (f"{ADA}", [["span", {"class": "mention"}, "@Sample Ada"]]),
        (f"{GENERAL}", [["a", {"href": f"#{GENERAL.id}", "class": "mention"}, "#general"]]),
        ("<!date^1000036800^{date_num}|then>", ["2001-09-09"]),
        ("<javascript:alert(1)|here>", [["span", {}, "here"]]),
        (
            f"<{SLACK.url}archives/C1/p2000002?thread_ts=1.000001&amp;cid=C1|card>",
            [["a", {"href": "#C1/1.000001/2.000002"}, "card"]],
        ),
    ],
)
def test_mrkdwn_is_drawn(source, tree):
    assert TEXT.mrkdwn(source) == tree


def test_markdown_has_headings_lists_tables_and_code_but_no_html_or_images():
    tree = TEXT.markdown(
        "# T\n- a\n\n|h|\n|-:|\n|1|\n\n```\nx\n```\n<b>y</b> ![alt](https://example.com/a.png)"
    )
    tags = " ".join(node[0] for node in elements(tree))
    assert tags == "h1 ul li table thead tr th tbody tr td pre p a"
    assert words(tree).endswith("<b>y</b> alt")


def test_typing_becomes_slack_markup():
    assert TEXT.typed(
        "@tower ask @Sample Ada in #general <!here> a@example.com https://example.com/?a&b."
    ) == (
        f"{SLACK.bot} ask {ADA} in {GENERAL} &lt;!here&gt; <mailto:a@example.com|a@example.com> "
        "<https://example.com/?a&amp;b>."
    )


def test_a_message_is_edited_as_it_was_typed():
    typed = "@Tower ask @Sample Ada in #general <!here> & a@example.com https://example.com/?a&b."
    assert TEXT.as_typed(TEXT.typed(typed)) == typed


@given(st.text("ab <>&;@#!/|ltg"))
def test_typing_without_formatting_marks_is_shown_as_typed(typed):
    assert words(TEXT.mrkdwn(TEXT.typed(f"x{typed}"))) == f"x{typed}"


PIECES = [
    "<",
    ">",
    "|",
    "*",
    "**",
    "_",
    "`",
    "```",
    "\n",
    "[a](",
    "![a](",
    ")",
    "javascript:x",
    "data:x",
    " ",
]
PIECES += ["https://a", "<script>", "<img src=x onerror=y>", "<!date^9999999999^{time}>", "&lt;", "- ", "# "]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_text_yields_a_tag_or_link_that_could_run(source):
    for tag, attributes, *_ in elements(TEXT.mrkdwn(source) + TEXT.markdown(source)):
        assert tag in SAFE_TAGS
        assert attributes.keys() <= {"class", "start", "href", "title", "target", "rel"}
        assert attributes.get("href", "https://").startswith("https://")


def test_deep_nesting_is_flattened():
    assert words(TEXT.markdown("*" * 5000 + "deep" + "*" * 5000)) == "deep"
