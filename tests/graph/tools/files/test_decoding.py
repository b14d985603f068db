import pytest
from hypothesis import given
from hypothesis import strategies as st

from graph.tools.files.decoding import decode


@given(st.text(min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_is_never_misread(text, encoding):
    assert decode(f"a{text}".encode(encoding)).text == f"a{text}"


@pytest.mark.parametrize(
    ("encoding", "name", "words"),
    [
        ("gbk", "gb18030", "深圳市南山区，科技园"),
        ("cp874", "windows-874", "กรุงเทพมหานคร เมืองหลวง"),
        ("cp932", "shift_jis", "東京都の売上①"),
        ("cp1252", "windows-1252", "São João ação"),
        ("cp1251", "windows-1251", "Москва является столицей"),
    ],
)
def test_another_encoding_is_found_far_into_a_file_and_named_as_a_guess(encoding, name, words):
    text = "plain,1\n" * 100_000 + words
    decoded = decode(text.encode(encoding))
    assert decoded.text == text
    assert f"assumed to be {name}" in decoded.warning


def test_damage_is_named():
    assert "damaged" in decode("價格".encode("utf-16")[:-1]).warning
    assert decode("no mark".encode("utf-16-le")).is_binary
