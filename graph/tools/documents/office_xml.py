"""Read Office's XML by local names, since its Strict and Transitional forms differ only in namespace."""

import io
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree.ElementTree import Element, ParseError, fromstring
from zipfile import ZipFile

from graph.errors import ToolError
from graph.tools.files.archives import MAX_DOCUMENT_BYTES, check_archive

__all__ = ["Element", "Package", "attribute", "descendants", "open_package", "tag", "value"]

# Tracked deletions, and the second copy that Word keeps of each text box for older programs.
_HIDDEN = {"del", "moveFrom", "Fallback"}


class Package:
    """The parts of a DOCX or PPTX file, and the relations between them."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = set(archive.namelist())
        self._relations: dict[str, dict[str, Element]] = {}

    def load(self, part: str) -> Element:
        return fromstring(self._archive.read(part))

    def related(self, part: str, kind: str) -> list[str]:
        """The parts of one kind, such as "header", that this part refers to."""
        relations = self._relations_of(part).items()
        keys = [key for key, relation in relations if relation.get("Type", "").endswith(f"/{kind}")]
        return [name for key in keys if (name := self.target(part, key)) in self._names]

    def target(self, part: str, key: str) -> str:
        path = posixpath.join(posixpath.dirname(part), self._address(part, key))
        return posixpath.normpath(path).lstrip("/")

    def load_target(self, part: str, key: str) -> Element:
        """An empty element if the part is missing."""
        return self.load(name) if (name := self.target(part, key)) in self._names else Element("absent")

    def linked(self, part: str, key: str, text: str) -> str:
        address = self._address(part, key)
        return f"[{text}]({address})" if text and address and address != text else text

    def _address(self, part: str, key: str) -> str:
        relation = self._relations_of(part).get(key)
        return "" if relation is None else relation.get("Target", "")

    def _relations_of(self, part: str) -> dict[str, Element]:
        if part not in self._relations:
            folder, file = posixpath.split(part)
            name = posixpath.join(folder, "_rels", f"{file}.rels")
            found = self.load(name) if name in self._names else Element("absent")
            self._relations[part] = {relation.get("Id", ""): relation for relation in found}
        return self._relations[part]


@contextmanager
def open_package(content: bytes, name: str) -> Iterator[Package]:
    """Whatever is missing or malformed inside the block is reported as a corrupt file."""
    check_archive(io.BytesIO(content), name, MAX_DOCUMENT_BYTES)
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            yield Package(archive)
    except (ParseError, LookupError, ValueError, RecursionError):
        raise ToolError(f"{name} is corrupt. Save it again and share the new copy.") from None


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
