"""Most of these run in the native sandbox and in this Python's fallback, which differs from 3.12 on."""

import asyncio
import contextlib
import io
import socket
import subprocess
import sys
import zipfile
from dataclasses import replace

import duckdb
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graph.environment import Environment
from graph.errors import ToolError
from graph.tools.files.cache import erase_cached
from graph.tools.python import native, python_tools, sandbox_choice, sandbox_in_force
from graph.tools.python.sandbox import MAX_OUTPUT_CHARS, Output
from tests.support.desk import recording_desk
from tests.support.waiting import eventually

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the native sandbox needs Linux")
NATIVE = pytest.param(native.SANDBOX, id="native", marks=on_linux)
FALLBACK = pytest.param(sandbox_choice.FALLBACK, id="fallback")
native_only = pytest.mark.parametrize("sandbox", [NATIVE])


@pytest.fixture(params=[NATIVE, FALLBACK])
def sandbox(request):
    return request.param


@pytest.fixture
def desk(files):
    return recording_desk(files)


@pytest.fixture
def cache_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def run(sandbox, desk, cache_dir):
    async def run(code, **limits):
        limited = replace(sandbox, limits=replace(sandbox.limits, **limits))
        [tool] = python_tools(Environment(cache_dir), limited)
        return await tool.run({"code": code}, desk)

    return run


async def shared(desk):
    return {file.name: await desk.files.read(file) for file in desk.uploaded}


@on_linux
def test_the_self_test_decides_which_sandbox_the_model_is_told_of(cache_dir, monkeypatch):
    [tool] = python_tools(Environment(cache_dir))
    assert "with pandas" in tool.description
    assert (tool.name, tool.evidence, tool.risky) == ("run_python", "code", False)
    # This stands for a kernel that accepts the rules and enforces none.
    monkeypatch.setattr(native, "launch_command", lambda *_: [sys.executable, "-I", "-"])
    fallback = sandbox_in_force.__wrapped__()
    assert "code could read a file outside" in fallback.fallback_reason
    [tool] = python_tools(Environment(cache_dir), fallback)
    assert "lacks third-party packages" in tool.description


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
    report = await run("from pricing import gross\nprint(gross(100), open('报告 (2).txt').read())")
    assert report.endswith("is not in the sandbox: File name too long.\n120 价格")
    assert (await run("len(open('long.log').read())")).endswith("\n2000000")
    assert "long.log is not in the sandbox: a run may have 1 MB" in await run("1", input_mb=1)
    report = await run("kept = 1\nwith open('rates.py', 'w') as f:\n    f.write('VAT = 0')")
    assert report.endswith("rates.py (7 bytes) is now shared in the thread as rates (2).py.")
    assert (await run("import rates\nrates.VAT")).endswith("\n20")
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
    with pytest.raises(ToolError, match=r"OSError|1 MB of writing"):
        await run("with open('big', 'w') as f:\n    f.write('x' * 3_000_000)", written_mb=1)
    output = await run("print('first')\nprint('x' * 1_000_000)\nprint('last')")
    assert len(output) < MAX_OUTPUT_CHARS + 100
    assert (output[:5], output[-4:]) == ("first", "last")
    with pytest.raises(ToolError, match="ValueError: xxx") as failure:
        await run("raise ValueError('x' * 8_000_000)")
    assert len(str(failure.value)) < 7_000


async def test_cancelling_ends_the_process_that_runs_the_code(run):
    await run("1")

    def cpu_seconds():
        seconds = {}
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if "postgres" not in child.name():
                    seconds[child] = child.cpu_times().user
        return seconds

    before = cpu_seconds()
    running = asyncio.create_task(run("while True: pass", seconds=600))
    [busy] = await eventually(
        lambda: [child for child, used in cpu_seconds().items() if used > before.get(child, 0) + 0.5]
    )
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    await eventually(lambda: not busy.is_running() or busy.status() == psutil.STATUS_ZOMBIE)
    assert await run("2") == "2"


