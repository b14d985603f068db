"""These run against whichever sandbox this Python has, so run them on 3.11 and on a later one."""

import asyncio
import contextlib
import socket
import sys

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graph.errors import ToolError
from graph.tools.python import python_tools
from graph.tools.python.sandbox import MAX_OUTPUT_CHARS, Limits, Output
from tests.support.desk import recording_desk
from tests.support.waiting import eventually

IS_MONTY = sys.version_info < (3, 12)


@pytest.fixture
def run(files):
    async def run(code, **limits):
        [tool] = python_tools(Limits(**limits))
        return await tool.run({"code": code}, recording_desk(files))

    return run


def test_the_model_is_told_which_sandbox_it_has():
    [tool] = python_tools()
    assert ("Monty" if IS_MONTY else "CPython") in tool.description
    assert (tool.name, tool.evidence, tool.risky) == ("run_python", "code", False)


async def test_output_and_a_final_expression_come_back(run):
    assert await run("import math\nprint('你好', math.factorial(5))\n[1, 'a']") == "你好 120\n[1, 'a']"
    assert await run("é = 2; (é +\n 1)  # the sum") == "3"
    assert "printed nothing" in await run("x = 1")
    assert await run("if __name__ == '__main__':\n    print('main')") == "main"
    assert await run("async def f():\n    return 3\nprint(await f())") == "3"


async def test_a_failure_keeps_the_output_before_it_and_names_the_line(run):
    with pytest.raises(
        ToolError, match=r"(?s)^before\nTraceback.*line 2.*assert 1 \+ 1 == 3.*AssertionError"
    ):
        await run("print('before')\nassert 1 + 1 == 3")
    with pytest.raises(ToolError, match=r"(?s)line 1.*SyntaxError"):
        await run("def broken(:")
    with pytest.raises(ToolError, match="RecursionError"):
        await run("def f():\n    f()\nf()")


async def test_the_threads_files_can_be_read_and_imported_but_not_changed(run, files):
    await files.add("pricing.py", b"from rates import VAT\ndef gross(net):\n    return net + VAT\n")
    await files.add("rates.py", b"VAT = 20\n")
    await files.add("报告 (2).txt", "价格".encode())
    await files.add("long.log", b"x" * 2_000_000)
    await files.add("n" * 300, b"a name too long for the disk")
    assert (
        await run("from pricing import gross\nprint(gross(100), open('报告 (2).txt').read())") == "120 价格"
    )
    assert await run("len(open('long.log').read())") == "2000000"
    await run("kept = 1\nwith open('rates.py', 'w') as f:\n    f.write('VAT = 0')")
    assert await run("import rates\nrates.VAT") == "20"
    with pytest.raises(ToolError, match="NameError"):
        await run("kept")


async def test_host_files_environment_and_network_are_out_of_reach(run, tmp_path, monkeypatch):
    (tmp_path / "host.txt").write_text("on the host")
    monkeypatch.setenv("HOST_SETTING", "on the host")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for code in (
            f"open({str(tmp_path / 'host.txt')!r}).read()",
            f"open({f'../../..{tmp_path}/host.txt'!r}).read()",
            f"open({str(tmp_path / 'new.txt')!r}, 'w').write('x')",
            "import os\nos.environ['HOST_SETTING']",
            f"import socket\nsocket.create_connection({listener.getsockname()!r}).send(b'x')",
        ):
            with pytest.raises(ToolError) as failure:
                await run(code)
            assert "on the host" not in str(failure.value)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert [path.name for path in tmp_path.iterdir()] == ["host.txt"]


@pytest.mark.parametrize("endless", ["while True: pass", "import time\ntime.sleep(600)"])
async def test_time_is_capped(run, endless):
    with pytest.raises(ToolError, match=r"stopped at the limit of 0\.5 seconds"):
        await run(endless, seconds=0.5)


async def test_memory_writing_and_output_are_capped(run):
    with pytest.raises(ToolError, match="may use 64 MB"):
        await run("kept = []\nwhile True:\n    kept.append('x' * 1_000_000 + str(len(kept)))", memory_mb=64)
    with pytest.raises(ToolError, match="OSError"):
        await run("with open('big', 'w') as f:\n    f.write('x' * 3_000_000)", written_mb=1)
    output = await run("print('first')\nprint('x' * 1_000_000)\nprint('last')")
    assert len(output) < MAX_OUTPUT_CHARS + 100
    assert (output[:5], output[-4:]) == ("first", "last")


async def test_cancelling_ends_the_process_that_runs_the_code(run):
    await run("1")

    def cpu_seconds():
        seconds = {}
        for child in psutil.Process().children():
            with contextlib.suppress(psutil.Error):
                if "postgres" not in child.name():
                    seconds[child] = child.cpu_times().user
        return seconds

    before = cpu_seconds()
    running = asyncio.create_task(run("while True: pass", seconds=600))
    [busy] = await eventually(
        lambda: [child for child, used in cpu_seconds().items() if used > before.get(child, 0) + 0.2]
    )
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    await eventually(lambda: not busy.is_running() or busy.status() == psutil.STATUS_ZOMBIE)
    assert await run("2") == "2"


@pytest.mark.skipif(IS_MONTY, reason="Monty has no unittest")
async def test_unittest_reports_passes_and_failures(run, files):
    suite = (
        "import unittest\nclass Sums(unittest.TestCase):\n"
        "    def test_sum(self):\n        self.assertEqual(1 + 1, {})\n"
    )
    assert (await run(suite.format(2) + "unittest.main()")).endswith("OK")
    await files.add("test_sums.py", suite.format(3).encode())
    with pytest.raises(ToolError, match=r"(?s)2 != 3.*FAILED \(failures=1\).*status 1"):
        await run("import unittest\nunittest.main('test_sums')")


@given(st.lists(st.integers(0, MAX_OUTPUT_CHARS), max_size=5))
def test_output_keeps_its_start_and_end_however_it_arrives(lengths):
    pieces = [chr(ord("a") + place) * length for place, length in enumerate(lengths)]
    output, whole, half = Output(), "".join(pieces), MAX_OUTPUT_CHARS // 2
    for piece in pieces:
        output.write(piece)
    assert str(output).startswith(whole[:half])
    assert str(output).endswith(whole[-half:])
    assert (str(output) == whole) == (len(whole) <= MAX_OUTPUT_CHARS)
