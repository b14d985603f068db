"""Turn bytes into text, as a browser does."""

import io
from dataclasses import dataclass
from itertools import islice

import chardetng_py  # type: ignore[import-untyped]
import webencodings

_SAMPLE_LINES = 2_000


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str

    @property
    def is_binary(self) -> bool:
        """Any bytes can be decoded, but text holds next to no NULs."""
        return self.text.count("\0", 0, 4_096) > 2

    @property
    def warning(self) -> str | None:
        """What the thread must be told before it relies on the text."""
        if not self.encoding.startswith("utf-"):
            return (
                f"The text is not UTF-8, and was assumed to be {self.encoding}."
                " If letters look wrong, save it as UTF-8."
            )
        if "\ufffd" in self.text:
            return "Some characters are damaged, and show as \ufffd."
        return None


def decode(content: bytes, declared: str = "") -> Decoded:
    """`declared` is a charset that came with the bytes, as in an email. An unknown one is ignored."""
    # The detector takes a second for every few megabytes, and lines of ASCII tell it nothing.
    lines = io.BytesIO(b"" if content.isascii() else content)
    sample = b"".join(islice((line for line in lines if not line.isascii()), _SAMPLE_LINES))
    # The two libraries name Thai differently.
    label = chardetng_py.detect(sample, allow_utf8=True).replace("cp874", "windows-874")
    text, encoding = webencodings.decode(content, webencodings.lookup(declared) or label)
    return Decoded(text, encoding.name)
