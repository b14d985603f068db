"""Work out a text file's encoding, and give it back as UTF-8."""

import codecs
import re
from contextlib import suppress

from graph.tools.tables.reading.cells import Unreadable

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NAMES = {"gb18030": "GBK (Chinese)", "cp1252": "Windows-1252 (Western European)"}
_EVIDENCE_BYTES = 64 * 1024
_NOT_TEXT = "it is not text, so it is corrupt or has the wrong extension. Save it again as CSV or xlsx."


def as_utf8(content: bytes, warnings: list[str]) -> bytes:
    """Returns `content` itself if it needs no change."""
    if encoding := _wide_encoding(content):
        try:
            content = content.decode(encoding).encode()
        except UnicodeError:
            raise Unreadable(f"its {encoding.upper()} text is corrupt or cut short. Save it again.") from None
    head = content[:4_096]
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", head)) > max(2, len(head) // 50):
        raise Unreadable(_NOT_TEXT)
    content = content.removeprefix(codecs.BOM_UTF8)
    try:
        if not content.isascii():
            content.decode()
    except UnicodeDecodeError as error:
        start = content.rfind(b"\n", 0, error.start) + 1
        return _decode_legacy(content, content[start:], warnings).encode()
    return content


def _wide_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    # Without a mark, the zero halves of ASCII characters give UTF-16 away.
    even, odd = content[0:4_096:2], content[1:4_096:2]
    for zeros, others, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > max(len(zeros) // 5, others.count(0) * 5):
            return encoding
    return None


def _decode_legacy(content: bytes, rest: bytes, warnings: list[str]) -> str:
    escaped = content.decode(errors="surrogateescape")
    beyond_ascii = "".join(re.findall(r"[^\x00-\x7f]+", escaped[: 64 * _EVIDENCE_BYTES]))
    if len(re.findall("[\udc80-\udcff]", beyond_ascii)) * 3 < len(beyond_ascii):
        warnings.append("Some bytes are not UTF-8 like the rest, and were assumed to be Windows-1252.")
        return re.sub("[\udc80-\udcff]", lambda bad: _western(bytes([ord(bad[0]) - 0xDC00])), escaped)
    lines = [line for line in rest[: 64 * _EVIDENCE_BYTES].splitlines() if not line.isascii()]
    evidence = b"\n".join(lines)[:_EVIDENCE_BYTES]
    evidence = evidence.rpartition(b"\n")[0] if len(evidence) == _EVIDENCE_BYTES else evidence
    encoding = _likeliest_encoding(evidence or rest[:_EVIDENCE_BYTES])
    warnings.append(
        f"The text is not UTF-8, and was assumed to be {_NAMES.get(encoding, encoding)}."
        " If letters look wrong, save it as UTF-8."
    )
    try:
        return _western(content) if encoding == "cp1252" else content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"line {line:,} is not in the encoding of the rest. Save it as UTF-8.") from None


def _western(content: bytes) -> str:
    # Windows reads the five bytes that the standard leaves undefined as Latin-1.
    table = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))
    return content.decode("latin-1").translate(table)


def _likeliest_encoding(evidence: bytes) -> str:
    # A general detector goes wrong on the few words of a small table, so the usual two come first.
    if _is_chinese(evidence):
        return "gb18030"
    runs = re.findall(rb"[\x80-\xff]+", evidence)
    is_sparse = sum(len(run) for run in runs if len(run) > 2) * 4 <= sum(map(len, runs))
    if is_sparse and not re.search(rb"[\x81\x8d\x8f\x90\x9d]", evidence):
        return "cp1252"
    from charset_normalizer import from_bytes

    if best := from_bytes(evidence).best():
        return best.encoding
    with suppress(UnicodeDecodeError):
        evidence.decode("gb18030")
        return "gb18030"
    raise Unreadable("its text is in no known encoding, or is corrupt. Save it as UTF-8.")


def _is_chinese(evidence: bytes) -> bool:
    try:
        text = evidence.decode("gb18030")
    except UnicodeDecodeError:
        return False
    characters = re.findall(r"[^\x00-\x7f]", text)
    # Two accented letters in a Latin word also decode, as one character among letters.
    apart = re.sub(r"(?<=[A-Za-z])[^\x00-\x7f](?=[A-Za-z])", "", text)
    leads = [code[0] for char in apart if len(code := char.encode("gb2312", "ignore")) == 2]
    everyday = [lead for lead in leads if 0xB0 <= lead <= 0xD7 or lead in (0xA1, 0xA3)]
    # Korean uses the same bytes, but only the lower part of the range.
    is_korean = len(everyday) > 20 and max(everyday) <= 0xC8 and len(set(everyday)) > 10
    return len(everyday) * 2 >= len(characters) and not is_korean