async def test_unittest_reports_passes_and_failures(run, files, sandbox):
    if "Monty" in sandbox.name:
        pytest.skip("Monty has no unittest")
    suite = (
        "import unittest\nclass Sums(unittest.TestCase):\n"
        "    def test_sum(self):\n        self.assertEqual(1 + 1, {})\n"
    )
    assert (await run(suite.format(2) + "unittest.main()")).endswith("OK")
    await files.add("test_sums.py", suite.format(3).encode())
    with pytest.raises(ToolError, match=r"(?s)2 != 3.*FAILED \(failures=1\).*status 1"):
        await run("import unittest\nunittest.main('test_sums')")


async def test_what_a_run_writes_is_shared_only_if_it_succeeds(run, desk, cache_dir):
    write = "with open({!r}, 'w') as f:\n    f.write({!r})\n".format
    with pytest.raises(ToolError, match="were not kept"):
        await run(write("half.csv", "a") + "1 / 0")
    report = await run(write("clean.csv", "a,b") + write("empty.csv", "") + write(".hidden", "x"))
    assert "it is empty: empty.csv" in report
    assert await shared(desk) == {"clean.csv": b"a,b"}
    assert await run("open('clean.csv').read()") == "'a,b'"
    report = await run("".join(write(f"part{number:02}", "x") for number in range(12)))
    assert "a run shares 10 files (use a ZIP): part10, part11." in report
    assert not list(cache_dir.glob("threads/*/run-*"))


@native_only
async def test_pandas_reads_the_threads_tables_and_hands_back_a_chart_and_a_workbook(run, desk, tmp_path):
    duckdb.sql("SELECT '华东' AS region, 1.5::DECIMAL(9, 2) AS total").write_parquet(str(tmp_path / "t"))
    await desk.files.add_path("sales.parquet", tmp_path / "t")
    await desk.files.add("targets.csv", "region,target\n华东,4\n".encode())
    report = await run(
        "import pandas as pd\n"
        "both = pd.read_parquet('sales.parquet').merge(pd.read_csv('targets.csv'))\n"
        "both.plot.bar(x='region', y='target').figure.savefig('chart.png')\n"
        "both.to_excel('both.xlsx')\n"
        "print(pd.read_excel('both.xlsx', engine='openpyxl').eval('target - total').sum())\n"
        "print(pd.Timestamp('2026-07-01', tz='UTC').tz_convert('Europe/Paris').hour)"
    )
    assert report.startswith("2.5\n2\nboth.xlsx (")
    assert (await shared(desk))["chart.png"].startswith(b"\x89PNG")


@native_only
async def test_a_file_in_another_encoding_is_named_and_a_file_left_open_is_still_shared(run, desk):
    await desk.files.add("names.csv", "name\nЕкатерина Иванова\nСергей Петров\n".encode("cp1251"))
    with pytest.raises(ToolError, match=r"names\.csv seems to be in windows-1251"):
        await run("open('names.csv').read()")
    assert "assumed to be windows-1251" in "".join(desk.told.values())
    await run(
        "import pathlib\n"
        "out = pathlib.Path(__file__).with_name('clean.csv').open('w')\n"
        "def copy(): out.write(open('names.csv', encoding='windows-1251').read())\n"
        "copy()"
    )
    assert "Сергей" in (await shared(desk))["clean.csv"].decode()


@native_only
async def test_a_zip_of_sources_is_patched_tested_and_handed_back_alone(run, desk):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("app/calc.py", "def add(a, b):\n    return a - b\n")
        archive.writestr("app/test_calc.py", "import calc\ndef test(tmp_path):\n assert calc.add(1, 2) == 3")
    await desk.files.add("app.zip", packed.getvalue())
    start = "import pathlib, pytest, shutil, sys\nshutil.unpack_archive('app.zip')\n"
    with pytest.raises(ToolError, match=r"(?s)assert -1 == 3.*1 failed.*status 1"):
        await run(start + "sys.exit(pytest.main(['app']))")
    report = await run(
        start + "source = pathlib.Path('app/calc.py')\n"
        "source.write_text(source.read_text().replace('-', '+'))\n"
        "assert pytest.main(['-q']) == 0\n"
        "shutil.make_archive('fixed', 'zip', base_dir='app')"
    )
    assert "1 passed" in report
    [(name, content)] = (await shared(desk)).items()
    assert name == "fixed.zip"
    assert b"a + b" in zipfile.ZipFile(io.BytesIO(content)).read("app/calc.py")


