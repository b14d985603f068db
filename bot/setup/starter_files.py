"""The two files that `threadtower init` writes."""

import os
import re
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

from graph.errors import SetupError

_OPTIONAL = """
# Without this, an embedded Postgres runs in the data folder.
# DATABASE_URL=postgresql://USER:PASSWORD@HOST:5432/DATABASE

# With these, the team can send email once someone approves it.
# SMTP_URL=smtp+starttls://USER:PASSWORD@HOST:587
# SMTP_FROM=tower@example.com
"""


def write_env(path: Path, values: Mapping[str, str]) -> None:
    # Docker would export `NAME=` as an empty value, which some libraries take for a setting.
    lines = [f"{name}={_quoted(value)}\n" if value else f"# {name}=\n" for name, value in values.items()]
    _create(path, "# Secrets: keep this file out of version control.\n" + "".join(lines) + _OPTIONAL, 0o600)


def write_config(path: Path, *, with_web: bool = False) -> None:
    text = (resources.files("bot.setup") / "tower.example.toml").read_text(encoding="utf-8")
    _create(path, text.replace("# [web]\n# ", "[web]\n") if with_web else text, 0o644)


def _quoted(value: str) -> str:
    # `docker run --env-file` keeps quotes, so they are used only where needed.
    if re.fullmatch(r"[\w./:@+=-]*", value):
        return value
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _create(path: Path, text: str, mode: int) -> None:
    """The file has its mode from the first moment, and one that exists is never touched."""
    try:
        with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(text)
    except FileExistsError:
        raise SetupError(f"{path} exists already: edit it, or move it away and run this again.") from None
    except OSError as error:
        raise SetupError(f"{path} cannot be written ({error.strerror}): use another folder.") from None
