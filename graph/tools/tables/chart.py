"""Draw a query's rows as a PNG, by way of Vega-Lite. This runs in a worker."""

import json
import math
import textwrap
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cache
from pathlib import Path
from typing import Any

from graph.errors import ToolError
from graph.text.result_table import MAX_ROWS, result_table
from graph.tools.tables.column_formats import is_fraction, period_of, readable_name
from graph.tools.tables.fonts import FONT_FOLDERS, NEEDS_CJK_FONT, find_cjk_font
from graph.tools.tables.job import Made, Query
from graph.tools.tables.query import NUMBER_TYPES, TIME_TYPES, as_text_except, open_query

MAX_POINTS = 10_000
MAX_CATEGORIES = 120
MAX_SERIES = 20
_FONT = "Liberation Sans"
_AXIS_TITLE = {"titleFontSize": 14, "titleFontWeight": "normal", "titleColor": "#555", "titleLimit": 320}
_DAY_MS = 86_400_000
_LABELLED_BARS = 24
_PERIODS = {"year": "%Y", "month": "%b %Y", "day": "%-d %b %Y", None: "%-d %b %H:%M"}
Spec = dict[str, Any]


@dataclass(frozen=True)
class Points:
    """Fields are always x, y and series: Vega would read a column's own name as an expression."""

    values: list[Spec]
    x_title: str
    x_type: str
    y_title: str
    series_title: str | None
    skipped: int
    period: str | None
    """If x is a time, the largest of year, month and day of which every x is the start."""
    is_fraction: bool
    table: str

    def distinct(self, field: str) -> list[Any]:
        return list(dict.fromkeys(point[field] for point in self.values))


def draw_chart(
    query: Query, kind: str, title: str, target: Path, font_folders: tuple[str, ...] = FONT_FOLDERS
) -> Made:
    import vl_convert

    points = _points(query, kind)
    spec, warning = _spec(points, kind, title), None
    if NEEDS_CJK_FONT.search(json.dumps(spec, ensure_ascii=False)):
        if font := find_cjk_font(font_folders):
            spec["config"]["font"] = f"{_FONT}, {font[0]}"
            _register(font[1].parent)
        else:
            warning = (
                "No font for Chinese, Japanese or Korean was found where the bot runs, so such labels may"
                " show as boxes. Installing one, such as fonts-wqy-microhei, fixes that."
            )
    summary = f"It shows {points.y_title} by {points.x_title}, in {len(points.values):,} points."
    if points.skipped:
        summary += f" Points left out for an empty or infinite value: {points.skipped:,}."
    target.write_bytes(vl_convert.vegalite_to_png(spec, scale=2, allowed_base_urls=[]))
    return Made(f"{summary}\n\n{points.table}", warning)


@cache
def _register(folder: Path) -> None:
    import vl_convert

    vl_convert.register_font_directory(str(folder))


def _points(query: Query, kind: str) -> Points:
    with open_query(query) as relation:
        names, types = relation.columns, [column.id for column in relation.types]
        rows = as_text_except(relation.limit(MAX_POINTS + 1), NUMBER_TYPES | TIME_TYPES).fetchall()
    measures = [index for index in range(1, len(names)) if types[index] in NUMBER_TYPES]
    groups = [index for index in range(1, len(names)) if index not in measures]
    if not measures or len(groups) > 1 or (groups and len(measures) > 1):
        given = ", ".join(map(" ".join, zip(names, types, strict=True)))
        raise ToolError(
            "Select the x value first, then either numeric columns, or one numeric column and one text"
            f" column that names the series. This query gives: {given}."
        )
    if len(rows) * len(measures) > MAX_POINTS:
        raise ToolError(f"A chart holds at most {MAX_POINTS:,} points. Aggregate or sample first.")
    x_type = "nominal"
    if kind in ("line", "area", "scatter") and types[0] in NUMBER_TYPES | TIME_TYPES:
        x_type = "temporal" if types[0] in TIME_TYPES else "quantitative"
    period = period_of([row[0] for row in rows if row[0]]) if types[0] in TIME_TYPES else None
    names, columns = list(map(readable_name, names)), names
    values = [
        {"x": x, "y": y, "series": _label(row[groups[0]]) if groups else names[measure]}
        for row in rows
        for measure in measures
        if (x := _label(row[0], period) if x_type == "nominal" else _position(row[0])) is not None
        and (y := _position(row[measure])) is not None
    ]
    if not values:
        raise ToolError("The query gave no values to draw.")
    return Points(
        values,
        x_title=names[0],
        x_type=x_type,
        y_title=", ".join(names[measure] for measure in measures),
        series_title=names[groups[0]] if groups else None,
        skipped=len(rows) * len(measures) - len(values),
        period=period,
        is_fraction=all(is_fraction(columns[m], [row[m] for row in rows if row[m]]) for m in measures),
        table=result_table(columns, rows[: MAX_ROWS + 1]),
    )


