"""Dates and times as people write them: 2026-04-25, 25/04/26, Apr 25, 2026, 2026年4月25日."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from graph.tools.tables.names import identifier, literal
from graph.tools.tables.reading.cells import Reading, quoted

ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_TIME = r"[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?"
_OFFSET = "(?:Z| UTC|[-+][0-9]{2}(?::?[0-9]{2})?)"
_ISO = re.compile(f"{ISO_DATE}(?:({_ISO_TIME})({_OFFSET})?)?")
_CLOCK = re.compile(r"(,? |T)[0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,6})?)?( ?[AaPp][Mm])?$")
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_FULL_MONTH = "january|february|march|april|june|july|august|september|october|november|december"
_PARTS = re.compile(
    rf"([0-9]{{1,4}}|{_FULL_MONTH}|{_MONTH})([-/. 年]|\. )([0-9]{{1,2}}|{_FULL_MONTH}|{_MONTH})"
    r"([-/. 月]|[,.] )([0-9]{1,4})(日?)",
    re.IGNORECASE,
)
# In a shape, %1 and %2 stand for the day and the month while their order is unknown.
_PATTERNS = {"%Y": "[0-9]{4}", "%y": "[0-9]{2}", "%b": "[A-Za-z]{3}", "%B": "[A-Za-z]{4,9}"}
_PATTERNS |= {"%p": "[AaPp][Mm]", "%f": "[0-9]{1,6}"}
_DAY_FIRST, _MONTH_FIRST = "day first", "month first"


@dataclass(frozen=True)
class Dates:
    """What a column's sample shows."""

    shapes: frozenset[str]
    """`strptime` formats of the values that are not ISO 8601."""
    orders: frozenset[str]
    """The orders of day and month that suit every value."""
    example: str | None
    """A value that depends on the order."""
    has_time: bool
    has_offset: bool

    @property
    def is_day_first(self) -> bool | None:
        if len(self.orders) == 1:
            return _DAY_FIRST in self.orders
        # Nobody writes the month first with points.
        return True if any("%1.%2" in shape for shape in self.shapes) else None

    def reading(self, name: str, day_first: bool, *, is_assumed: bool) -> Reading:
        """`day_first` applies only if the values leave it open."""
        is_open = self.is_day_first is None
        day_first = day_first if is_open else bool(self.is_day_first)
        kind = "TIMESTAMPTZ" if self.has_offset else "TIMESTAMP" if self.has_time else "DATE"
        iso = ISO_DATE + (f"(?:{_ISO_TIME}{f'{_OFFSET}?' * self.has_offset})?" if self.has_time else "")
        sql = f"TRY_CAST(@ AS {kind})"
        if self.has_offset:
            sql = rf"TRY_CAST(regexp_replace(@, '^(.{{16}})([-+Z ].*)$', '\1:00\2') AS {kind})"
        if self.shapes:
            first, second = ("%d", "%m") if day_first else ("%m", "%d")
            # %Y accepts two digits as well, so %y is tried before it.
            shapes = sorted(self.shapes, key=lambda shape: ("%Y" in shape, shape))
            formats = ", ".join(literal(shape.replace("%1", first).replace("%2", second)) for shape in shapes)
            parsed = f"try_strptime(@, [{formats}])::{kind}"
            sql = f"CASE WHEN regexp_full_match(@, '{iso}') THEN {sql} ELSE {parsed} END"
        pattern = "|".join([iso, *(_pattern(shape, is_open) for shape in sorted(self.shapes))])
        warnings, hint = [], None
        if is_open and is_assumed and self.example:
            order = _DAY_FIRST if day_first else _MONTH_FIRST
            warnings.append(f"In {quoted(name)}, dates such as {self.example} were assumed to be {order}.")
            column = identifier(name)
            hint = f"If that order is wrong, use make_date(year({column}), day({column}), month({column}))."
        if any("%y" in shape for shape in self.shapes):
            warnings.append(
                f"In {quoted(name)}, the last two digits were assumed to be the year (1969 to 2068)."
            )
        if self.has_offset:
            hint = f"Times in {quoted(name)} are shown in UTC; use AT TIME ZONE for local days."
        return Reading(pattern, sql, " ".join(warnings) or None, hint)


def survey_dates(values: Collection[str]) -> Dates | None:
    """None unless all are dates, with day and month in one order."""
    shapes, orders, examples = set(), {_DAY_FIRST, _MONTH_FIRST}, []
    has_time = has_offset = False
    for value in values:
        if iso := _ISO.fullmatch(value):
            has_time, has_offset = has_time or bool(iso[1]), has_offset or bool(iso[2])
            continue
        clock = _CLOCK.search(value) if len(value) < 64 else None
        parts = _PARTS.fullmatch(value[: clock.start()] if clock else value)
        if not parts or not (shape := _date_shape(parts)):
            return None
        if "%1" in shape:
            first, second = int(parts[1]), int(parts[3])
            orders -= {_MONTH_FIRST} if first > 12 else set()
            orders -= {_DAY_FIRST} if second > 12 else set()
            examples += [value] if first != second else []
        shapes.add(shape + (_clock_shape(clock) if clock else ""))
        has_time |= bool(clock)
    if not orders:
        return None
    return Dates(frozenset(shapes), frozenset(orders), min(examples, default=None), has_time, has_offset)


def _date_shape(parts: re.Match[str]) -> str | None:
    first, gap, second, second_gap, third, ending = parts.groups()
    year = {2: "%y", 4: "%Y"}.get(len(third))
    if first.isdigit() and second.isdigit():
        if (gap, second_gap) != ("年", "月") and (gap != second_gap or gap == " "):
            return None
        if len(first) == 4 and len(third) <= 2:
            return f"%Y{gap}%m{second_gap}%d{ending}"
        is_version = gap == "." and year == "%y" and len(first + second) < 4
        return (
            f"%1{gap}%2{gap}{year}" if year and len(first) <= 2 and gap != "年" and not is_version else None
        )
    if not year or not (first.isdigit() or second.isdigit()):
        return None
    first, second = ("%d" if part.isdigit() else "%b" if len(part) == 3 else "%B" for part in (first, second))
    return f"{first}{gap}{second}{second_gap}{year}"


def _clock_shape(clock: re.Match[str]) -> str:
    gap, seconds, fraction, half = clock.groups()
    shape = f"{gap}{'%I' if half else '%H'}:%M{':%S' if seconds else ''}{'.%f' if fraction else ''}"
    return shape + (f"{half[:-2]}%p" if half else "")


def _pattern(shape: str, is_open: bool) -> str:
    # While the order is open only values that leave it so fit, so one that settles it is noticed.
    patterns = _PATTERNS | (dict.fromkeys(("%1", "%2"), "(?:0?[1-9]|1[0-2])") if is_open else {})
    return re.sub("%.", lambda code: patterns.get(code[0], "[0-9]{1,2}"), shape.replace(".", "[.]"))
