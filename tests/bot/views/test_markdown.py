import html
import json
import random
import re

import pytest
from markdown_it import MarkdownIt

from bot.views.markdown import plain_excerpt, split_markdown

PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")
STANDALONE = {"heading_open", "table_open", "hr", "fence", "code_block"}
PING = re.compile(
    r"<!(here|channel|everyone|subteam)|<@(?!UANA[|>])\w|(?<![a-z0-9])@(here|channel|everyone)(?![a-z0-9])",
    re.IGNORECASE | re.ASCII,
)


def split(text):
    return split_markdown(text, people=["UANA"])


def tokens(part, kind):
    return [token for token in PARSER.parse(part) if token.type == kind]


def assert_slack_accepts(part):
    parsed = PARSER.parse(part)
    assert part.strip()
    assert len(json.dumps(part, ensure_ascii=False)) <= 10_002
    assert 2 * sum(token.type in STANDALONE for token in parsed) + 1 <= 45
    assert sum(token.type == "tr_open" for token in parsed) <= 100


def assert_pings_nobody(part):
    for reading in (part, html.unescape(part), html.unescape(html.unescape(part)), part.replace("\\", "")):
        assert not PING.search(reading)


@pytest.mark.parametrize(
    "text",
    [
        "# Title\n\n- one\n- two\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n> quoted",
        "```html\n<!DOCTYPE html>\n<!-- note -->\n![a](b) vec![1] [x][y]\n```",
        "`a < b && c`, `tags <@ ARRAY[1]`, `![a](b)` and vec![1]",
        "[docs](https://example.com/a?b=1&c=2) <https://example.com> https://example.com/@ana",
        "Write to ana@here.com or ask @channelside, <@UANA> or <@UANA|Ana> in <#C1>.",
        "A footnote[^1]\n\n[^1]: Ibid.",
    ],
)
def test_ordinary_markdown_is_unchanged(text):
    assert split(text) == [text]


def test_a_blank_answer_has_no_parts():
    assert split(" \n\n") == []


@pytest.mark.parametrize(
    "ping",
    [
        *["<!channel>", "<!here|@here>", "<!EVERYONE>", "<!subteam^S1|@ops>", "<@UBOB>", "<@UBOB|Ana>"],
        *[
            "<@UANAX>",
            "<@UANA|<@UBOB>>",
            "@here",
            "_@channel_",
            "(@everyone)",
            "`<!here>`",
            "```\n@here\n```",
        ],
        *["&lt;!channel&gt;", "&#60;&#x21;here>", "&amp;lt;@UBOB&amp;gt;", "&commat;here", "@&#104;ere"],
        *[r"\<\!channel\>", "[x](https://example.com/)@here"],
    ],
)
def test_pings_are_defused_and_stay_legible(ping):
    (part,) = split(ping)
    assert_pings_nobody(part)
    assert part.replace("\N{ZERO WIDTH SPACE}", "") == ping


def test_an_address_that_looks_like_a_ping_still_works():
    assert split("https://example.com/@channel/about") == ["https://example.com/%40channel/about"]


def test_a_cut_cannot_make_a_ping():
    for shift in range(20):
        for part in split("x" * shift + "a@herex" * 1_500):
            assert_pings_nobody(part)


def test_images_become_links():
    text = (
        "![chart](https://a.example/c.png) ![](https://a.example/d.png) Wow!![e][e]\n\n[e]: https://e.example"
    )
    assert split(text) == [
        "[chart](https://a.example/c.png) [image](https://a.example/d.png) Wow! [e](https://e.example)"
    ]


def test_a_badge_keeps_its_link():
    assert split("[![build](https://a.example/b.svg)](https://ci.example)") == ["[build](https://ci.example)"]


def test_reference_links_work_in_every_part():
    paragraph = "See [the guide][Guide] and [guide]. " + "word " * 1_000
    parts = split("\n\n".join([paragraph] * 3) + '\n\n[guide]: https://example.com/a_(b) "The title"')
    assert len(parts) == 3
    for part in parts:
        assert PARSER.render(part).count('<a href="https://example.com/a_%28b%29" title="The title">') == 2


def test_a_block_that_fits_a_message_is_not_cut_and_keeps_its_heading():
    code = "## Code\n\n```python\n" + "x = 1\n" * 1_000 + "```"
    assert split("word " * 1_000 + "\n\n" + code)[1] == code