def _label(value: object, period: str | None = None) -> str:
    if period and isinstance(value, date):
        return value.strftime(_PERIODS[period])
    return "(empty)" if value is None else str(value).removesuffix(" 00:00:00")


def _position(value: Any) -> float | None:
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return moment.replace(tzinfo=UTC).timestamp() * 1_000
    return float(value) if value is not None and math.isfinite(value) else None


def _spec(points: Points, kind: str, title: str) -> Spec:
    _check(points, kind)
    return {
        "title": {"text": textwrap.wrap(title, 56)},
        "width": 520,
        "height": 320,
        "padding": 16,
        "background": "white",
        "data": {"values": points.values},
        "config": {
            "font": _FONT,
            "view": {"stroke": None},
            "title": {"anchor": "start", "fontSize": 19, "offset": 16},
            "axis": {"labelFontSize": 14, "gridColor": "#e8e8e8", "titlePadding": 10} | _AXIS_TITLE,
            "legend": {"labelFontSize": 14, "labelLimit": 300} | _AXIS_TITLE,
        },
    } | (_pie(points) if kind == "pie" else _plot(points, kind))


def _check(points: Points, kind: str) -> None:
    series = len(points.distinct("series"))
    most = MAX_SERIES if kind == "pie" else MAX_CATEGORIES
    if series > MAX_SERIES or (kind in ("bar", "pie") and len(points.distinct("x")) > most):
        raise ToolError(
            f"A {kind} chart is legible with at most {most} categories and {MAX_SERIES} series."
            " Keep the largest, or group the rest."
        )
    if kind == "pie" and (series > 1 or any(point["y"] < 0 for point in points.values)):
        raise ToolError("A pie needs one label and one number that is never negative. Use a bar chart.")
    if kind != "scatter" and len({(point["x"], point["series"]) for point in points.values}) < len(
        points.values
    ):
        raise ToolError(f"Several rows have the same {points.x_title}. Aggregate them with GROUP BY.")


def _colour(field: str, title: str | None, count: int) -> Spec:
    scheme = "tableau10" if count <= 10 else "tableau20"
    return {"field": field, "type": "nominal", "title": title, "sort": None, "scale": {"scheme": scheme}}


def _pie(points: Points) -> Spec:
    total = sum(point["y"] for point in points.values) or 1
    slices = [point | {"x": f"{point['x']} ({point['y'] / total:.1%})"} for point in points.values]
    return {
        "width": 320,
        "data": {"values": slices},
        "mark": {"type": "arc", "stroke": "white"},
        "transform": [{"window": [{"op": "row_number", "as": "rank"}]}],
        "encoding": {
            "theta": {"field": "y", "type": "quantitative"},
            "order": {"field": "rank", "type": "quantitative"},
            "color": _colour("x", points.x_title, len(points.values)),
        },
    }


