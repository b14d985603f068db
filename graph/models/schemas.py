"""Flatten a tool's schema for the model. Arguments are still checked against the original."""

from typing import Any

Json = dict[str, Any]

_COMBINATORS = ("allOf", "anyOf", "oneOf")


def flattened(tool: Json) -> Json:
    """OpenAI and Anthropic refuse a whole request for one combinator at the top of one tool's schema."""
    schema = tool["function"].get("parameters", {})
    if schema.keys().isdisjoint(_COMBINATORS):
        return tool
    return tool | {"function": tool["function"] | {"parameters": _merged(schema, schema, ())}}


def _merged(schema: Json, root: Json, seen: tuple[str, ...]) -> Json:
    if (reference := schema.get("$ref")) and reference not in seen:
        definitions = root.get("$defs", {}) | root.get("definitions", {})
        return _merged(definitions.get(reference.rpartition("/")[2], {}), root, (*seen, reference))
    variants = {name: [shape] for name, shape in schema.get("properties", {}).items()}
    required = list(schema.get("required", ()))
    for combinator in _COMBINATORS:
        branches = [
            _merged(each, root, seen) for each in schema.get(combinator, ()) if isinstance(each, dict)
        ]
        for branch in branches:
            for name, shape in branch["properties"].items():
                if shape not in variants.setdefault(name, []):
                    variants[name].append(shape)
            required += [
                name
                for name in branch["required"]
                if combinator == "allOf" or all(name in other["required"] for other in branches)
            ]
    return {key: value for key, value in schema.items() if key not in _COMBINATORS} | {
        "type": "object",
        "properties": {
            name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in variants.items()
        },
        "required": list(dict.fromkeys(required)),
    }