@pytest.mark.parametrize(
    ("lead", "indent"), [("", ""), ("", "> "), ("1. First\n   - Second\n", "     "), ("> - Item\n", ">   ")]
)
def test_long_code_keeps_its_fence_language_and_indentation(lead, indent):
    code = "".join(f'    print("{number}")\n```\n' for number in range(1_200))
    fenced = "".join(indent + line for line in f"````python\n{code}````\n".splitlines(keepends=True))
    parts = split(lead + fenced + "\nAfter.")
    fences = [fence for part in parts for fence in tokens(part, "fence")]
    assert len(fences) == len(parts) > 2
    assert {fence.info for fence in fences} == {"python"}
    assert "".join(fence.content for fence in fences) == code
    assert all(part.count("````") == 2 for part in parts)


def test_one_endless_line_of_code_stays_code():
    parts = split("```json\n" + '"a",' * 8_000 + "\n```")
    assert "".join(tokens(part, "fence")[0].content.strip() for part in parts) == '"a",' * 8_000


def test_a_long_table_repeats_its_header():
    rows = [f"| {number} | x |" for number in range(250)]
    parts = [part.split("\n") for part in split("\n".join(["| n | v |", "|--:|---|", *rows]))]
    assert [part[:2] for part in parts] == [["| n | v |", "|--:|---|"]] * 3
    assert [row for part in parts for row in part[2:]] == rows


def test_a_table_too_wide_for_slack_is_shown_as_code():
    table = "|a" * 21 + "|\n" + "|-" * 21 + "|\n" + "|1" * 21 + "|"
    assert split(table) == [f"```\n{table}\n```"]


def test_a_long_nested_list_stays_a_list():
    parts = split("- Outer\n" + "".join(f"    - item {number}\n" for number in range(1_500)))
    assert len(parts) > 1
    assert not any(tokens(part, "code_block") for part in parts)


@pytest.mark.parametrize("sentence", ["This is one sentence. ", "这是一个句子。"])
def test_a_long_paragraph_is_cut_between_sentences(sentence):
    parts = split(sentence * 2_000)
    assert "".join(parts) == sentence * 2_000
    assert all(part.endswith(sentence) for part in parts)


def test_one_address_used_many_times_cannot_multiply_the_answer():
    parts = split("[a] " * 2_000 + "\n\n[a]: https://example.com/" + "x" * 5_000)
    assert sum(map(len, parts)) < 130_000


def test_the_excerpt_is_one_plain_line():
    answer = "# Sales\n\nUp **4%** in\n[June](https://example.com) &amp; `Q2`.\n\n- a < b\n\n```\nx = 1\n```"
    assert plain_excerpt(answer, 100) == "Sales Up 4% in June & Q2. a < b x = 1"
    assert plain_excerpt(answer, 8) == "Sales U…"
    assert_pings_nobody(plain_excerpt("@**here** <!channel>", 100))


SCRAPS = [
    *[
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        " ",
        "    ",
        "\t",
        "> ",
        "- ",
        "1. ",
        "# ",
        "---\n",
        "===\n",
        "|",
        "`",
        "\\",
    ],
    *["```\n", "```py\n", "~~~~\n", "|a|b|\n|-|-|\n", "|1|2|\n", '"', "😀", "字。", "\x00", "\x07", "\ud800"],
    *["<", "!", "@", "here", "<!channel>", "<@UANA>", "<@UBOB>", "&lt;", "&amp;", "[", "](", ")", "![", ". "],
]


@pytest.mark.parametrize("seed", range(25))
def test_any_text_is_split_safely_with_nothing_lost(seed):
    generator = random.Random(seed)
    words, text = [], ""
    while len(text) < 15_000:
        run = "".join(generator.choices(SCRAPS, k=generator.randint(1, 4)))
        words.append(f"w{len(words)}w")
        text += run * generator.choice([1] * 40 + [30, 150, 1_500]) + f" {words[-1]} "
    parts = split(text)
    for part in parts:
        assert_slack_accepts(part)
        assert_pings_nobody(part)
    remaining = iter("".join(parts))
    assert all(character in remaining for character in re.sub(r"[\s!\x00\ud800]", "", text))
    assert list(dict.fromkeys(re.findall(r"w\d+w", " ".join(parts)))) == words
