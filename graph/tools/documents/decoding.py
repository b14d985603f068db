"""Decode a text file that does not say how it is encoded."""

import codecs
import re
from dataclasses import dataclass

# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_NAMES = {
    "cp1252": "Western European (Windows-1252)",
    "cp1250": "Central European (Windows-1250)",
    "gb18030": "Simplified Chinese (GBK)",
    "big5": "Traditional Chinese (Big5)",
    "cp932": "Japanese (Shift JIS)",
    "cp949": "Korean (EUC-KR)",
    "cp1251": "Cyrillic (Windows-1251)",
}
_SAMPLE_BYTES = 200_000
_UNREADABLE = "\N{REPLACEMENT CHARACTER}"
# Logs have escape codes, backspaces and bells, but other control characters mean binary data.
_BINARY = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")


@dataclass(frozen=True)
class Decoded:
    text: str
    doubt: str = ""
    """Completes a sentence that starts with the file's name."""


def decode(content: bytes) -> Decoded | None:
    """None if it is not text at all."""
    encoding = _unicode_form(content)
    text = content.decode(encoding or "utf-8", "replace")
    if len(_BINARY.findall(text[:_SAMPLE_BYTES])) > max(1, min(len(text), _SAMPLE_BYTES) / 100):
        return None
    broken = text.count(_UNREADABLE) - content.count(_UNREADABLE.encode())
    if broken <= 0:
        return Decoded(text)
    sound = len(text) - len(text.encode("ascii", "ignore")) - broken
    if encoding or sound > 2 * broken:
        return Decoded(text, f"has some damaged characters, which I read as {_UNREADABLE}.")
    encoding = _legacy_encoding(content)
    doubt = f"is not in UTF-8, so I read it as {_NAMES[encoding]}. If that is wrong, save it as UTF-8."
    return Decoded(content.decode(encoding, "replace"), doubt)


def _unicode_form(content: bytes) -> str | None:
    if marked := next((encoding for mark, encoding in _MARKS.items() if content.startswith(mark)), None):
        return marked
    # Without a mark, UTF-16 shows by the zero that goes with each ASCII character, always on one side.
    sample = content[:_SAMPLE_BYTES]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > max(len(sample) / 100, 4 * min(even, odd)):
        encoding = "utf-16-be" if even > odd else "utf-16-le"
        if _UNREADABLE not in sample.decode(encoding, "replace")[:-1]:
            return encoding
    return None


def _legacy_encoding(content: bytes) -> str:
    """Detectors are poor on short texts, so the commonest encodings are recognised by their shape first."""
    from charset_normalizer import from_bytes

    lines = [line for line in content.splitlines() if not line.isascii()]
    sample = b"\n".join(lines)[:_SAMPLE_BYTES]
    if _has_kana(sample):
        return "cp932"
    runs = re.findall(rb"[\x80-\xff]+", sample)
    # Latin scripts have an accent here and there, while other scripts have little else.
    if sum(len(run) for run in runs if len(run) > 2) < sum(map(len, runs)) / 3:
        # These spell ł, ą, ż, ří, ší and ě inside a word, and nothing likely in Windows-1252.
        is_central = re.search(rb"[a-z][\xb3\xb9\xbf][a-z]|\xf8\xed|\x9a\xed|\xec[a-z]", sample)
        return "cp1250" if is_central else "cp1252"
    if _is_simplified_chinese(sample):
        return "gb18030"
    candidates = [encoding for encoding in _NAMES if encoding != "cp1250"]
    best = from_bytes(sample, cp_isolation=candidates, preemptive_behaviour=False).best()
    return best.encoding if best and best.encoding in _NAMES else "gb18030"


def _has_kana(sample: bytes) -> bool:
    return bool(re.search(rb"(\x82[\x9f-\xf1]){2}|(\x83[\x40-\x96]){2}", sample))


def _is_simplified_chinese(sample: bytes) -> bool:
    """Nearly all of everyday text is punctuation or among the 3,755 characters that GBK lists first."""
    pairs = re.findall(rb"[\x81-\xfe].", sample, re.DOTALL)
    everyday = [
        pair for pair in pairs if pair[1] > 0xA0 and (0xB0 <= pair[0] <= 0xD7 or pair[0] in b"\xa1\xa3")
    ]
    # Korean has the same shape, but uses only the first two thirds of that range.
    is_korean = len(pairs) > 10 and all(pair[0] <= 0xC8 for pair in everyday)
    return len(everyday) > 0.85 * len(pairs) and not is_korean
