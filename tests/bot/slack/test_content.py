import json

from hypothesis import given
from hypothesis import strategies as st

from bot.slack.markup import mentioned_users, readable
from bot.slack.message_content import files_in, message_text
from tests.support.shared import DATA, needs_shared_data


def words(text, **style):
    return {"type": "text", "text": text, "style": style}


def section(*spans, kind="section"):
    return {"type": f"rich_text_{kind}", "elements": list(spans)}


def rich(*elements):
    return {"type": "rich_text", "elements": list(elements)}


def mrkdwn(text):
    return {"type": "mrkdwn", "text": text}


def test_rich_text_keeps_its_layout_and_is_said_once():
    steps = {
        "type": "rich_text_list",
        "style": "ordered",
        "elements": [
            section(words("one")),
            section({"type": "link", "url": "https://a.example", "text": "two"}),
        ],
    }
    block = rich(
        section(
            {"type": "user", "user_id": "U1"}, words(" look ", bold=True), {"type": "emoji", "name": "eyes"}
        ),
        steps,
        {
            "type": "rich_text_list",
            "indent": 1,
            "elements": [section({"type": "channel", "channel_id": "C1"})],
        },
        section(words("wise\nwords"), kind="quote"),
        section(words("a < b"), kind="preformatted"),
    )
    start = "<@U1> *look* :eyes:\n1. one\n2. <https://a.example|two>\n"
    text = start + "    ◦ <#C1|x>\n&gt; wise\n&gt; words\n```a &lt; b```"
    assert message_text({"text": text, "blocks": [block]}) == (
        start + "    • <#C1|x>\n&gt; wise\n&gt; words\n```\na &lt; b\n```"
    )


def test_a_mention_typed_as_text_is_not_a_mention():
    assert mentioned_users(message_text({"blocks": [rich(section(words("<@U1>")))]})) == []


def test_an_apps_blocks_are_all_read():
    message = {
        "text": "Alert for <@U1>",
        "blocks": [
            {"type": "header", "text": {"type": "plain_text", "text": "Disk > 90%"}},
            {"type": "section", "text": mrkdwn("*db-1*"), "fields": [mrkdwn("Free: 2 GB")]},
            {"type": "divider"},
            {"type": "markdown", "text": "Run `a && b`, <@U1>"},
            {
                "type": "table",
                "rows": [[{"type": "raw_text", "text": "Host"}], [rich(section(words("db-1")))]],
            },
            {"type": "context", "elements": [mrkdwn("2 min ago"), {"type": "image", "alt_text": "graph"}]},
            {"type": "actions", "elements": [{"type": "button", "text": mrkdwn("Mute")}]},
        ],
    }
    assert readable(message_text(message), {"U1": "Ana"}).split("\n") == [
        *["Alert for @Ana", "Disk > 90%", "*db-1*", "Free: 2 GB", "Run `a && b`, @Ana"],
        *["| Host |", "| --- |", "| db-1 |", "2 min ago", "[image: graph]"],
    ]


def test_notification_text_that_only_starts_the_blocks_is_dropped():
    message = {"text": "Sales Up 4%…", "blocks": [{"type": "markdown", "text": "# Sales\nUp **4%** in June"}]}
    assert message_text(message) == "# Sales\nUp **4%** in June"


def test_legacy_attachments_are_read_with_their_fields():
    attachment = {
        "fallback": "Build failed",
        "pretext": "CI",
        "title": "Build failed",
        "title_link": "https://ci.example/7",
        "fields": [{"title": "Tests", "value": 3}],
    }
    assert message_text({"attachments": [attachment, {"fallback": "Only this"}]}) == (
        "CI\n<https://ci.example/7|Build failed>\nTests: 3\nOnly this"
    )


def test_a_forwarded_message_is_quoted_under_its_author_and_brings_its_files():
    original = {"blocks": [rich(section(words("Q2 is final")))], "files": [{"id": "F3"}]}
    forwarded = {
        "is_share": True,
        "author_name": "Sample Member",
        "text": "Q2 is final",
        "fallback": "[June 1st] sample: Q2 is final",
        "message_blocks": [{"message": original}],
        "files": [{"id": "F2"}, {"id": "F1"}],
    }
    message = {"text": "True?", "files": [{"id": "F1"}], "attachments": [forwarded]}
    assert message_text(message) == "True?\nForwarded from Sample Member:\n&gt; Q2 is final"
    assert [file["id"] for file in files_in(message)] == ["F1", "F2", "F3"]


FIELDS = ["text", "blocks", "elements", "fields", "rows", "files", "id", "style", "indent", "message_blocks"]
KINDS = ["rich_text_section", "rich_text_list", "table", "markdown", "mrkdwn", "button", "image", "date"]
ODD_VALUES = st.recursive(
    st.sampled_from([None, True, -1, 2.5, "", "a <b>", "<!date^99999999999999999^x>"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.builds(
            lambda kind, fields: {"type": kind, **fields},
            st.sampled_from(KINDS),
            st.dictionaries(st.sampled_from(FIELDS), inner, max_size=3),
        )
    ),
    max_leaves=8,
)


@given(ODD_VALUES)
def test_odd_shapes_never_hide_the_text(odd):
    message = {"text": "hello", "blocks": [odd], "attachments": [odd], "files": odd}
    assert "hello" in readable(message_text(message), {})
    assert all(file["id"] is not None for file in files_in(message))


@needs_shared_data
def test_recorded_messages_read_as_their_text():
    paths = sorted((DATA / "slack-bolt-payloads").glob("message_*.json"))
    assert paths
    for path in paths:
        event = json.loads(path.read_text())["event"]
        message = event.get("message") or event.get("previous_message") or event
        assert message_text(message) == message["text"]
        assert files_in(message) == message.get("files", [])


def test_a_group_keeps_the_name_that_only_the_text_has():
    typed = rich(section({"type": "usergroup", "usergroup_id": "S1"}, words(" is on call")))
    message = {"client_msg_id": "1", "text": "<!subteam^S1|@night-shift> is on call", "blocks": [typed]}
    assert readable(message_text(message), {}) == "@night-shift is on call"


def test_cells_keep_their_columns_and_charts_choices_and_tasks_their_values():
    cells = [{"type": "raw_text", "text": "a|b"}, None, mrkdwn("<https://example.com|c>")]
    done, open_ = {"text": mrkdwn("Tag")}, {"text": mrkdwn("Ship")}
    series = {"name": "Sales", "data": [{"label": "May", "value": 0}]}
    blocks = [
        {"type": "table", "rows": [cells]},
        {"type": "data_visualization", "title": "Trend", "chart": {"series": [series]}},
        {"type": "checkboxes", "options": [done, open_], "initial_options": [done]},
        {"type": "task_card", "title": "Deploy", "status": "error"},
    ]
    assert readable(message_text({"blocks": blocks}), {}).split("\n") == [
        *["| a\\|b |  | [c](https://example.com) |", "| --- | --- | --- |"],
        *["Trend", "Sales May: 0", "[x] Tag", "[ ] Ship", "[error] Deploy"],
    ]
