import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graph.errors import ToolError
from graph.tools.documents.formats import parse
from tests.support.documents import pdf, word

TEXTS = [
    ("utf-8-sig", "价格 ✓"),
    ("utf-16", "价格 ✓"),
    ("cp1252", "Größe – “groß”, 12 € … naïve façade, año"),
    ("gbk", "# 计算总价\ndef total(items):\n    return sum(items)  # 含税"),
    ("big5", "會議紀要：客戶認為價格偏高，希望下個季度提供折扣。"),
    ("cp932", "会議の記録：お客様は価格が高いと感じています。"),
    ("cp949", "회의 기록: 고객은 가격이 너무 높다고 생각합니다. 다음 분기에 할인을 원합니다."),
    ("cp1251", "Протокол встречи: клиент считает, что цена слишком высока."),
]
SOUND = {
    "a.pdf": pdf(["Some text"]),
    "a.docx": word("<w:p><w:r><w:t>Some text</w:t></w:r></w:p>"),
    "a.txt": b"Text",
}


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "content"

    def parsed(name, content):
        path.write_bytes(content)
        return parse(path, name)

    return parsed


@pytest.mark.parametrize(("encoding", "text"), TEXTS, ids=[encoding for encoding, _ in TEXTS])
def test_text_reads_the_same_in_any_common_encoding_and_a_guess_is_stated(parsed, encoding, text):
    document = parsed("notes.txt", text.replace("\n", "\r\n").encode(encoding))
    assert document.pages == [text]
    assert ("assumed" in document.gap) == (not encoding.startswith("utf"))


def test_a_log_with_colour_codes_is_text(parsed):
    log = "\x1b[31mFAILED\x1b[0m test_total\n" * 20
    assert parsed("build.log", log.encode()).pages == [log]


@given(st.sampled_from(list(SOUND)), st.floats(0, 1), st.binary(max_size=8))
def test_a_damaged_file_is_read_or_refused_but_never_crashes_the_parser(parsed, name, where, damage):
    content = SOUND[name]
    start = int(where * len(content))
    with contextlib.suppress(ToolError):
        assert parsed(name, content[:start] + damage + content[start + len(damage) :]).pages
