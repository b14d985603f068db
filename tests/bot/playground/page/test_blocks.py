import json

from bot.playground.page.block_trees import Blocks
from bot.playground.page.text import Text
from bot.playground.slack import SlackStandIn
from bot.playground.slack.block_kit import accept_message_blocks


def plain(text):
    return {"type": "plain_text", "text": text}


def words(text, **style):
    return {"type": "text", "text": text, "style": style}


def line(*elements):
    return {"type": "rich_text_section", "elements": list(elements)}


def thumb(name):
    return {"text": plain(name), "value": name}


EVERY_KIND = [
    {"type": "header", "text": plain("Header")},
    {"type": "section", "text": {"type": "mrkdwn", "text": "*Section*"}, "fields": [plain("Field")]},
    {"type": "context", "elements": [plain("Context")]},
    {"type": "divider"},
    {"type": "markdown", "text": "## Markdown"},
    {
        "type": "table",
        "rows": [[{"type": "raw_text", "text": "Head"}], [{"type": "raw_text", "text": "Cell"}]],
    },
    {
        "type": "rich_text",
        "elements": [
            line(
                words("Bold", bold=True),
                {"type": "link", "url": "https://example.com", "text": "Link"},
                {"type": "user", "user_id": "U1"},
                {"type": "channel", "channel_id": "C1"},
                {"type": "emoji", "name": "eyes"},
                {"type": "date", "timestamp": 1000036800, "format": "{date_num}"},
            ),
            {"type": "rich_text_preformatted", "elements": [words("Code")]},
            {"type": "rich_text_quote", "elements": [words("Quote")]},
            {"type": "rich_text_list", "style": "ordered", "elements": [line(words("Item"))]},
        ],
    },
    {
        "type": "input",
        "label": plain("Choice"),
        "element": {"type": "static_select", "options": [thumb("One")]},
    },
    {"type": "actions", "elements": [{"type": "button", "text": plain("Button")}]},
    {
        "type": "context_actions",
        "elements": [
            {"type": "feedback_buttons", "positive_button": thumb("Up"), "negative_button": thumb("Down")}
        ],
    },
]


def drawn(blocks):
    slack = SlackStandIn()
    slack.url = "http://127.0.0.1:1/"
    return json.dumps(Blocks(Text(slack)).draw_all(blocks), ensure_ascii=False)


def test_every_kind_of_block_that_the_stand_in_accepts_is_drawn():
    tree = drawn(accept_message_blocks(EVERY_KIND))
    assert "cannot draw" not in tree
    expected = (
        "Header Section Field Context Markdown Head Cell Bold Link @U1 #C1 👀 2001-09-09 Code Quote Item"
    )
    assert [word for word in f"{expected} Choice One Button Up Down".split() if f'"{word}"' not in tree] == []


def test_an_unknown_block_is_shown_as_its_source():
    tree = drawn([{"type": "carousel", "title": "Round"}])
    assert "cannot draw “carousel”" in tree
    assert "Round" in tree
