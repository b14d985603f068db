import asyncio

import pytest
from typer.testing import CliRunner

from bot.cli.app import app
from graph.errors import SetupError
from tests.support.settings import environ  # noqa: F401


@pytest.fixture
def command(environ, world):  # noqa: F811
    """Runs in this process, which is quicker than `world.command`. Returns the output or the complaint."""

    async def run(*arguments, config=""):
        environ.update(world.environment(config))
        result = await asyncio.to_thread(CliRunner().invoke, app, arguments)
        if result.exception and not isinstance(result.exception, SetupError):
            raise AssertionError(result.output) from result.exception
        return str(result.exception or result.stdout)

    return run
