"""Dates and times as people write them: 2026-04-25, 25/04/26, Apr 25, 2026, 2026年4月25日."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from graph.tools.tables.names import identifier
from graph.tools.tables.reading.cells import Reading, quoted

ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_TIME = rf"{ISO_DATE}[T ][0-9:]{{8}}(?:\.[0-9]+)?"
_DAY, _YEAR = "([0-9]{1,2})", "([0-9]{4}|[0-9]{2})"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?"
_WEEKDAY, _NTH = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?", f"{_DAY}(?:st|nd|rd|th)?"
# Each form's three groups, as `strptime` reads them. With points, 1.2.10 is a version rather than a date.
_FORMS = {
    f"([0-9]{{4}})[-/.年]{_DAY}[-/.月]{_DAY}日?": "%Y %m %d",
    f"{_DAY}[-/]{_DAY}[-/]{_YEAR}": "{} %Y",
    rf"{_DAY}\. ?{_DAY}\. ?([0-9]{{4}})": "{} %Y",
    r"([0-9]{2})\.([0-9]{2})\.([0-9]{2})": "{} %Y",
    f"{_WEEKDAY}{_NTH}[-/. ]+{_MONTH}[-/., ]+{_YEAR}": "%d %b %Y",
    f"{_WEEKDAY}{_MONTH}[-/. ]+{_NTH}[-/., ]+{_YEAR}": "%b %d %Y",
}
_CLOCK = r"(?:,? |T)([0-9]{1,2}:[0-9]{2})(:[0-9]{2}(?:\.[0-9]{1,9})?)? ?([ap]m)?"
_CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%n", "%I:%M%p", "%I:%M:%S%p", "%I:%M:%S.%n%p"]
_OFFSET = "(Z|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)"
_MATCHERS = {form: re.compile(f"{form}(?:{_CLOCK}{_OFFSET}?)?", re.IGNORECASE) for form in _FORMS}
# How far ahead a two-digit year may be, by what the header says.
_YEARS_AHEAD = {"birth|born|dob|geb|出生": 0, "due|expir|matur|until|retire": 40, "": 15}


@dataclass(frozen=True)
class Dates:
    """What a column's sample shows."""

    matches: list[tuple[str, re.Match[str]]]
    is_day_first: bool | None
    """None if the values leave it open."""

    def reading(self, name: str, day_first: bool, *, is_assumed: bool) -> Reading:
        """`day_first` applies only if the values leave it open."""
        found, is_open = [match for _, match in self.matches], self.is_day_first is None
        for iso, kind in ((ISO_DATE, "DATE"), (_ISO_TIME, "TIMESTAMP")):
            if all(re.fullmatch(iso, match[0]) for match in found):
                return Reading(iso, f"TRY_CAST(@ AS {kind})")
        forms = sorted({form for form, _ in self.matches})
        order = "%d %m" if (day_first if is_open else self.is_day_first) else "%m %d"
        ahead = next(years for word, years in _YEARS_AHEAD.items() if re.search(word, name.lower()))
        last = min(datetime.now(UTC).year + ahead, 2068)
        sql = f"coalesce({', '.join(_day_sql(form, order, last) for form in forms)})"
        # While the order is open only values that leave it so fit, so one that settles it is noticed.
        day = "(0?[1-9]|1[0-2])" if is_open else _DAY
        fitting = [one.replace(_DAY, day) if "{}" in _FORMS[one] else one for one in forms]
        pattern, warning, hint = f"(?i:{'|'.join(fitting)})", "", None
        has_offset = any(match[7] for match in found)
        if any(match[4] for match in found):
            pattern += f"(?i:{_CLOCK}{f'{_OFFSET}?' * has_offset})?"
            clock = rf"regexp_replace(@ || ' 0:00', '(?i)^.*?{_CLOCK}.*$', '\1\2\3')"
            sql += f" + try_strptime({clock}, {_CLOCKS})::TIME"
        if has_offset:
            offset = "regexp_extract(@, ':[0-9.]+ ?([-+][0-9:]+)$', 1)"
            sql = f"TRY_CAST(({sql})::VARCHAR || {offset} AS TIMESTAMPTZ)"
            hint = f"Times in {quoted(name)} are shown in UTC; use AT TIME ZONE for local days."
        said = f"In {quoted(name)},"
        doubtful = [match[0] for form, match in self.matches if "{}" in _FORMS[form] and match[1] != match[2]]
        if is_open and is_assumed and doubtful:
            first, column = "day" if day_first else "month", identifier(name)
            warning = f"{said} dates such as {min(doubtful)} were assumed to be {first} first. "
            hint = f"If that order is wrong, use make_date(year({column}), day({column}), month({column}))."
        if any(len(match[1]) < 4 and len(match[3]) == 2 for match in found):
            warning += f"{said} the last two digits were assumed to be the year ({last - 99} to {last})."
        return Reading(pattern, sql, warning.strip() or None, hint)


def survey_dates(values: Collection[str]) -> Dates | None:
    """None unless all are dates, with day and month in one order."""
    matches, orders = [], set()
    for value in values:
        for form, matcher in _MATCHERS.items():
            if match := matcher.fullmatch(value):
                matches.append((form, match))
                orders |= {n == 1 for n in (1, 2) if "{}" in _FORMS[form] and int(match[n]) > 12}
                break
        else:
            return None
    # Nobody writes the month first with points.
    orders = orders or {True for form, _ in matches if r"\." in form}
    return Dates(matches, next(iter(orders), None)) if len(orders) < 2 else None


def _day_sql(form: str, order: str, last_year: int) -> str:
    parts, shape = rf"regexp_replace(@, '(?i)^{form}(?:[, T].*)?$', '\1 \2 \3')", _FORMS[form].format(order)
    # %Y takes two digits as they are, as the year 58.
    day = f"try_strptime({parts}, '{shape}')"
    centuries = f"CASE WHEN year({day}) < 100 THEN ({last_year} - year({day})::INT) // 100 ELSE 0 END"
    return f"({day} + to_centuries({centuries}))::DATE"
