import subprocess
import sys
from importlib import metadata

import pytest

from tests.support.settings import environ as environ

LIGHT = {"annotated_doc", "bot", "click", "graph", "shellingham", "typer", "typing_extensions"}
LIST_IMPORTS = """
import atexit, sys
before = set(sys.modules)
atexit.register(lambda: print(*set(sys.modules) - before, file=sys.stderr))
"""


def threadtower(*arguments, prelude=""):
    code = f"{prelude}\nfrom bot.cli.app import main\nmain()"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("option", "says"),
    [("--help", "doctor"), ("--version", f"threadtower {metadata.version('threadtower')}")],
)
def test_help_and_version_import_no_heavy_library(option, says):
    result = threadtower(option, prelude=LIST_IMPORTS)

    assert says in result.stdout
    imported = {name.partition(".")[0] for name in result.stderr.split() if not name.startswith("_")}
    assert "typer" in imported
    assert imported - sys.stdlib_module_names <= LIGHT


def test_a_wrong_setting_ends_in_one_plain_line(environ):
    environ["TOWER_PORT"] = "eighty"

    result = threadtower("migrate")

    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == "TOWER_PORT is not valid: use a number up to 65535, such as 3000.\n"


def test_migrate_says_what_it_applied(environ, empty_database_url):
    environ["DATABASE_URL"] = empty_database_url

    assert "Applied 0001_threads\n" in threadtower("migrate").stdout
    assert threadtower("migrate").stdout == "The database is up to date.\n"


def test_with_a_token_and_no_command_it_serves_and_says_so(environ):
    environ["SLACK_APP_TOKEN"] = "xapp-1"

    choice, problem = threadtower().stderr.splitlines()

    assert "`threadtower serve`" in choice
    assert problem.startswith("SLACK_BOT_TOKEN is not set")


def test_with_no_token_and_no_command_it_plays_and_says_so(environ):
    environ["TOWER_CONFIG"] = "absent.toml"

    choice, problem = threadtower().stderr.splitlines()

    assert "`threadtower playground`" in choice
    assert "absent.toml" in problem
