from contextlib import AsyncExitStack

import pytest

from graph.config.schema import ModelConfig
from graph.environment import Environment
from graph.models.chat import Models
from tests.support.model import PROFILES, ScriptedModel


@pytest.fixture
async def connect(tmp_path, monkeypatch):
    """Starts a server with a script and perhaps a provider's profile, and gives it with a `Model` for it."""
    monkeypatch.setenv("SAMPLE_KEY", ScriptedModel.key)

    async def connect(script, profile=None, **keys):
        server = await stack.enter_async_context(ScriptedModel(script, profile=PROFILES.get(profile)))
        stack.callback(lambda: server.refusals and pytest.fail(server.refusals[0]))
        config = ModelConfig(**server.profile.address(server.url) | {"api_key_env": "SAMPLE_KEY"} | keys)
        return server, (await stack.enter_async_context(Models(Environment(tmp_path)))).get(config)

    async with AsyncExitStack() as stack:
        yield connect
