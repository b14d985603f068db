"""Find the pages of a document that mention a phrase or some words."""

import re
import unicodedata
from collections.abc import Iterable

from graph.text import storable
from graph.tools.documents.document import Document

MAX_PAGES_QUOTED = 12
_MAX_PAGES_LISTED = 100
_EXCERPTS_PER_PAGE = 3
_CONTEXT_CHARS = 160
_QUOTES = str.maketrans("‘’“”", "''\"\"", "\N{SOFT HYPHEN}")


def search(document: Document, query: str, first: int = 1, last: int | None = None) -> str:
    """Pages with the phrase or, if there are none, the pages with most of its words."""
    document.check_page(first)
    pages = {number: _plain(page) for number, page in enumerate(document.pages[first - 1 : last], first)}
    words = _plain(query).strip('"').split() or [query]
    scope = f" in pages {first} to {last}" if last else f" from page {first} on" if first > 1 else ""
    pattern = _pattern([words])
    if found := [number for number, page in pages.items() if pattern.search(page)]:
        verdict = f"{query!r} is on {len(found):,} of them{scope}."
    else:
        found, pattern = _by_words(pages, words)
        verdict = f"{query!r} is not in it{scope}."
        verdict += " These pages have some of the words, best first." if found else " Try other words."
    parts = [f"{document.heading} {verdict}"]
    parts += [f"[Page {number}]\n{_excerpts(pages[number], pattern)}" for number in found[:MAX_PAGES_QUOTED]]
    if rest := found[MAX_PAGES_QUOTED:]:
        more = ", and more" if len(rest) > _MAX_PAGES_LISTED else ""
        parts.append(f"Also on pages {', '.join(map(str, rest[:_MAX_PAGES_LISTED]))}{more}.")
    return storable("\n\n".join(parts))


def _plain(text: str) -> str:
    """Without ligatures, full-width letters and curly quotes, which nobody types in a search."""
    # Superscripts and fractions keep their form: 10² must not be quoted as 102.
    wide = re.sub(
        "[\ufb00-\ufb06\uff01-\uff5e\u2f00-\u2fdf]+", lambda run: unicodedata.normalize("NFKC", run[0]), text
    )
    return unicodedata.normalize("NFC", wide).translate(_QUOTES)


def _pattern(phrases: Iterable[list[str]]) -> re.Pattern[str]:
    def spelled(word: str) -> str:
        # Chinese has no spaces, so a line may break anywhere in it.
        return re.escape(word) if word.isascii() else r"\s*".join(map(re.escape, word))

    return re.compile("|".join(r"\s*".join(map(spelled, words)) for words in phrases), re.IGNORECASE)


def _by_words(pages: dict[int, str], words: list[str]) -> tuple[list[int], re.Pattern[str]]:
    """Rank pages by the words that they have, with rare words counting for more."""
    homes = {}
    for word in words:
        pattern = _pattern([[word]])
        if numbers := [number for number, page in pages.items() if pattern.search(page)]:
            homes[word] = numbers
    scores: dict[int, float] = {}
    for numbers in homes.values():
        for number in numbers:
            scores[number] = scores.get(number, 0) + 1 / len(numbers)
    # Quoting around "the" would crowd out the words that matter.
    telling = [word for word in homes if len(homes[word]) <= len(pages) / 2] or list(homes)
    return sorted(scores, key=lambda number: -scores[number]), _pattern([word] for word in telling)


def _excerpts(page: str, pattern: re.Pattern[str]) -> str:
    excerpts: list[str] = []
    end = 0
    while match := pattern.search(page, end):
        if len(excerpts) == _EXCERPTS_PER_PAGE:
            excerpts.append("[More on this page.]")
            break
        start, end = max(end, match.start() - _CONTEXT_CHARS), match.end() + _CONTEXT_CHARS
        excerpts.append(f"…{' '.join(page[start:end].split())}…")
    return "\n".join(excerpts) or f"{' '.join(page[: 2 * _CONTEXT_CHARS].split())}…"
