"""Propose how to read each column, from a sample of its values."""

import re
from dataclasses import dataclass, field

from graph.tools.tables.names import identifier, literal, snake_case
from graph.tools.tables.reading.cells import MISSING, Grid, Reading, quoted
from graph.tools.tables.reading.dates import ISO_DATE, survey_dates
from graph.tools.tables.reading.numbers import match_number, number_in, survey_numbers

# Digits under these headers are labels: version 1.10 is not 1.1.
_LABEL_HEADER = re.compile(
    r"(^|_)(version|ver|ip|phone|telephone|tel|fax|zip|zipcode|postcode|postal|plz|isbn)"
    r"(_(no|number|code|address))?$|(版本|电话|手机|邮编|身份证)号?码?$"
)
_OUTLINE_HEADER = re.compile(
    r"(^|_)(?<!cross_)((sub)?section|chapter|clause|paragraph|outline|wbs)(_(no|number|id))?$|章节|条款"
)
_DATE_HEADER = re.compile(
    r"(^|_)(date|dt|day|month|datum|fecha|time|timestamp|ts|at|on|due|dob|born|start|end|[a-z]{3,}ed)($|_)|date$|日期|时间"
)
# These are as likely to be plain numbers, so the agent decides.
_DATE_NUMBERS = {
    r"[1-6][0-9]{4}(\.[0-9]+)?": ("Excel dates", "DATE '1899-12-30' + to_seconds(round(@ * 86400))"),
    "(19|20)[0-9]{2}[01][0-9][0-3][0-9]": ("dates", "strptime(@::VARCHAR, '%Y%m%d')"),
    "1[0-9]{9}": ("Unix times", "to_timestamp(@)"),
    "1[0-9]{12}": ("Unix times in milliseconds", "epoch_ms(@)"),
}
# Few values are padded, and looking is cheaper than trimming.
_TRIMMED = "if(@ < '!' OR suffix(@, ' ') OR suffix(@, '\t'), nullif(trim(@, ' \t'), ''), @)"
_WIDE, _NARROW = "０１２３４５６７８９．，－", "0123456789.,-"
_TO_NARROW = str.maketrans(_WIDE, _NARROW)


@dataclass
class Column:
    name: str
    source: str
    """The column of raw text, in SQL."""
    sample: set[str]
    reading: Reading = field(default_factory=Reading)
    defeated_by: str | None = None
    """A value that looks right but does not convert, such as 31 February. The column stays text."""

    @property
    def values(self) -> set[str]:
        return {value.translate(_TO_NARROW) for value in self._trimmed() if value.lower() not in MISSING}

    @property
    def markers(self) -> list[str]:
        """The sample's ways of saying that there is no value."""
        return sorted(value for value in self._trimmed() if value.lower() in MISSING)

    def _trimmed(self) -> set[str]:
        return {value.strip(" \t") for value in self.sample} - {""}

    def sql(self) -> tuple[str, str]:
        """The converted value, and the condition under which a row contradicts the proposal."""
        is_padded = self.reading.pattern is None or self._trimmed() != self.sample
        text = _TRIMMED.replace("@", self.source) if is_padded else self.source
        if self.reading.pattern is None:
            return text, "false"
        is_present = f"{text} IS NOT NULL" + "".join(f" AND {text} <> {literal(m)}" for m in self.markers)
        if not self.values:
            return f"if({is_present}, NULL, {text})", is_present
        if any(not value.isascii() and value != value.translate(_TO_NARROW) for value in self.sample):
            text = f"translate({text}, '{_WIDE}', '{_NARROW}')"
        fits = f"regexp_full_match({text}, {literal(self.reading.pattern)})"
        if self.reading.pattern == ISO_DATE:
            # Half the cost, and the cast checks the digits.
            fits = f"{text} LIKE '____-__-__' AND {text} >= '0'"
        value = f"CASE WHEN {fits} THEN {self.reading.sql.replace('@', text)} END"
        return value, f"{is_present} AND ({value}) IS NULL"

    def hints(self) -> list[str]:
        hints = [self.reading.hint] if self.reading.hint else []
        if self.reading.pattern and self.markers:
            hints.append(f"In {quoted(self.name)}, {' and '.join(map(quoted, self.markers))} became NULL.")
        if _DATE_HEADER.search(snake_case(self.name)) and (values := self.values):
            for shape, (meaning, sql) in _DATE_NUMBERS.items():
                if all(re.fullmatch(shape, value) for value in values):
                    conversion = sql.replace("@", identifier(self.name))
                    hints.append(f"{quoted(self.name)} may hold {meaning}; if so, use {conversion}.")
        return hints


