"""JSON and JSON Lines. Nested objects become columns such as `address_city`; lists stay JSON text."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from graph.text import storable
from graph.tools.tables.manifest import Remarks
from graph.tools.tables.names import claim
from graph.tools.tables.reading.cells import Grid, Row, Unreadable, check_width, plain, quoted
from graph.tools.tables.reading.layout import lay_out

_SPACE = re.compile(r"\s*")
_ROW_NUMBER = re.compile("[0-9]+")
_YEAR = re.compile("(19|20)[0-9]{2}")


def read_json(text: str, warnings: list[str]) -> Iterator[Grid]:
    document = _parse(text)
    if not isinstance(document, dict):
        yield from _grids(document if isinstance(document, list) else [document])
    elif records := _from_columns(document):
        yield from _grids(records)
    elif (lists := dict(_lists_of_records(document))) and not _is_records_with_lists(document):
        if others := list(_beside_lists(document)):
            warnings.append(
                f"Only the lists of records were read, and not {', '.join(map(quoted, others[:10]))}."
            )
        for part, records in lists.items():
            yield from _grids(records, part)
    elif (
        all(isinstance(value, list) for value in document.values())
        and len(set(map(len, document.values()))) == 1
    ):
        yield from _grids(
            [dict(zip(document, row, strict=True)) for row in zip(*document.values(), strict=True)]
        )
    elif len(document) > 1 and all(isinstance(value, dict) for value in document.values()):
        yield from _grids([{claim("key", set(value)): key} | value for key, value in document.items()])
    else:
        yield from _grids([document])


def _parse(text: str) -> Any:
    """One value, or a list of those that follow one another, as in JSON Lines."""
    decoder, documents, end = json.JSONDecoder(object_pairs_hook=_members), [], 0
    try:
        while (space := _SPACE.match(text, end)) and space.end() < len(text):
            document, end = decoder.raw_decode(text, space.end())
            documents.append(document)
    except json.JSONDecodeError as error:
        raise Unreadable(
            f"it is not valid JSON at line {error.lineno}, column {error.colno} ({error.msg})."
        ) from None
    return documents[0] if len(documents) == 1 else documents


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated `a` is kept as `a_2`, as a repeated header is."""
    members, taken = dict(pairs), set[str]()
    return members if len(members) == len(pairs) else {claim(key, taken): value for key, value in pairs}


def _lists_of_records(document: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in document.items():
        if isinstance(value, list) and value and isinstance(value[0], dict | list):
            yield prefix + key, value
        elif isinstance(value, dict):
            yield from _lists_of_records(value, f"{prefix}{key} ")


def _beside_lists(document: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """The members, at any depth, that reading only the lists of records leaves out."""
    for key, value in document.items():
        if not any(_lists_of_records({key: value})):
            yield prefix + key
        elif isinstance(value, dict):
            yield from _beside_lists(value, f"{prefix}{key}.")


def _is_records_with_lists(document: dict[str, Any]) -> bool:
    """Such as users by id, who each have a name as well as a list of orders."""
    members = list(document.values())
    if len(members) < 2 or not all(isinstance(member, dict) for member in members):
        return False
    shared = set(members[0]).intersection(*members)
    return any(_beside_lists({key: members[0][key] for key in shared}))


def _from_columns(document: dict[str, Any]) -> list[dict[str, Any]]:
    """The records, if each member is a column that maps row labels to values, as pandas writes."""
    columns = list(document.values())
    if not columns or not all(isinstance(one, dict) and one.keys() == columns[0].keys() for one in columns):
        return []
    labels = list(columns[0])
    is_numbered = all(map(_ROW_NUMBER.fullmatch, labels)) and not all(map(str.isdigit, document))
    # Otherwise the types tell: a column has one, and a record has several.
    is_text = [{isinstance(value, str) for value in one.values() if value is not None} for one in columns]
    is_typed = len(labels) > 1 and {True} in is_text and {False} in is_text and {True, False} not in is_text
    is_counted = labels == list(map(str, range(len(labels))))
    if not (is_typed or (is_numbered and not all(map(_YEAR.fullmatch, labels)))):
        return []
    index = claim("index", {name.lower() for name in document})
    return [
        ({} if is_counted else {index: label}) | {name: column[label] for name, column in document.items()}
        for label in labels
    ]


def _grids(records: list[Any], part: str = "") -> Iterator[Grid]:
    if records and all(isinstance(record, list) for record in records):
        grids = lay_out([tuple(map(_text, record)) for record in records], Remarks())
    else:
        grids = [_flatten(records)]
    return (replace(grid, part=part, has_real_numbers=True) for grid in grids if grid.header)


def _flatten(records: list[Any]) -> Grid:
    positions: dict[tuple[str, ...], int] = {}
    rows: list[Row] = []

    def fill(row: list[str], members: dict[str, Any], path: tuple[str, ...]) -> None:
        for key, value in members.items():
            if isinstance(value, dict):
                fill(row, value, (*path, key))
                continue
            if (position := positions.setdefault((*path, key), len(positions))) >= len(row):
                check_width(position + 1)
                row += [""] * (position + 1 - len(row))
            row[position] = _text(value)

    for record in records:
        rows.append(row := [""] * len(positions))
        fill(row, record if isinstance(record, dict) else {"value": record}, ())
    return Grid([storable("_".join(path)) for path in positions], rows)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value if value.isascii() else plain(storable(value))
    return "" if value is None else storable(json.dumps(value, ensure_ascii=False))
