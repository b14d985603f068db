"""Read Word's XML by local names, since its Strict and Transitional forms differ only in namespace."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

__all__ = ["Element", "attribute", "descendants", "tag", "value"]

# Tracked deletions, and the second copy that Word keeps of each text box for older programs.
_HIDDEN = {"del", "moveFrom", "Fallback"}


def tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def attribute(element: Element, name: str) -> str:
    return next((text for key, text in element.items() if key.rpartition("}")[2] == name), "")


def value(element: Element, *path: str) -> str:
    """The `val` of the element at this path, or an empty string."""
    found = element.find("/".join(f"{{*}}{step}" for step in path))
    return "" if found is None else attribute(found, "val")


def descendants(element: Element, *names: str) -> Iterator[Element]:
    """The outermost visible elements with these names, through wrappers such as tracked insertions."""
    for child in element:
        if tag(child) in names:
            yield child
        elif tag(child) not in _HIDDEN and not tag(child).endswith("Pr"):
            yield from descendants(child, *names)
