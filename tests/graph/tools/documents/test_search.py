import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graph.tools.documents.document import PAGE_CHARS, Document, paginate
from graph.tools.documents.page_search import search

PAGES = [
    "The notice\nperiod is the customer’s to choose.",
    "The ﬁnal fee (net) covers 10² m.",
    "客户认为价\n格偏高。",
    "The period of the warranty.",
]


def pages_found(query, pages=PAGES, first=1):
    return [
        int(number) for number in re.findall(r"\[Page (\d+)\]", search(Document("d", pages), query, first))
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("notice period", [1]),
        ('"Notice Period"', [1]),
        ("customer's", [1]),
        ("final fee (net)", [2]),
        ("价格", [3]),
        ("warranty period", [4, 1]),
        ("102", []),
        (".*", []),
    ],
)
def test_pages_are_found_as_people_would_type_the_words(query, expected):
    assert pages_found(query) == expected


def test_many_matches_are_counted_and_listed_but_not_all_quoted():
    pages = ["fee " * 1000] * 500
    result = search(Document("d", pages), "fee")
    assert "is on 500 of them" in result
    assert "Also on pages 13, 14" in result
    assert len(result) < 16_000
    assert pages_found("fee", pages, first=499) == [499, 500]


@given(st.text(min_size=1))
def test_any_query_gets_an_answer(query):
    assert search(Document("d", PAGES), query).startswith("d has 4 pages.")


@given(
    st.lists(st.tuples(st.sampled_from(["a", " ", "\n", "\n\n", "价。"]), st.integers(1, 5000)), max_size=8)
)
def test_pages_are_bounded_and_add_up_to_the_text(runs):
    text = "".join(piece * times for piece, times in runs)
    pages = paginate(text)
    assert "".join(pages) == text
    assert max(map(len, pages)) <= PAGE_CHARS
