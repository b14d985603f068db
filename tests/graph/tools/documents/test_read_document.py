import asyncio
import re

import pytest

from graph.environment import Environment
from graph.errors import ToolError
from graph.thread.files import erase_files
from graph.tools.documents import document_tools
from tests.support.desk import recording_desk
from tests.support.documents import SCAN, pdf, word, zipped
from tests.support.model import delegate, status, use
from tests.support.pictures import png


@pytest.fixture
def desk(files):
    return recording_desk(files)


@pytest.fixture
def read(desk, tmp_path):
    tool, _ = document_tools(Environment(tmp_path))
    return lambda name, **arguments: tool.run({"name": name, **arguments}, desk)


def claiming_to_unpack_to(size):
    packed = bytearray(zipped({"word/document.xml": "x"}))
    entry = packed.index(b"PK\x01\x02")
    packed[entry + 24 : entry + 28] = size.to_bytes(4, "little")
    return bytes(packed)


async def test_a_pdf_is_read_by_its_own_pages_whatever_its_name(files, read, desk):
    await files.add("terms", pdf(["Payment is due in 30 days.", "", "Notice takes 90 days."]))
    assert await read("terms") == (
        "terms has 3 pages.\n\n[Page 1]\nPayment is due in 30 days.\n\n"
        "[Page 2]\n\n\n[Page 3]\nNotice takes 90 days."
    )
    assert "Payment" not in await read("terms", page=3)
    with pytest.raises(ToolError, match="no page 4: its last page is 3"):
        await read("terms", page=4)
    assert desk.told == {}


async def test_scanned_pages_among_readable_ones_are_named(files, read, desk):
    await files.add("mixed.pdf", pdf(["Cover letter", SCAN, SCAN, "Appendix", SCAN]))
    assert "Appendix" in await read("mixed.pdf")
    assert list(desk.told.values()) == [
        "In mixed.pdf, I can't read the scanned or picture-only pages: 2-3, 5."
    ]


async def test_a_long_text_comes_in_parts_and_can_be_searched(files, read):
    lines = [f"Entry {number} is routine." for number in range(5000)]
    lines[4000] = "The refund window is 14 days."
    await files.add("log.md", "\r\n".join(lines).encode("utf-16"))
    start = await read("log.md")
    assert len(start) < 17_000
    assert start.endswith("Go on with page=5.]")
    found = await read("log.md", search="REFUND window")
    assert "[Page 23]" in found
    assert "14 days" in found
    assert lines[4000] in await read("log.md", page=23)


async def test_a_file_is_parsed_once_and_cannot_be_read_after_deletion(files, read, pool, tmp_path):
    await files.add("plan.docx", word("<w:p><w:r><w:t>Ship in May.</w:t></w:r></w:p>"), source="F1")
    first, second = await asyncio.gather(read("plan.docx"), read("plan.docx"))
    [copy] = tmp_path.rglob("content")
    copy.write_bytes(b"a second parse would fail")
    assert "Ship in May." in first
    assert first == second == await read("plan.docx")
    async with pool.connection() as conn:
        await erase_files(conn, "T0001", ["F1"])
    with pytest.raises(ToolError, match="no file named"):
        await read("plan.docx")


async def test_a_bad_file_is_explained_to_the_agent_and_the_thread(files, read, desk):
    old_office = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500)
    bad = {
        "scan.pdf": (pdf([SCAN, SCAN]), "is scanned"),
        "stamped.pdf": (pdf([SCAN + "Scanned with an app"]), "is scanned"),
        "locked.pdf": (pdf(["Secret"], locked=True), "is encrypted"),
        "cut.pdf": (pdf(["Text"])[:150], "is corrupt"),
        "login.pdf": (b"<!DOCTYPE html><title>Sign in</title>", "is really a web page"),
        "locked.docx": (old_office + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
        "old.doc": (old_office, "is corrupt"),
        "cut.docx": (word("<w:p/>")[:200], "is corrupt"),
        "garbled.docx": (word("<w:p>"), "is corrupt"),
        "other.docx": (zipped({"readme.txt": "x"}), "is corrupt"),
        "blank.docx": (word("<w:p/>"), "has no text"),
        "bomb.docx": (claiming_to_unpack_to(2**31), "unpacks to 2,048 MB, over the limit of 300 MB"),
        "slides.pptx": (zipped({"ppt/presentation.xml": "x"}), "is corrupt"),
        "program": (bytes(range(256)) * 8, "is in a format that is not supported"),
        "sales.xlsx": (zipped({"xl/workbook.xml": "x"}), "holds tables"),
        "shot.png": (png(), "is a picture"),
        "deep.html": (b"<div>x" * 3000, "has parts nested too deeply"),
        "cut.tgz": (b"\x1f\x8b\x08" + bytes(9), "is corrupt"),
        "empty.txt": (b"", "is empty"),
    }
    for name, (content, cause) in bad.items():
        await files.add(name, content)
        with pytest.raises(ToolError, match=f"^{name} {cause}") as refusal:
            await read(name)
        assert str(refusal.value) in desk.told.values()


async def test_a_task_reads_every_page_once_side_by_side_and_fails_whole_if_a_piece_does(office, files):
    filler = "The parties shall act in good faith. " * 70
    pages = [f"{filler} Deadline {number}." if number % 20 == 0 else filler for number in range(1, 61)]
    await files.add("lease.pdf", pdf([*pages, SCAN]), source="F1")
    began, together, asked, is_down = [], asyncio.Event(), {}, False

    async def script(call):
        if call.agent == "main":
            return delegate("doc_agent", final=True)
        if call.agent == "doc_agent":
            return call.results[-1] if call.results else use("read_document", name="lease.pdf", **asked)
        began.append(call)
        if len(began) == 3:
            together.set()
        await together.wait()
        if is_down and "[Page 30]" in call.prompt:
            return status(400, "No.")
        return "\n".join(re.findall(r"Deadline \d+", call.prompt)) or "NOTHING."

    await office.open(script)
    asked = {"task": "List every {deadline}."}
    answer = (await office.ask()).text
    assert answer.endswith("pages 1 to 61:\n\nDeadline 20\n\nDeadline 40\n\nDeadline 60")
    assert "can't read the scanned or picture-only pages: 61" in answer
    read = [int(number) for call in began for number in re.findall(r"\[Page (\d+)", call.prompt)]
    assert sorted(read) == list(range(1, 62))
    assert all("List every {deadline}." in call.system for call in began)

    asked |= {"page": 21, "last_page": 45}
    assert (await office.ask()).text.endswith("pages 21 to 45:\n\nDeadline 40")
    is_down = True
    failed = (await office.ask()).text
    assert "Error" in failed
    assert "Deadline" not in failed
