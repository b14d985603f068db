import json
import re
import sys
import threading
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from graph.errors import OutcomeUnknown, SetupError, ToolError
from graph.text.secrets import conceal
from graph.tools.own.imported import import_tool
from tests.support.desk import recording_desk

MODULE = '''
import socket
import threading
from datetime import date

from langchain_core.tools import tool
from pydantic import BaseModel

from graph.tools.tool import Tool

LIMIT = 3


class Address(BaseModel):
    city: str


def ship(title: str, to: Address, on: date, copies: int = 1) -> dict:
    """Ship a book."""
    return {"title": title, "city": to.city, "on": on, "copies": copies, "thread": threading.get_ident()}


async def repeat(text: str, times: int):
    return text * times


def fail(reason: str):
    raise TimeoutError() if reason == "slow" else ValueError(reason)


def listen(on: socket.socket): ...


@tool("add_numbers")
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def _wipe(arguments, desk):
    return "wiped"


wipe = Tool("wipe", "Wipe it.", {"type": "object"}, _wipe, risky=True)
'''


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "depot_tools.py").write_text(MODULE)
    (tmp_path / "needy_tools.py").write_text("import a_missing_library")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    yield
    sys.modules.pop("depot_tools", None)


async def test_a_typed_function_gets_a_schema_and_runs_off_the_event_loop():
    tool = import_tool("depot_tools:ship")
    arguments = {"title": "Atlas", "to": {"city": "上海"}, "on": "2026-03-01"}
    assert (tool.name, tool.description, tool.risky) == ("ship", "Ship a book.", False)
    assert Draft202012Validator(tool.schema).is_valid(arguments)
    assert not Draft202012Validator(tool.schema).is_valid(arguments | {"to": {}})
    result = json.loads(await tool.run(arguments, None))
    assert result.pop("thread") != threading.get_ident()
    assert result == {"title": "Atlas", "city": "上海", "on": "2026-03-01", "copies": 1}


async def test_an_async_function_works_and_its_result_is_bounded():
    tool = import_tool("depot_tools:repeat")
    assert await tool.run({"text": "ab", "times": 2}, None) == "abab"
    result = await tool.run({"text": "a", "times": 1_000_000}, None)
    assert len(result) < 51_000
    assert "of 1,000,000 characters" in result


async def test_langchain_tools_and_our_own_are_accepted():
    tool = import_tool("depot_tools:add")
    assert (tool.name, await tool.run({"a": 2, "b": 3}, None)) == ("add_numbers", "5")
    assert import_tool("depot_tools:wipe").risky


async def test_a_failure_reaches_the_agent_without_secrets():
    conceal("shop-secret-key")
    tool = import_tool("depot_tools:fail")
    with pytest.raises(ToolError, match=r"fail failed: ValueError: bad key \[hidden\]"):
        await tool.run({"reason": "bad key shop-secret-key"}, None)
    with pytest.raises(OutcomeUnknown):
        await tool.run({"reason": "slow"}, None)


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("depot_tools.py:", "as module:attribute"),
        ("shoe_tools:ship", "there is no module shoe_tools"),
        ("needy_tools:ship", "importing needy_tools raised .*a_missing_library"),
        ("depot_tools:shipp", r"Did you mean ship\?"),
        ("depot_tools:LIMIT", "is of type int"),
        ("depot_tools:listen", "needs parameters that JSON can express"),
    ],
)
def test_a_tool_that_cannot_be_loaded_names_the_cause(reference, cause):
    with pytest.raises(SetupError, match=cause):
        import_tool(reference)


async def test_the_examples_in_the_manual_work(tmp_path, files):
    manual = (Path(__file__).parents[3] / "docs" / "extending" / "own-tools.md").read_text(encoding="utf-8")
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", manual, re.DOTALL):
        (tmp_path / name).write_text(code)
    await files.add("notes.txt", b"one\ntwo\n")
    assert await import_tool("order_tools:order_total").run({"sku": "A-100", "quantity": 2}, None) == "25.0"
    assert (
        await import_tool("file_tools:count_lines").run({"name": "notes.txt"}, recording_desk(files)) == "2"
    )