def propose_readings(columns: list[Column], grid: Grid) -> None:
    """Set each column's reading. One that leaves a convention open follows the others."""
    leans_european = grid.delimiter == ";"
    numbers = [None if _is_label(column) else survey_numbers(column.values) for column in columns]
    dates = [survey_dates(column.values) for column in columns]
    marks = {one.settled_mark for one in numbers if one and one.settled_mark}
    marks |= {"."} if grid.has_real_numbers else set()
    orders = {one.is_day_first for one in dates if one and one.is_day_first is not None}
    mark = next(iter(marks)) if len(marks) == 1 else "," if leans_european else "."
    day_first = next(iter(orders)) if len(orders) == 1 else leans_european or mark == ","
    for column, as_numbers, as_dates in zip(columns, numbers, dates, strict=True):
        if column.defeated_by is not None:
            column.reading = Reading(hint=_kept_as_text(column, f"{quoted(column.defeated_by)} is not valid"))
        elif not (values := column.values):
            column.reading = Reading(pattern="")
        elif _is_label(column):
            column.reading = Reading()
        elif as_numbers:
            # A decimal point is in doubt only if something suggests a comma. A comma needs both signs of it.
            is_assumed = (leans_european or "," in marks) and not (leans_european and marks == {","})
            lists = grid.delimiter == "," or grid.has_real_numbers
            column.reading = as_numbers.reading(column.name, mark, is_assumed=is_assumed, may_be_lists=lists)
        elif as_dates:
            column.reading = as_dates.reading(column.name, day_first, is_assumed=len(orders) != 1)
        elif all(value.lower() in ("true", "false") for value in values):
            column.reading = Reading("(?i:true|false)", "TRY_CAST(@ AS BOOLEAN)")
        else:
            column.reading = _text_reading(column, values, mark)


def kind_of(value: str) -> str:
    """What a lone cell looks like: "empty", "number", "date" or "text"."""
    if not (value := value.strip()) or value.lower() in MISSING:
        return "empty"
    return "date" if survey_dates([value]) else "number" if match_number(value) else "text"


def _is_label(column: Column) -> bool:
    if re.search("month|period|月", column.name, re.IGNORECASE):
        # 2026.10 is October.
        return all(re.fullmatch(r"(19|20)[0-9]{2}\.(0[1-9]|1[0-2])", value) for value in column.values)
    if _OUTLINE_HEADER.search(snake_case(column.name)):
        return any("." in value for value in column.values)
    return bool(_LABEL_HEADER.search(snake_case(column.name)))


def _text_reading(column: Column, values: set[str], mark: str) -> Reading:
    """Text, with a remark if the column was evidently meant to hold numbers or dates."""
    kinds = {value: kind_of(value) for value in sorted(values)[:: len(values) // 200 + 1]}
    kind = max("number", "date", key=list(kinds.values()).count)
    usual = [value for value in kinds if kinds[value] == kind]
    if len(usual) * 2 < len(kinds) or any(re.fullmatch(r"0[0-9]+|\+?[0-9 ]{9,}", value) for value in usual):
        return Reading()
    odd = next((value for value in sorted(values) if kind_of(value) != kind), None)
    if odd is None:
        if kind == "number" and any(number_in(one, ".") is number_in(one, ",") is None for one in usual):
            return Reading()
        mixed = "day-first and month-first dates" if kind == "date" else "currencies, units or decimal marks"
        return Reading(warning=_kept_as_text(column, f"it mixes {mixed}"))
    hint = _kept_as_text(column, f"{quoted(odd)} is not a {kind}")
    if kind == "date":
        return Reading(hint=hint)
    if not (survey := survey_numbers(usual)):
        return Reading(warning=hint)
    sql = survey.where_possible(mark).replace("@", identifier(column.name))
    return Reading(hint=f"{hint} For its numbers use {sql}, and say which rows that skips.")


def _kept_as_text(column: Column, reason: str) -> str:
    return f"{quoted(column.name)} was kept as text, because {reason}."
