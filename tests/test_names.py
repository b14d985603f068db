"""A name in a traceback, a search or a conversation should mean one thing."""

import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODULES = [path for package in ("bot", "graph") for path in (ROOT / package).rglob("*.py")]


def repeated(names):
    return [name for name, count in Counter(names).items() if count > 1 and not name.startswith("_")]


def test_no_two_modules_or_public_classes_share_a_name():
    statements = [node for path in MODULES for node in ast.parse(path.read_bytes()).body]

    assert repeated(path.name for path in MODULES) == []
    assert repeated(node.name for node in statements if isinstance(node, ast.ClassDef)) == []
