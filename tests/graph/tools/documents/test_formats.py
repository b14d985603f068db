import contextlib
import gzip
import io
import tarfile
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graph.errors import ToolError
from graph.tools.documents.formats import parse
from tests.support.documents import RELATIONS, pdf, relations, word, zipped
from tests.support.pictures import png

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
    "a.html": b"<table><tr><td rowspan=2 colspan=2>a<td>b<tr><td>c</table>",
    "a.eml": b"From: a@example.com\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nHello\n--b--\n",
    "a.zip": zipped({"a.txt": "One", "b.txt": "Two"}),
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


def test_a_web_page_keeps_its_tables_and_ticks_and_names_what_is_missing(parsed):
    document = parsed(
        "canvas.html",
        b"<html><script>track()</script><table><tr><th>Team<th>In<th>Out<tr><td rowspan=2>A|B<td>1<td>"
        b"<tr><td><td>2</table><p><input type=checkbox checked>Paid 10<sup>3</sup></html>"
        b"<p hidden>Old price<p><img alt=Map><math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>",
    )
    assert document.pages == [
        "| Team | In | Out |\n| --- | --- | --- |\n| A\\|B | 1 |  |\n| A\\|B |  | 2 |\n\n"
        "☒ Paid 10^3\n\n[hidden] Old price\n\n[picture: Map][embedded object]"
    ]
    assert "can't read 1 picture and 1 embedded object" in document.gap
    assert "what its scripts would show" in document.gap


def test_slides_come_in_the_order_shown_with_notes_and_the_values_of_charts(parsed):
    def part(inner, settings=""):
        return f'<part xmlns:r="{RELATIONS}" {settings}>{inner}</part>'

    def point(holder, value, code=""):
        return (
            f'<{holder}><ref><formatCode>{code}</formatCode><pt idx="0"><v>{value}</v></pt></ref></{holder}>'
        )

    said = "<sp><p><r><t>{}</t></r></p></sp>".format
    series = f"<ser><tx><v>Sales</v></tx>{point('cat', 46023, 'mmm-yy')}{point('val', 7)}</ser>"
    deck = {
        "_rels/.rels": relations([("m", "officeDocument", "deck.xml")]),
        "deck.xml": part('<sldIdLst><sldId id="9" r:id="b"/><sldId id="8" r:id="a"/></sldIdLst>'),
        "_rels/deck.xml.rels": relations([("a", "slide", "a.xml"), ("b", "slide", "b.xml")]),
        "a.xml": part(said("Spare") + "<pic/>", 'show="0"'),
        "b.xml": part(said("Results") + '<chart r:id="c"/>'),
        "_rels/b.xml.rels": relations([("c", "chart", "c.xml"), ("n", "notesSlide", "n.xml")]),
        "c.xml": part(series),
        "n.xml": part(said("Pause here")),
    }
    document = parsed("deck.pptx", zipped(deck))
    results, spare = document.pages
    assert results.startswith("Results\n")
    assert results.endswith("| Sales | 2026-01-01 | 7 |\n\n[Speaker's notes: Pause here]")
    assert spare == "[This slide is hidden.]\nSpare\n[picture]"
    assert document.gap == "In deck.pptx, I can't read 1 picture."


def test_an_archive_lists_its_files_and_names_those_that_were_not_read(parsed):
    members = {
        "app/main.py": b"x = 1",
        "app/empty.py": b"",
        "app/logo.png": png(),
        "terms.pdf": pdf(["Net 30"]),
    }
    tarred = io.BytesIO()
    with tarfile.open(fileobj=tarred, mode="w:gz") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    for name, content in {"a.zip": zipped(members | {"__MACOSX/x": "x"}), "a.tgz": tarred.getvalue()}.items():
        document = parsed(name, content)
        listing, *pages = document.pages
        assert listing.startswith("app/main.py: page 2.\napp/empty.py: empty.\napp/logo.png: not read.")
        assert pages == ["[app/main.py]\nx = 1", "[terms.pdf]\nNet 30"]
        assert document.gap.endswith(": app/logo.png.")
    assert parsed("app.log.gz", gzip.compress(b"Started")).pages == ["Started"]


def test_an_email_is_read_once_with_attachments_at_any_depth(parsed):
    message = EmailMessage()
    message["Subject"] = "Größe"
    message.set_content("See the terms.")
    message.add_alternative("<p>See the <b>terms</b>.", subtype="html")
    message.get_body().add_attachment(pdf(["Net 30"]), "application", "pdf", filename="terms.pdf")
    assert parsed("mail.eml", message.as_bytes()).pages[1:] == [
        "[message.txt]\nSubject: Größe\n\nSee the **terms**.",
        "[terms.pdf]\nNet 30",
    ]
    for charset, body in (("gb2312", "朱镕基".encode("gbk")), ("unknown-8bit", "朱镕基".encode())):
        old = f"Content-Type: text/plain; charset={charset}\n\n".encode() + body
        assert parsed("old.eml", old).pages == ["\n\n朱镕基"]


def test_a_name_settles_what_the_first_bytes_leave_open(parsed):
    assert parsed("a.pdf", b"\r\nstray\r\n" + pdf(["Net 30"])).pages == ["Net 30"]
    assert parsed("a.docm", SOUND["a.docx"]).pages == ["Some text"]


def test_a_converted_format_says_what_it_may_have_missed(parsed):
    document = parsed("letter", rb"{\rtf1\ansi Caf\'e9\par}")
    assert document.pages[0].strip() == "Café"
    assert "may miss pictures" in document.gap
