"""Find links into a Slack workspace, however they are spelled, and take out those that nobody gave."""

import html
import re
from collections.abc import Container, Iterator
from urllib.parse import parse_qs, unquote, urlsplit

REMOVED = "unverified link removed"

_WORD = re.compile(r"[A-Za-z0-9](?:(?!https?://)[\w:/?#@!$&'*+,;=.~%\\-])*", re.ASCII)
_CLOSERS = ".,;:!?'*_~\\"
_WORKSPACE_HOST = re.compile(r"(?!(?:api|docs|hooks|status|www)\.).+\.slack(?:-gov)?\.com\.?")
_CHANNEL_PATH = re.compile(r"/archives/[CGD][A-Z0-9]{2,}(?:/|$)")
_WRAPPED = re.compile(rf"\[([^\[\]\n]*)\]\(<?{REMOVED}>?\)|<{REMOVED}(?:\|([^<>\n]*))?>")
_OPENED = re.compile(r"(?:\[[^\[\]\n]*\]\()?<?\Z")


def slack_links_in(text: str) -> set[str]:
    """Each as the place that it opens, which is what links are compared by."""
    return {place for _, _, place in _find(text)}


def vouched_for_by(source: str) -> set[str]:
    """A link to a reply is still a link to that reply without its thread."""
    return {form for place in slack_links_in(source) for form in (place, place.partition("?")[0])}


def without_unknown(text: str, known: Container[str]) -> str:
    kept, position = [], 0
    for start, end, place in _find(text):
        if place not in known:
            kept += [text[position:start], REMOVED]
            position = end
    if not kept:
        return text
    marked = "".join([*kept, text[position:]])
    return _WRAPPED.sub(lambda link: f"{link[1] or link[2] or ''} ({REMOVED})".lstrip(), marked)


def before_unknown(text: str, known: Container[str]) -> str:
    """For text that is shown as it grows, and so cannot be corrected."""
    for start, _, place in _find(text):
        if place not in known:
            return _OPENED.sub("", text[:start])
    return text


def _find(text: str) -> Iterator[tuple[int, int, str]]:
    for word in _WORD.finditer(text):
        spelled = word[0].rstrip(_CLOSERS)
        if ("/" in spelled or "&" in spelled) and (place := _place(spelled)):
            yield word.start(), word.start() + len(spelled), place


def _place(spelled: str) -> str | None:
    # Markdown undoes escapes and entities in a link, and Slack links an address that has no scheme.
    address = unquote(html.unescape(re.sub(r"\\(?=\W)", "", spelled)))
    try:
        url = urlsplit(address if "://" in address else f"https://{address}")
    except ValueError:
        return None
    host, path = url.hostname or "", url.path.rstrip("/")
    if url.scheme == "slack":
        return address
    if not ("." in host and _CHANNEL_PATH.match(path)) and not (path and _WORKSPACE_HOST.fullmatch(host)):
        return None
    thread = parse_qs(url.query).get("thread_ts")
    return f"{host}{path}" + (f"?{thread[0]}" if thread else "")
