"""How a column should look to a reader, judged by its name and values."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from unicodedata import east_asian_width

from graph.tools.tables.names import snake_case

_FRACTION = re.compile(r"(^|_)(share|margin|growth|conversion|churn|retention)(_rate)?$|(^|_)fraction($|_)")
_LABEL = re.compile(r"(^|_)(id|key|code|no|number|year|yr|zip|sku)$|^year_")
_EXCEL_PERIODS = {"year": "yyyy", "month": "mmm yyyy", "day": "yyyy-mm-dd", None: "yyyy-mm-dd hh:mm:ss"}


def readable_name(name: str) -> str:
    """`net_sales` becomes "Net sales". A name that was written for a reader stays as it is."""
    return name.replace("_", " ").capitalize() if re.fullmatch("[a-z0-9_]+", name) else name


def period_of(days: Sequence[date]) -> str | None:
    """The largest of "year", "month" and "day" of which each is the start."""
    if any(isinstance(day, datetime) and day.time() != time() for day in days):
        return None
    if len(set(days)) < 2 or any(day.day != 1 for day in days):
        return "day"
    return "year" if all(day.month == 1 for day in days) else "month"


def is_fraction(name: str, values: Sequence[Any]) -> bool:
    """Whether to show 0.17 as 17%. A name with "percent" in it may already have been multiplied."""
    is_small = all(abs(value) <= 1 for value in values) and any(value % 1 for value in values)
    return is_small and bool(_FRACTION.search(snake_case(name)))


def excel_format(name: str, values: Sequence[Any], *, is_complete: bool) -> str:
    """`values` are the column's first, or all of them if `is_complete`."""
    if days := [value for value in values if isinstance(value, date)]:
        period = period_of(days)
        # Later rows may hold the day that a shorter format would hide.
        return _EXCEL_PERIODS[period if is_complete else period and "day"]
    numbers = [value for value in values if type(value) in (int, float, Decimal)]
    if not numbers:
        return "yyyy-mm-dd" if not values and re.search("date|_(at|on)$", name.lower()) else "General"
    if is_fraction(name, numbers):
        return "0.0%"
    if not any(value % 1 for value in numbers) and (is_complete or isinstance(numbers[0], int)):
        is_label = _LABEL.search(snake_case(name)) or all(1900 <= value <= 2100 for value in numbers)
        return "0" if is_label else "#,##0"
    smallest, largest = (
        (pick(abs(value) for value in numbers if value) for pick in (min, max)) if any(numbers) else (1, 1)
    )
    if smallest < 0.001 and largest < 1:
        return "General"
    needs_more = largest < 200 and any(round(value, 2) != round(value, 6) for value in numbers)
    return "0.0000" if needs_more and smallest < 2 else "#,##0.00"


def shown_width(value: object) -> int:
    """About how many digits wide a cell is."""
    if isinstance(value, date):
        return 19 if isinstance(value, datetime) and value.time() != time() else 11
    if isinstance(value, int | float | Decimal):
        return len(f"{value:,.2f}") + 2
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in str(value)[:100])
