from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


def file_of(values, header="value", delimiter=","):
    return f"name{delimiter}{header}\n" + "".join(f'x{delimiter}"{value}"\n' for value in values)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1", "-2", "0"], [1, -2, 0]),
        (["1,234", "5"], [1234, 5]),
        (["1.234", "5"], [1.234, 5]),
        (["1", "−", "–2", "\u200b3\u00a0"], [1, None, -2, 3]),
        (["Ada\u00a0Sample", "Ben\u2011Sample"], ["Ada Sample", "Ben-Sample"]),
        (["5\u00a0Sept\u00a02026", "June\u00a07,\u00a01958"], [date(2026, 9, 5), date(1958, 6, 7)]),
        (["1,200.50", "3", ".5"], [1200.5, 3, 0.5]),
        (["1.200,50", "3", "1,5"], [1200.5, 3, 1.5]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1 234,5", "2\u00a0000", "3\u202f000"], [1234.5, 2000, 3000]),
        (["1'234.50", "12,34,567"], [1234.5, 1234567]),
        (["$1,200", "-$3", "$-4", "($5)", "$ (6)", "7"], [1200, -3, -4, -5, -6, 7]),
        (["1.200,00 €", "-3,50 €"], [1200, -3.5]),
        (["EUR 5.25", "EUR 6"], [5.25, 6]),
        (["¥1,200", "¥３００"], [1200, 300]),
        (["−3", "4-", "+5"], [-3, -4, 5]),
        (["12.3%", "-7 %", "0"], [0.123, -0.07, 0]),
        (["12,5%", "100%"], [0.125, 1]),
        (["5 kg", "2.5 kg"], [5, 2.5]),
        (["1.5E+03", "2e-3"], [1500, 0.002]),
        (["1", "N/A", "-", "#DIV/0!", "null", " 2 ", ""], [1, None, None, None, None, 2, None]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["TRUE", "false"], [True, False]),
        (["2026-04-25", "2026/4/5", "2026年4月6日"], [date(2026, 4, 25), date(2026, 4, 5), date(2026, 4, 6)]),
        (["02/01/2026", "25/04/2026"], [date(2026, 1, 2), date(2026, 4, 25)]),
        (["02/01/2026", "4/25/2026"], [date(2026, 2, 1), date(2026, 4, 25)]),
        (["02.01.2026", "N/A"], [date(2026, 1, 2), None]),
        (
            ["5 Jan 2026", "March 7, 2026", "08-MAY-2026"],
            [date(2026, 1, 5), date(2026, 3, 7), date(2026, 5, 8)],
        ),
        (
            ["4/25/2026 1:05 PM", "2026-04-26"],
            [datetime.fromisoformat(t) for t in ("20260425T1305", "20260426")],
        ),
        (["2026-04-25 03:00:00-05", "2026-04-25 08:00:00 UTC"], [datetime(2026, 4, 25, 8, tzinfo=UTC)] * 2),
        (["2026-04-25T10:00+02:00", "2026-04-25T08:00:00Z"], [datetime(2026, 4, 25, 8, tzinfo=UTC)] * 2),
    ],
)
def test_values_that_are_not_in_doubt_are_read_without_troubling_the_thread(read, written, meant):
    table = read(file_of(written))
    assert (table.column(1), table.told) == (meant, "")


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("id", ["00123", "456"]),
        ("country", ["NO", "NA", "SE"]),
        ("answer", ["NO", "NO"]),
        ("version", ["1.10", "1.1"]),
        ("section", ["1.1", "1.10", "2"]),
        ("release", ["1.2.10", "2.1.11"]),
        ("contact", ["+4915112345678", "+14155550100"]),
        ("card", ["12345678901234567890123", "1"]),
        ("month", ["2026.10", "2026.01"]),
        ("code", ["2E10", "3E5"]),
    ],
)
def test_labels_that_look_like_something_else_stay_as_written(read, header, values):
    assert read(file_of(values, header)).column(1) == values


@pytest.mark.parametrize(
    ("values", "delimiter", "meant", "told"),
    [
        (["1.234", "5"], ";", [1234, 5], "point in values such as 1.234 was assumed to be a thousands"),
        (["11", "(7)", "6"], ",", [11, -7, 6], "brackets such as (7) were read as negative"),
        (["1,234", "5"], ";", [1.234, 5], "assumed to be a decimal mark"),
        (["02/01/2026"], ",", [date(2026, 2, 1)], "02/01/2026 were assumed to be month first"),
        (["02/01/2026"], ";", [date(2026, 1, 2)], "assumed to be day first"),
        (["25/04/26"], ",", [date(2026, 4, 25)], "last two digits were assumed to be the year"),
        (["$1.234"], ";", [1234], "assumed to be a thousands"),
        (["5%", "0.1"], ",", [0.05, 0.1], "mixes percentages"),
    ],
)
def test_the_thread_is_told_what_was_assumed(read, values, delimiter, meant, told):
    table = read(file_of(values, delimiter=delimiter))
    assert table.column(1) == meant
    assert told in table.told


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (["1", "2", "pending"], "“pending” is not a number"),
        (["$1", "€2"], "mixes currencies"),
        (["1.5", "2,5"], "decimal marks"),
        (["25/04/2026", "04/25/2026"], "day-first and month-first"),
        (["2026-02-01", "2026-02-31"], "“2026-02-31” is not valid"),
    ],
)
def test_a_column_that_cannot_be_converted_whole_stays_text(read, values, reason):
    table = read(file_of(values))
    assert table.column(1) == values
    assert reason in (table.told if "“" not in reason else table.hints)
    assert ("kept as text" in table.told) == ("“" not in reason)


