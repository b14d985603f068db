"""Keep a model's words from notifying anyone they should not.

Slack does not document where a Markdown block honours mentions, so every spelling that a decoder could
turn into one is broken up with an invisible character, in code as well as in prose. Code blocks are
restored where they are shown in a form that Slack does not parse.
"""

import re
from collections.abc import Collection

_BREAK = "\N{ZERO WIDTH SPACE}"
_ENTITY_NAMES = {"<": "lt", "!": "excl", "@": "commat"}


def _spelled(word: str) -> str:
    """A pattern for `word` with each character plain, backslash-escaped or written as an entity."""
    pattern = ""
    for character in word:
        codes = sorted({ord(character), ord(character.upper())})
        entities = [f"[#]0*{code}" for code in codes] + [f"[#]x0*{code:x}" for code in codes]
        if character in _ENTITY_NAMES:
            entities.append(_ENTITY_NAMES[character])
        pattern += rf"(?:\\?{character}|&(?:amp;)*(?:{'|'.join(entities)});)"
    return pattern


_EMPHASIS = "[*_~`]{0,6}"
_EVERYBODY = "|".join(_spelled(word) for word in ("here", "channel", "everyone", "group"))
_PING = re.compile(
    rf"""
      (?P<address> https?://[a-z0-9./-]*/ ) @ (?= (?: {_EVERYBODY} ) (?![a-z0-9]) )
    | (?P<bracket> {_spelled("<")} ) (?P<sigil>
          {_spelled("!")} (?= {_EMPHASIS} (?: {_EVERYBODY} | {_spelled("subteam")} ) )
        | {_spelled("@")} (?= {_EMPHASIS} [\w&\\] ) (?= (?P<user> \w+ ) [|>] )?
      )
    | (?<![a-z0-9]) {_spelled("@")} (?! group [.(] \w )  # a decorator, such as @group.command()
      (?= {_EMPHASIS} (?: {_EVERYBODY} ) (?! _* [a-z0-9] ) )
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def defuse(text: str, people: Collection[str]) -> str:
    """Break every mention of a channel, a group, or a user who is not among `people`."""

    def broken(match: re.Match[str]) -> str:
        if match["user"] and match["user"] in people:
            return match[0]
        if match["address"]:
            return match["address"] + "%40"  # so that the link still works
        if match["bracket"]:
            return match["bracket"] + _BREAK + match["sigil"] + _BREAK
        return match[0] + _BREAK

    return _PING.sub(broken, text)


def restore(code: str) -> str:
    """Take out the characters that `defuse` put in."""
    return re.sub(f"(?<=[<!@;]){_BREAK}", "", code)


def most_added_by_defusing(text: str) -> int:
    """A bound that holds however `text` is later cut up or joined to other text."""
    return sum(text.count(character) for character in "<!&") + 2 * text.count("@")
