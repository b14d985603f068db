import io
import re
from types import SimpleNamespace

import pytest
import vl_convert
from PIL import Image

from graph.errors import ToolError
from graph.tools.tables.chart import draw_chart
from graph.tools.tables.fonts import FONT_FOLDERS, find_cjk_font
from graph.tools.tables.job import Query


@pytest.fixture
def draw(cache_dir, tmp_path):
    def draw(sql, kind="bar", **options):
        made = draw_chart(Query(sql, {}, cache_dir), kind, "Title", tmp_path / "chart.png", **options)
        return SimpleNamespace(content=(tmp_path / "chart.png").read_bytes(), **vars(made))

    return draw


@pytest.fixture
def labels(draw, monkeypatch):
    """The texts of a chart, from the same renderer."""

    def to_svg(spec, **_):
        return vl_convert.vegalite_to_svg(spec).encode()

    monkeypatch.setattr(vl_convert, "vegalite_to_png", to_svg)
    return lambda sql, kind: re.findall(">([^<]+)</text>", draw(sql, kind).content.decode())


@pytest.mark.parametrize("kind", ["line", "bar"])
def test_months_are_labelled_as_months_with_their_year(labels, kind):
    texts = labels(
        "SELECT DATE '2025-11-01' + to_months(range::INT) AS month, 2.5e6 AS net_sales FROM range(3)", kind
    )
    assert texts[:4] == ["Nov 2025", "Dec 2025", "Jan 2026", "Month"]
    assert {"2.5M", "Net sales"} <= set(texts)


def test_shares_are_shown_as_percentages(labels):
    assert "17.2%" in labels("SELECT 'a' AS line, 0.172 AS margin", "bar")
    assert "a (75.0%)" in labels("FROM (VALUES ('a', 3), ('b', 1))", "pie")


@pytest.mark.skipif(not find_cjk_font(FONT_FOLDERS), reason="no Chinese font is installed")
def test_one_chinese_label_leaves_the_latin_text_as_it_was(draw):
    pictures = (draw(f"SELECT '{label}' AS x, 1 AS y").content for label in ("北京", "Oslo"))
    first, second = (Image.open(io.BytesIO(picture)).crop((0, 0, 300, 400)).tobytes() for picture in pictures)
    assert first == second


@pytest.mark.parametrize("kind", ["bar", "line", "area", "scatter", "pie"])
def test_each_kind_draws_the_querys_values(draw, kind):
    sql = """SELECT DATE '2026-01-01' + range::INT AS "a.b['c']", range + {} AS y FROM range(3)"""
    assert draw(sql.format(1), kind).content != draw(sql.format(9), kind).content


@pytest.mark.skipif(not find_cjk_font(FONT_FOLDERS), reason="no Chinese font is installed")
def test_chinese_labels_are_letters_rather_than_identical_boxes(draw):
    north, south = draw("SELECT '北京' AS x, 1 AS y"), draw("SELECT '上海' AS x, 1 AS y")
    assert north.content != south.content
    assert north.warning is None


def test_a_missing_font_and_missing_values_are_mentioned(draw):
    made = draw("FROM (VALUES ('北京', 1), ('上海', NULL))", font_folders=())
    assert "fonts-wqy-microhei" in made.warning
    assert "left out for an empty or infinite value: 1" in made.summary


@pytest.mark.parametrize(
    ("sql", "kind", "advice"),
    [
        ("SELECT 'a' AS x, 'b' AS y", "bar", "This query gives: x varchar, y varchar"),
        ("SELECT 'a', 1 WHERE false", "bar", "no values"),
        ("SELECT range, 1 FROM range(10_001)", "line", "at most 10,000 points"),
        ("SELECT range, 1 FROM range(121)", "bar", "at most 120 categories"),
        ("SELECT 'a', range FROM range(2)", "bar", "GROUP BY"),
        ("SELECT 'a', -1", "pie", "never negative"),
    ],
)
def test_a_chart_that_would_mislead_is_refused_with_advice(draw, sql, kind, advice):
    with pytest.raises(ToolError, match=advice):
        draw(sql, kind)
