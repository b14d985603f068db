"""Find web addresses in text, and give each one spelling."""

import re

from yarl import URL

_REST = r"""(?:(?!\]\()[^\s<>"`|\\“”‘’，。；：！？、（）「」《》【】]){1,4000}"""
_ADDRESS = re.compile(f"https?://{_REST}", re.I)
_BARE = re.compile(rf"(?<![a-z0-9@./-])(?=[a-z0-9.-]{{1,250}}\.[a-z]{{2}}){_REST}", re.I)
# An address may end in one of these, or the sentence or markup around it may.
_CLOSERS = ".,;:!?')]}*_~"
_MAX_CLOSERS = 5


def canonical(address: str) -> str | None:
    """All that is sent when the address is fetched: no fragment, and no user name. None if it is invalid."""
    try:
        url = URL(address.strip())
        return f"{url.origin()}{url.raw_path_qs}" if url.scheme in ("http", "https") and url.host else None
    except ValueError:
        return None


def addresses_in(text: str) -> set[str]:
    """Where it is unclear how far an address goes, each reading is included."""
    readings = set()
    for found in _ADDRESS.findall(text):
        # Chinese goes on after an address with no space, and so may the text after a Markdown link.
        for reading in {found, re.split(r"[^\x00-\x7f]", found)[0], found.partition(")")[0]}:
            closers = min(len(reading) - len(reading.rstrip(_CLOSERS)), _MAX_CLOSERS)
            readings |= {reading[: len(reading) - count] for count in range(closers + 1)}
    return {address for reading in readings if (address := canonical(reading))}


def addresses_typed(text: str) -> set[str]:
    """People also leave out the scheme, as in example.com/pricing."""
    completed = [f"{scheme}://{bare}" for bare in _BARE.findall(text) for scheme in ("https", "http")]
    return addresses_in(" ".join([text, *completed]))
