import pytest

from graph.errors import ToolError
from graph.tools.tables.chart import draw_chart
from graph.tools.tables.fonts import FONT_FOLDERS, find_cjk_font
from graph.tools.tables.job import Query


@pytest.fixture
def draw(cache_dir):
    return lambda sql, kind="bar", **options: draw_chart(Query(sql, {}, cache_dir), kind, "Title", **options)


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
