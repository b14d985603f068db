"""A Python tool for operations.toml. The model reads its name, its docstring and its types."""

from datetime import date, timedelta


def delivery_date(shipped_on: date, working_days: int = 3) -> str:
    """The day on which a parcel arrives, not counting weekends."""
    day = shipped_on
    for _ in range(working_days):
        day += timedelta(days={4: 3, 5: 2}.get(day.weekday(), 1))
    return day.isoformat()