def _plot(points: Points, kind: str) -> Spec:
    positions, series = points.distinct("x"), points.distinct("series")
    x: Spec = {"field": "x", "type": points.x_type, "title": points.x_title}
    y: Spec = {"field": "y", "type": "quantitative", "title": points.y_title}
    largest = max(abs(point["y"]) for point in points.values)
    y["axis"] = {"tickCount": 6}
    # A scatter's axis may span so little that rounded labels would all be the same.
    if kind != "scatter":
        y["axis"]["labelExpr"] = _number_label("datum.value", points, largest)
    is_crowded = False
    if points.x_type == "nominal":
        widest = max(len(label) + len(NEEDS_CJK_FONT.findall(label)) + 1 for label in positions)
        is_crowded = widest * len(positions) > 58
        angle = -45 if is_crowded and kind != "bar" else 0
        # Past `maxExtent`, the axis's title would be drawn over its labels.
        room = {"labelLimit": 260, "maxExtent": 300}
        x |= {"sort": None, "axis": {"labelAngle": angle, "labelOverlap": kind != "bar"} | room}
    elif points.x_type == "quantitative":
        x["scale"] = {"zero": False, "nice": kind == "scatter"}
        if all(position.is_integer() and 1_000 <= position <= 2_200 for position in positions):
            # These are years, which take neither a comma nor a tick in between.
            x["axis"] = {"format": "d"} | ({"values": positions} if len(positions) <= 12 else {})
    else:
        x |= {"scale": {"type": "utc"}, "axis": _time_axis(positions, points.period)}
    if kind == "scatter":
        y["scale"] = {"zero": False}
    # Bars lie down when their labels would not fit side by side.
    along, across = ("y", "x") if kind == "bar" and is_crowded else ("x", "y")
    encoding = {along: x, across: y}
    if len(series) > 1:
        encoding["color"] = _colour("series", points.series_title, len(series))
        if kind == "bar":
            encoding[f"{along}Offset"] = {"field": "series", "sort": None}
    marks = {
        "scatter": {"type": "circle", "size": 45},
        "line": {"type": "line", "point": len(positions) <= 40},
    }
    spec: Spec = {"mark": marks.get(kind, kind), "encoding": encoding}
    if kind == "bar" and len(points.values) <= _LABELLED_BARS / (1 if along == "y" else 2.4):
        spec = {
            "encoding": encoding,
            "layer": [{"mark": "bar"}, _bar_labels(points, largest, is_lying=along == "y")],
        }
    if along == "y":
        spec |= {"width": 400, "height": min(max(200, len(positions) * max(24, 16 * len(series))), 2_400)}
    return spec


def _time_axis(positions: list[float], period: str | None) -> Spec:
    """Ticks fall on the data's own months or days. Vega's would fall between them."""
    ordered = sorted(positions)
    span = ordered[-1] - ordered[0]
    if period == "day" and span > 150 * _DAY_MS:
        return {"format": _PERIODS["month"], "tickCount": 5}
    ticks = {"values": ordered[:: math.ceil(len(ordered) / 6)]} if period else {"tickCount": 4}
    return {"format": _PERIODS[period], "labelFlush": False} | ticks


def _number_label(value: str, points: Points, largest: float) -> str:
    """A Vega expression that writes the value as a reader would."""
    if points.is_fraction:
        return f"format({value}, '.1~%')"
    if largest >= 1e6:
        return f"replace(format({value}, '.3~s'), 'G', 'B')"
    return f"format({value}, '{',.0f' if largest >= 1_000 else ',.4~r'}')"


def _bar_labels(points: Points, largest: float, *, is_lying: bool) -> Spec:
    # The label of a negative bar goes beside the zero line, clear of the axis's own labels.
    place = {"align": "left", "dx": 4} if is_lying else {"baseline": "bottom", "dy": -3}
    return {
        "transform": [
            {"calculate": _number_label("datum.y", points, largest), "as": "label"},
            {"calculate": "max(datum.y, 0)", "as": "y"},
        ],
        "mark": {"type": "text", "fontSize": 13} | place,
        "encoding": {"text": {"field": "label"}, "color": {"value": "#333"}},
    }
