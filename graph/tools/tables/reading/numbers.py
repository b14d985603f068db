"""Numbers as people write them: 1,234.50, 1.234,50 €, (300), 12%."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from graph.tools.tables.names import literal, snake_case
from graph.tools.tables.reading.cells import Reading, quoted

_CURRENCY = (
    r"(?:US|HK|NT|AU|CA|NZ|[ACRS])?\$|[€£¥￥₹₩₽₺₪฿₫₱元円]|zł|Kč|kr\.?|Fr\."
    "|USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|INR|SEK|NOK|DKK|PLN|BRL|HKD|SGD"
)
_UNIT = "[%％]|°[CF]|kg|km|cm|mm|ml|lbs?|kWh|pcs"
_BEFORE = "[-+–(]? *(?:(<symbol>) *[-–(]?)?"
_AFTER = "(?: *(<symbol>))?[-)]?"
_DECORATED = re.compile(
    _BEFORE.replace("<symbol>", _CURRENCY)
    + "([.,]?[0-9](?:[0-9.,'’ ]*[0-9])?(?:[eE][-+]?[0-9]{1,3})?)"
    + _AFTER.replace("<symbol>", f"{_CURRENCY}|{_UNIT}")
)
_PLAIN_WHOLE = "0|[1-9][0-9]{0,17}"
# Both 1,234 and 1.234 are a thousand and more in one country and a little over one in another.
_EITHER_WAY = f"{_PLAIN_WHOLE}|[1-9][0-9]{{0,2}}[.,][0-9]{{3}}"
# Section 1.10 follows 1.9, and is not 1.1.
_OUTLINE = re.compile(r"[1-9][0-9]?(\.[1-9][0-9]?)?")
_NO_TENTH_SECTION = rf"(?:{_PLAIN_WHOLE})(?:\.(?:[0-9]|[0-9][1-9]|00|[0-9]{{3,}}))?"
_CUT_BY_EXCEL = re.compile(r"[1-9][.,][0-9]{3,5}E\+1[1-9]")
_LIST = re.compile("[0-9]+(,(0|[1-9][0-9]*))?")
_MONEY = re.compile(
    "amount|balance|budget|cash|cost|credit|debit|earning|expense|income|loss|pay|price|profit|revenue|sales"
    f"|tax|variance|(^|_)(net|{_CURRENCY})($|_)",
    re.IGNORECASE,
)
_NEGATIVE = "^[^0-9]*[-–(]|-$"
_OTHER = {".": ",", ",": "."}


def _whole(mark: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}'’ ][0-9]{{3}}){{1,5}}"
    indian = "|[1-9][0-9]?(?:,[0-9]{2}){1,5},[0-9]{3}" if mark == "." else ""
    return f"{_PLAIN_WHOLE}|{grouped}{indian}"


def _fractional(mark: str, whole: str) -> str:
    # An exponent needs a sign or a fraction, or codes such as 2E10 would be numbers.
    scientific = f"[0-9]+[{mark}][0-9]+[eE][-+]?[0-9]{{1,3}}|[0-9](?:[eE][-+]|e)[0-9]{{1,3}}"
    return f"(?:{whole})(?:[{mark}][0-9]+)?|[{mark}][0-9]+|{scientific}"


_BODY = {mark: re.compile(_fractional(mark, _whole(mark))) for mark in _OTHER}


@dataclass(frozen=True)
class Numbers:
    """What a column's sample shows."""

    settled_mark: str | None
    """The decimal mark, unless the values leave it open."""
    bodies: set[str]
    symbol: str
    has_bare_values: bool
    is_decorated: bool
    bracketed: str | None
    """A value in brackets."""

    @property
    def is_percentage(self) -> bool:
        return self.symbol in ("%", "％")

    def reading(self, name: str, mark: str, *, is_assumed: bool, may_be_lists: bool = False) -> Reading:
        """`mark` applies only if the values leave it open."""
        mark = self.settled_mark or mark
        column = quoted(name)
        is_grouped = any(re.search(f"[{_OTHER[mark]}'’ ]", body) for body in self.bodies)
        is_whole = not self.is_percentage and not any(re.search(f"[{mark}eE]", body) for body in self.bodies)
        whole = _whole(mark) if is_grouped else _PLAIN_WHOLE
        body = whole if is_whole else _fractional(mark, whole)
        warning = hint = None
        doubtful = min((body for body in self.bodies if "." in body or "," in body), default="")
        said = f"In {column}, the {'point' if '.' in doubtful else 'comma'} in values such as {doubtful}"
        if doubtful and not self.settled_mark:
            # Only values that are as doubtful fit, so one that settles the matter is noticed.
            body = _EITHER_WAY.replace("[.,]", f"[{_OTHER[mark]}]") if is_whole else _EITHER_WAY
            role = "a decimal mark" if mark in doubtful else "a thousands separator"
            said += f" was assumed to be {role}."
            warning, hint = (said, None) if is_assumed else (None, said if "," in doubtful else None)
        elif doubtful and may_be_lists and self._all_match(_LIST):
            warning = f"{said} was assumed to be a decimal mark, and not to separate a list."
        elif self._all_match(_OUTLINE) and (short := {one[:-1] for one in self.bodies if one[-2:-1] == "."}):
            tenths = sorted(one for one in self.bodies if "." in one and one.endswith("0"))
            if not tenths:
                # So that one outside the sample is noticed.
                body = _NO_TENTH_SECTION
            elif tenth := next((one for one in tenths if one[:-2] in short), None):
                warning = (
                    f"{column} was assumed to hold numbers, so {tenth} is the same as {tenth[:-1]}."
                    " If they are labels, put “section” or “version” at the end of the header."
                )
        if cut := min(filter(_CUT_BY_EXCEL.fullmatch, self.bodies), default=None):
            warning = f"In {column}, values such as {cut} may be long codes whose last digits are lost."
        if self.is_percentage and self.has_bare_values:
            warning = f"{column} mixes percentages with plain numbers: 5% became 0.05, and 5 stayed 5."
        if self.bracketed and not _MONEY.search(f"{snake_case(name)}_{self.symbol}"):
            warning = f"In {column}, values in brackets such as {self.bracketed} were read as negative."
        hint = f"{column} is in {self.symbol}." if self.symbol else hint
        if self.is_percentage:
            hint = f"{column} holds percentages as fractions: 12% is 0.12."
        sql = self._sql(mark, "BIGINT" if is_whole else "DOUBLE", is_grouped)
        return Reading(self._pattern(body), sql, warning, hint)

    def where_possible(self, mark: str) -> str:
        """SQL for a column that also holds text. A range, or a number with a word, gives NULL."""
        mark = self.settled_mark or mark
        sql = self._sql(mark, "DOUBLE", True)
        body = f"(?:[0-9]{{1,3}}(?:[{_OTHER[mark]} ][0-9]{{3}})+|[0-9]*)(?:[{mark}][0-9]+)?"
        return f"CASE WHEN regexp_full_match(@, {literal(self._pattern(body))}) THEN {sql} END"

    def _all_match(self, shape: re.Pattern[str]) -> bool:
        return not self.is_decorated and all(map(shape.fullmatch, self.bodies))

    def _pattern(self, body: str) -> str:
        if not self.is_decorated:
            return f"-?(?:{body})"
        pattern = f"{_BEFORE}(?:{body}){_AFTER}"
        # Without brackets in the pattern, any outside the sample are noticed.
        pattern = pattern if self.bracketed else pattern.replace("(]", "]")
        if self.is_percentage and not self.has_bare_values:
            pattern = pattern.replace("))?[-)]?", "))[-)]?") + "|0"
        return pattern.replace("<symbol>", re.escape(self.symbol))

    def _sql(self, mark: str, kind: str, is_grouped: bool) -> str:
        text = f"replace(@, {literal(self.symbol)}, '')" if self.symbol else "@"
        if self.is_decorated or is_grouped:
            text = f"regexp_replace({text}, '[^-+0-9eE{mark}]', '', 'g')"
        if mark == ",":
            text = f"replace({text}, ',', '.')"
        if not self.is_decorated:
            return f"TRY_CAST({text} AS {kind})"
        text = f"trim({text}, '+-')"
        if self.is_percentage:
            # Dividing by 100 would round a second time.
            text += f" || if(contains(@, '{self.symbol}'), 'e-2', '')"
        return f"TRY_CAST({text} AS {kind}) * if(regexp_matches(@, '{_NEGATIVE}'), -1, 1)"


