"""JSON and JSON Lines. Nested objects become columns such as `address_city`; lists stay JSON text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from graph.text import storable
from graph.tools.tables.names import claim
from graph.tools.tables.reading.cells import YEAR, Grid, Row, Unreadable, check_width, plain, quoted

_VALUE = re.compile(r"\S")


def read_json(text: str, warnings: list[str]) -> Iterator[Grid]:
    document = _parse(text)
    tables = _tables(document, warnings) if isinstance(document, dict) else {"": document}
    for part, records in tables.items():
        records = records if isinstance(records, list) else [records]
        grid = Grid(part=part, has_real_numbers=True)
        if all(isinstance(record, list) for record in records):
            grid.rows = [tuple(map(_text, record)) for record in records]
        else:
            grid.header, grid.rows = _flatten(records)
        yield grid


def _tables(document: dict[str, Any], warnings: list[str]) -> dict[str, Any]:
    if records := _from_columns(document):
        return {"": records}
    members, (lists, others) = list(document.values()), _split(document)
    is_keyed = len(members) > 1 and all(isinstance(member, dict) for member in members)
    # Users by id, who each have a name as well as a list of orders, are one table.
    shared = set(members[0]).intersection(*members) if is_keyed else ()
    if lists and not _split({key: members[0][key] for key in shared})[1]:
        if named := ", ".join(map(quoted, others[:10])):
            warnings.append(f"Only the lists of records were read, and not {named}.")
        return lists
    if is_keyed:
        return {"": [{claim("key", set(value)): key} | value for key, value in document.items()]}
    if all(isinstance(member, list) for member in members) and len(set(map(len, members))) == 1:
        return {"": [dict(zip(document, row, strict=True)) for row in zip(*members, strict=True)]}
    return {"": document}


def _parse(text: str) -> Any:
    """One value, or a list of those that follow one another, as in JSON Lines."""
    decoder, documents, end = json.JSONDecoder(object_pairs_hook=_members), [], 0
    try:
        while start := _VALUE.search(text, end):
            document, end = decoder.raw_decode(text, start.start())
            documents.append(document)
    except json.JSONDecodeError as error:
        raise Unreadable(f"it is not valid JSON ({error}).") from None
    return documents[0] if len(documents) == 1 else documents


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated `a` is kept as `a_2`, as a repeated header is."""
    members, taken = dict(pairs), set[str]()
    return members if len(members) == len(pairs) else {claim(key, taken): value for key, value in pairs}


def _split(document: dict[str, Any], prefix: str = "") -> tuple[dict[str, Any], list[str]]:
    """The lists of records at any depth, and the names of the members beside them."""
    lists, others = dict[str, Any](), []
    for key, value in document.items():
        inner, beside = _split(value, f"{prefix}{key}.") if isinstance(value, dict) else ({}, [])
        if isinstance(value, list) and value and isinstance(value[0], dict | list):
            inner = {prefix + key: value}
        lists |= inner
        others += beside if inner else [prefix + key]
    return lists, others


def _from_columns(document: dict[str, Any]) -> list[dict[str, Any]]:
    """The records, if each member is a column that maps row labels to values, as pandas writes."""
    columns = list(document.values())
    if not columns or not all(isinstance(one, dict) and one.keys() == columns[0].keys() for one in columns):
        return []
    labels = list(columns[0])
    is_numbered = all(map(str.isdigit, labels)) and not all(map(str.isdigit, document))
    # Otherwise the types tell: a column has one, and a record has several.
    is_text = [{isinstance(value, str) for value in one.values() if value is not None} for one in columns]
    is_typed = len(labels) > 1 and {True} in is_text and {False} in is_text and {True, False} not in is_text
    if not (is_typed or (is_numbered and not all(map(YEAR.fullmatch, labels)))):
        return []
    is_counted = labels == list(map(str, range(len(labels))))
    index = claim("index", {name.lower() for name in document})
    return [
        ({} if is_counted else {index: label}) | {name: column[label] for name, column in document.items()}
        for label in labels
    ]


def _flatten(records: list[Any]) -> tuple[list[str], list[Row]]:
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
    return [storable("_".join(path)) for path in positions], rows


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value if value.isascii() else plain(storable(value))
    return "" if value is None else storable(json.dumps(value, ensure_ascii=False))
