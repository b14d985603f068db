import io

import docx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graph.environment import Environment
from graph.errors import ToolError
from graph.tools.documents import document_tools
from graph.tools.documents.docx_styles import TEXT_WIDTH
from graph.tools.documents.docx_writer import write_docx
from tests.support.desk import recording_desk
from tests.support.pictures import png

REPORT = """\
# 季度报告

See [the plan](https://example.com/plan?a=1&b=2) & <b>this</b>.

1. First
   - Nested
2. Second

Between

1. Again

| Region | Sales |
| --- | --- |
| 华北 | 1,200 |
"""


@pytest.fixture
def desk(files):
    return recording_desk(files)


@pytest.fixture
def write(desk, tmp_path):
    _, tool = document_tools(Environment(tmp_path))
    return lambda name, content: tool.run({"name": name, "content": content}, desk)


def opened(markdown):
    return docx.Document(io.BytesIO(write_docx(markdown, {})))


async def test_markdown_is_stored_and_uploaded_as_written(write, desk, files):
    await write("notes.md", "An earlier draft")
    assert (await write("notes.md", REPORT)).startswith("notes (2).md ")
    assert await files.read(desk.uploaded[-1]) == REPORT.encode()


async def test_a_docx_reads_back_with_its_structure_and_is_stored_once(write, desk, files, tmp_path):
    await write("report.docx", REPORT)
    await write("report.docx", REPORT)
    assert [file.name for file in await files.all()] == ["report.docx"]
    read, _ = document_tools(Environment(tmp_path))
    assert (await read.run({"name": "report.docx"}, desk)).split("[Page 1]\n")[1].split("\n\n") == [
        "# 季度报告",
        "See [the plan](https://example.com/plan?a=1&b=2) & <b>this</b>.",
        "1. First",
        "  - Nested",
        "2. Second",
        "Between",
        "1. Again",
        "| Region | Sales |\n| --- | --- |\n| 华北 | 1,200 |",
    ]


async def test_the_threads_charts_are_placed_by_name_and_fit_the_page(write, desk, files):
    await files.add("销售 (2).png", png(2000, 1000))
    await write("report.docx", "![Sales by region](销售 (2).png)\n\n![Logo](https://example.com/logo.png)")
    document = docx.Document(io.BytesIO(await files.read(desk.uploaded[0])))
    [picture] = document.inline_shapes
    assert (picture.width, picture.height) == pytest.approx((TEXT_WIDTH, TEXT_WIDTH / 2), abs=1)
    assert [paragraph.text for paragraph in document.paragraphs] == ["", "Sales by region", "Logo"]


async def test_a_wrong_request_names_the_fix_and_uploads_nothing(write, desk, files):
    await files.add("chart.png", b"not a picture")
    for name, content, fix in [
        ("report.pdf", "Text", r"\.docx for Word"),
        ("report.md", " ", "It is empty"),
        ("report.docx", "![](chrat.png)", r"It has: chart\.png"),
        ("report.docx", "![](chart.png)", r"chart\.png is not a picture"),
    ]:
        with pytest.raises(ToolError, match=fix):
            await write(name, content)
    assert desk.uploaded == []


def test_emphasis_code_and_links_become_words_own():
    text, code = opened(
        "**注意：**价格 *up* `x` https://example.com/a. [no](ftp://example.com)\n```\nif x:\n\ty\n```"
    ).paragraphs
    assert [run.text for run in text.runs if run.bold] == ["注意："]
    assert [run.text for run in text.runs if run.italic] == ["up"]
    assert [link.url for link in text.hyperlinks] == ["https://example.com/a"]
    assert (code.style.name, code.text) == ("Code", "if x:\n    y")


def test_task_lists_get_boxes():
    assert [item.text for item in opened("- [x] Counted\n- [ ] Checked").paragraphs] == [
        "☑ Counted",
        "☐ Checked",
    ]


PIECES = [
    "# ",
    "- ",
    "3. ",
    "> ",
    "```",
    "\n",
    "   ",
    "|a|b|\n|-|-|\n",
    "|",
    "**",
    "<&",
    "\x0b",
    "[a](http://x/\x01)",
]


@settings(max_examples=12)
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_markdown_makes_a_document_that_keeps_its_last_words(pieces):
    assert "the end" in opened("".join(pieces) + "\n\nthe end").paragraphs[-1].text