@pytest.mark.parametrize(
    ("header", "written", "year"),
    [
        ("born", "6/17/58", 1958),
        ("born", "6/17/39", 1939),
        ("sold", "6/17/58", 1958),
        ("due", "6/17/58", 2058),
    ],
)
def test_a_two_digit_year_is_far_ahead_only_if_the_header_suggests_it(read, header, written, year):
    assert read(file_of([written, "6/17/2058"], header)).column(1) == [date(year, 6, 17), date(2058, 6, 17)]


@pytest.mark.parametrize("header", ["order_date", "OrderDate", "shipped", "due"])
def test_the_agent_is_told_of_what_may_be_excel_dates(read, header):
    assert "may hold Excel dates" in read(file_of(["45672", "19000"], header)).hints


def test_brackets_around_money_need_no_word(read):
    table = read(file_of(["11", "(7)"], "Net profit"))
    assert (table.column(1), table.told) == ([11, -7], "")


@pytest.mark.parametrize("repeats", [1, 150_000], ids=["small", "large"])
@pytest.mark.parametrize(
    ("usual", "odd", "told"),
    [("1.1", "1.10", "1.10 is the same as 1.1"), ("3", "1,2", "not to separate a list")],
)
def test_numbers_that_may_be_labels_or_lists_are_told(read, usual, odd, told, repeats):
    assert told in read(file_of([usual] * repeats + [odd] + [usual] * repeats)).told


@pytest.mark.parametrize(
    ("values", "delimiter"), [(["1.10", "1.25"], ","), (["1.1", "1.25"], ","), (["1,2", "3"], ";")]
)
def test_ordinary_decimals_are_not_taken_for_labels_or_lists(read, values, delimiter):
    table = read(file_of(values, delimiter=delimiter))
    assert (table.columns["value"], table.told) == ("DOUBLE", "")


def test_a_doubtful_column_follows_its_neighbours(read):
    table = read("a;b;c;d\n1.234;2,5;02/01/2026;25/01/2026\n")
    assert (table.rows, table.told) == ([(1234, 2.5, date(2026, 1, 2), date(2026, 1, 25))], "")


@pytest.mark.parametrize("position", [1_501, 3_000])
@pytest.mark.parametrize(
    ("usual", "odd", "meant"),
    [
        ("2", "2.6", (2, 2.6)),
        ("123", "00123", ("123", "00123")),
        ("2", "N/A", (2, None)),
        ("", "7", (None, 7)),
        ("a", " b ", ("a", "b")),
        ("1,234", "1,05", (1.234, 1.05)),
        ("02/01/2026", "25/01/2026", (date(2026, 1, 2), date(2026, 1, 25))),
    ],
)
def test_one_value_outside_the_sample_changes_the_type(read, usual, odd, meant, position):
    values = [usual] * 3_000
    values.insert(position, odd)
    table = read(file_of(values))
    assert (table.rows[0][1], table.rows[position][1], table.told) == (*meant, "")


@settings(max_examples=40)
@given(
    cents=st.lists(st.integers(-(10**13), 10**13), min_size=1, max_size=6),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
    shape=st.sampled_from(["{}", "${}", "{} €", "CHF {}"]),
    negative=st.sampled_from(["-{}", "({})", "{}-"]),
)
def test_any_amount_in_any_style_is_read_exactly(read, cents, marks, shape, negative):
    def written(amount):
        text = shape.format(f"{abs(amount) / 100:,.2f}".translate(str.maketrans(",.", marks)))
        return negative.format(text) if amount < 0 else text

    assert read(file_of(map(written, cents))).column(1) == [amount / 100 for amount in cents]


@settings(max_examples=25)
@given(
    days=st.lists(st.dates(date(1900, 1, 1), date(2100, 1, 1)), max_size=5),
    shape=st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y.%m.%d", "%b %d, %Y", "%d %B %Y"]),
)
def test_any_date_is_read_exactly_once_one_value_settles_the_order(read, days, shape):
    days = [*days, date(2026, 4, 25)]
    assert read(file_of(day.strftime(shape) for day in days)).column(1) == days
