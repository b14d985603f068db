"""Cut a document into passages, and spell text so that Postgres finds the words in it."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

import regex

# Counted in bytes, so that a Chinese passage says about as much as an English one.
PASSAGE_BYTES = 1_500
_BOUNDARIES = (r"\n(?=#+ )", r"\n\s*\n", r"[.!?]\s+|[。！？]", r"\n", r"\s|[，；]")
_HEADING = regex.compile(r"^#{1,6} +(.{1,200})", regex.MULTILINE)
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}ー"
_WORD = regex.compile(rf"([{_UNSPACED}]+)|(?:(?![{_UNSPACED}])[\p{{L}}\p{{M}}\p{{N}}])+")
# A line may break anywhere in Chinese, and PDFs often put spaces between its characters.
_GAP = regex.compile(r"(?<=\p{Han})\s+(?=\p{Han})")
# People write Wi-Fi, W-2 and 401(k) as wifi, W2 and 401k too. Only short parts are run together like that.
_COMPOUND = regex.compile(r"(?<![a-z0-9])([a-z0-9]{1,4})[-(‐]([a-z0-9]{1,10})(?![a-z0-9])")
_ACCENTS = regex.compile(r"[\u0300-\u036f\N{SOFT HYPHEN}]")


@dataclass(frozen=True)
class Passage:
    page: int
    text: str
    words: str
    """What it is found by: its text, the heading that it stands under, and its file's name."""


def passages_of(name: str, pages: list[str]) -> list[Passage]:
    passages, title, heading = [], str(PurePosixPath(name).with_suffix("")), ""
    for number, page in enumerate(pages, 1):
        for text in filter(None, map(str.strip, _pieces(page))):
            words = indexed_words(f"{title}.\n{'' if _HEADING.match(text) else heading}.\n{text}")
            passages.append(Passage(number, text, words))
            heading = [heading, *_HEADING.findall(text)][-1]
    return passages


def indexed_words(text: str) -> str:
    """Postgres takes a run of Chinese for one word, so it is given each character and each pair."""
    words = _compounds(text := _folded(text))
    for match in _WORD.finditer(_GAP.sub("", text)):
        words += [*match[1], *_pairs(match[1])] if match[1] else [match[0]]
    return " ".join(words)


def query_words(query: str) -> str:
    """A character is looked up by itself only if it stands alone, since most are in most passages."""
    words = _compounds(query := _folded(query))
    for match in _WORD.finditer(query):
        words += (match[1] and _pairs(match[1])) or [match[0]]
    return " ".join(words)


def _folded(text: str) -> str:
    """Without case and accents. Postgres's own folding depends on the server's locale."""
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))


def _compounds(text: str) -> list[str]:
    return ["".join(parts) for parts in _COMPOUND.findall(text)]


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]


def _pieces(page: str) -> Iterator[str]:
    start = 0
    while start < len(page):
        piece = page[start : start + PASSAGE_BYTES].encode()[:PASSAGE_BYTES].decode(errors="ignore")
        if start + len(piece) < len(page):
            cuts = (regex.search(f"(?r){boundary}", piece, pos=len(piece) // 3) for boundary in _BOUNDARIES)
            piece = piece[: next((cut.end() for cut in cuts if cut), None)]
        yield piece
        start += len(piece)
