import os

import pytest

from bot.runtime.settings import Settings
from graph.text import secrets


@pytest.fixture
def environ(tmp_path, monkeypatch):
    """An empty working folder and none of the developer's settings. Yields `os.environ`, and restores it."""
    before = dict(os.environ)
    for name in Settings.model_fields:
        os.environ.pop(name.upper(), None)
    os.environ["TOWER_DATA_DIR"] = str(tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    # What one test conceals must not vanish from another's messages.
    monkeypatch.setattr(secrets, "_secrets", set())
    yield os.environ
    os.environ.clear()
    os.environ.update(before)