def survey_numbers(values: Collection[str]) -> Numbers | None:
    """None unless all are numbers, written one way and in one currency or unit."""
    marks, bodies, symbols = set(_OTHER), set(), set()
    has_bare_values = is_decorated = False
    for value in values:
        if not (match := match_number(value)):
            return None
        before, body, after = match.groups()
        marks = {mark for mark in marks if _BODY[mark].fullmatch(body)}
        symbols |= {before, after} - {None}
        # A plus sign before so many digits begins a telephone number.
        if not marks or len(symbols) > 1 or re.fullmatch(r"\+[0-9 ]{9,}", value):
            return None
        bodies.add(body)
        has_bare_values |= not (before or after or body == "0")
        is_decorated |= value.removeprefix("-") != body
    bracketed = min((value for value in values if "(" in value), default=None)
    symbol = "".join(symbols)
    # $1,234 is a thousand and more. So is $1.234 in some countries, and that stays open.
    if symbol in ("$", "£", "¥", "￥", "元") and set("".join(bodies)) & set(_OTHER) == {","}:
        marks = marks & {"."} or marks
    mark = marks.pop() if len(marks) == 1 else None
    return Numbers(mark, bodies, symbol, has_bare_values, is_decorated, bracketed)


def number_in(value: str, mark: str) -> float | None:
    if not (match := match_number(value)) or not _BODY[mark].fullmatch(match[2]):
        return None
    number = float(re.sub(f"[^-+0-9eE{mark}]", "", match[2]).replace(",", "."))
    return -number if re.search(_NEGATIVE, value) else number


def match_number(value: str) -> re.Match[str] | None:
    return _DECORATED.fullmatch(value) if len(value) < 64 and value.count("(") == value.count(")") else None