@native_only
async def test_ordinary_uses_of_the_standard_library_work(run):
    code = """
import asyncio, os, shutil, sqlite3, tarfile, tempfile
os.chdir(tempfile.mkdtemp())
sqlite3.connect("a.db").execute("CREATE TABLE t (n)").connection.close()
os.makedirs("one/two")
os.rename(shutil.copy2("a.db", "one"), "one/b.db")
shutil.unpack_archive(shutil.make_archive("packed", "gztar", "one"), "three")
print(sorted(os.listdir("three")), asyncio.run(asyncio.to_thread(sum, [1, 2])))
"""
    assert await run(code) == "['b.db', 'two'] 3"


@native_only
async def test_no_socket_process_or_file_outside_can_be_touched(run, desk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    outside, address = folder / "file", str(folder / "socket")
    outside.write_text("on the host")
    before = outside.stat()
    with (
        socket.create_server(address, family=socket.AF_UNIX) as listener,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,  # noqa: ASYNC220
    ):
        attempts = [
            f"socket.socket(socket.AF_UNIX).connect({address!r})",
            f"socket.socketpair()[0].connect({address!r})",
            "socket.socket(type=socket.SOCK_DGRAM)",
            f"os.kill({bystander.pid}, 15)",
            f"open('/proc/{bystander.pid}/environ')",
            f"resource.prlimit({bystander.pid}, resource.RLIMIT_CORE, (0, 0))",
            "resource.setrlimit(resource.RLIMIT_AS, (-1, -1))",
            "subprocess.run(['true'])",
            f"os.open({str(outside)!r}, os.O_RDONLY | os.O_TRUNC)",
            f"os.link({str(outside)!r}, 'hard.txt')",
            "open('link.txt')",
        ]
        report = await run(
            f"import os, resource, socket, subprocess\nos.chmod({str(outside)!r}, 0)\n"
            f"os.symlink({str(outside)!r}, 'link.txt')\nos.symlink({str(folder)!r}, 'linked')\n"
            f"for attempt in {attempts!r}:\n"
            "    try: eval(attempt)\n    except (PermissionError, ValueError): print('refused')"
        )
        assert report.split() == ["refused"] * len(attempts)
        assert bystander.poll() is None
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    await run(f"import os\nos.rename('../work', '../old')\nos.symlink({str(folder)!r}, '../work')")
    assert (outside.stat().st_mode, outside.read_text()) == (before.st_mode, "on the host")
    assert desk.uploaded == []


@native_only
async def test_the_disk_is_limited_however_it_is_filled(run, cache_dir):
    with pytest.raises(ToolError, match="limit of 2 MB of writing"):
        await run(
            "import tempfile, time\nkept = [tempfile.TemporaryFile() for _ in range(9)]\n"
            "for file in kept: file.write(bytes(1_000_000))\ntime.sleep(60)",
            written_mb=2,
        )
    with pytest.raises(ToolError, match="could not be measured"):
        await run("import os\nfor _ in range(1500):\n    os.mkdir('deep')\n    os.chdir('deep')")
    assert not list(cache_dir.glob("threads/*/*"))


@native_only
async def test_erasing_spares_a_live_run_and_clears_what_a_killed_bot_left(run, files, cache_dir):
    running = asyncio.create_task(run("import os, time\nwhile not os.path.exists('../go'): time.sleep(0.01)"))
    [live] = await eventually(lambda: list(cache_dir.glob("threads/*/run-*")))
    abandoned = live.with_name("run-abandoned")
    (abandoned / "work").mkdir(parents=True)
    erase_cached(cache_dir, files.thread_id)
    assert not abandoned.exists()
    (live / "go").touch()
    assert "without error" in await running


@given(st.lists(st.integers(0, MAX_OUTPUT_CHARS), max_size=5))
def test_output_keeps_its_start_and_end_however_it_arrives(lengths):
    pieces = [chr(ord("a") + place) * length for place, length in enumerate(lengths)]
    output, whole, half = Output(), "".join(pieces), MAX_OUTPUT_CHARS // 2
    for piece in pieces:
        output.write(piece)
    assert str(output).startswith(whole[:half])
    assert str(output).endswith(whole[-half:])
    assert (str(output) == whole) == (len(whole) <= MAX_OUTPUT_CHARS)
