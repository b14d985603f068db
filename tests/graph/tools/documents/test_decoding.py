import pytest
from hypothesis import given
from hypothesis import strategies as st

from graph.tools.documents.decoding import decode

LEGACY = [
    ("cp1252", "Café"),
    ("cp1252", "Größe – “groß”, 12 € … naïve façade, año, blåbær, così"),
    ("cp1252", "Temperatur: 5 °C ±1, 3 m³, ¿qué?"),
    ("cp1250", "Zażółć gęślą jaźń. Płatność nastąpi w ciągu trzydziestu dni."),
    ("gbk", "价格"),
    ("gbk", "# 计算总价\ndef total(items):\n    return sum(items)  # 含税"),
    ("gbk", "会议纪要：客户认为价格偏高，希望下个季度提供折扣。"),
    ("big5", "會議紀要：客戶認為價格偏高，希望下個季度提供折扣。"),
    ("cp932", "会議の記録：お客様は価格が高いと感じています。"),
    ("cp949", "회의 기록: 고객은 가격이 너무 높다고 생각합니다. 다음 분기에 할인을 원합니다."),
    ("cp1251", "Протокол встречи: клиент считает, что цена слишком высока."),
]


@pytest.mark.parametrize(("encoding", "text"), LEGACY, ids=[encoding for encoding, _ in LEGACY])
def test_a_legacy_encoding_is_recognised_and_the_guess_is_stated(encoding, text):
    decoded = decode(text.encode(encoding))
    assert decoded.text == text
    assert "so I read it as" in decoded.doubt


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_no_mark(encoding):
    assert decode("Minutes: 价格 is high.\n".encode(encoding)).text == "Minutes: 价格 is high.\n"


@given(
    st.text(st.characters(exclude_categories=["C"])),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_unicode_is_read_exactly(text, encoding):
    decoded = decode(text.encode(encoding))
    assert (decoded.text, decoded.doubt) == (text, "")


def test_one_damaged_character_does_not_garble_the_rest():
    decoded = decode("客户认为价格偏高".encode()[:-1])
    assert decoded.text == "客户认为价格偏\N{REPLACEMENT CHARACTER}"
    assert "damaged" in decoded.doubt


@given(st.binary())
def test_any_bytes_are_text_or_are_refused(content):
    decoded = decode(content)
    assert decoded is None or len(decoded.text) <= len(content)
